// Makes shared knowledge what folders now hold: once for `memory.load`, and again and again for those in the config.
import { basename, resolve } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { digestValue } from '../../base/json.ts';
import { type Act, EVERY_TENANT, type Library } from './library.ts';
import { invalid, type LoadProgress } from './requests.ts';
import { listFolder, type ReadFile, readListed, type Skipped } from './store/folder.ts';
import type { Draft } from './store/memory.ts';
import type { Entry } from './store/shelf.ts';

const PASSAGES_PER_COMMIT = 500;
const CHECK_EVERY_MS = 10_000;
/** A memory's id has at most 200 characters. */
const LONGEST_NAME_IN_ID = 180;

export type Folder = { folder: string; name: string; roles?: string[]; encoding?: string };

export type Loaded = { passages: number; removed: number; skipped: Skipped[] };

type ReadFolder = Folder & { files: ReadFile[] };
type OnProgress = (progress: LoadProgress) => void;

const draftsOf = ({ name, roles, files }: ReadFolder): Draft[] =>
  files.flatMap(({ file: path, passages }) => {
    const file = `${name}/${path}`;
    const stem = file.length > LONGEST_NAME_IN_ID ? `${name}/${digestValue(file)}` : file;
    return passages.map(({ text, ...place }, at): Draft => {
      return { id: `${stem}#${at + 1}`, tier: 'knowledge', text, roles, source: { by: 'file', file, ...place } };
    });
  });

/** `earlier` are the entries that these folders replace. */
async function store(library: Library, act: Act, folders: ReadFolder[], earlier: Entry[], onProgress?: OnProgress) {
  const drafts = folders.flatMap(draftsOf);
  for (let from = 0; from < drafts.length; from += PASSAGES_PER_COMMIT) {
    await library.save(act, drafts.slice(from, from + PASSAGES_PER_COMMIT));
    onProgress?.({ stage: 'storing', done: Math.min(from + PASSAGES_PER_COMMIT, drafts.length), total: drafts.length });
  }
  // A failed export must not take away what the file held before, unless that is now for other roles.
  const unread = new Map<string | undefined, string>();
  for (const { name, roles, files } of folders)
    for (const { file, passages } of files) if (passages.length === 0) unread.set(`${name}/${file}`, String(roles));
  const isKept = ({ card, shelf }: Entry): boolean =>
    unread.get(card.scope.file) === String(shelf.latest.get(card.id)?.card.scope.roles);
  const known = new Set(earlier.flatMap((entry) => (isKept(entry) ? [] : entry.card.id)));
  const stale = known.difference(new Set(drafts.map(({ id }) => id!)));
  await library.remove(act, [...stale], true);
  return { passages: drafts.length, removed: stale.size };
}

function warnOf({ host }: Library, name: string, { file, reason, isHidden }: ReadFile): void {
  if (reason && !isHidden)
    host.runtime.services.log({ level: 'warn', code: 'knowledge_skipped', message: `${name}/${file}: ${reason}` });
}

export async function loadFolder(
  library: Library,
  act: Act,
  given: Omit<Folder, 'name'> & { name?: string; onProgress?: OnProgress },
): Promise<Loaded> {
  const folder = resolve(given.folder);
  const { roles, encoding, name = basename(folder), onProgress } = given;
  const { readers, runtime } = library.host;
  const { entries } = await library.shelfOf(act.user, true);
  // By any version, since a passage that was corrected no longer names its file.
  const earlier = entries.filter(({ card }) => card.scope.file?.startsWith(`${name}/`));
  const limitedTo = earlier.find(({ card, supersededBy }) => card.scope.roles && !supersededBy)?.card.scope.roles;
  if (limitedTo && !roles) {
    throw invalid(
      `"${name}" is limited to ${limitedTo.join(', ')}, and loading it with no roles would show it to every user.`,
      'Give the roles again (`--for ROLE`). To open it to all, load it under another `name`.',
    );
  }
  const [listed, files] = [await listFolder(folder), [] as ReadFile[]];
  for (const each of listed) {
    files.push(await readListed(folder, each, { readers, encoding, signal: runtime.services.closing }));
    onProgress?.({ stage: 'reading', done: files.length, total: listed.length });
  }
  const skipped = files.flatMap(({ file, reason }) => (reason ? { file, reason } : []));
  if (files.every(({ passages }) => passages.length === 0)) {
    const reasons = skipped.slice(0, 10).map(({ file, reason }) => `\n${file}: ${reason}`);
    throw invalid(
      `${folder} holds no file that can be read.${reasons.join('')}`,
      'Check the path. Nothing was loaded.',
    );
  }
  for (const file of files) warnOf(library, name, file);
  const stored = await store(library, act, [{ folder, name, roles, files }], earlier, onProgress);
  await library.meaning?.embed(await library.shelfOf(act.user, true));
  return { ...stored, skipped };
}

/** The config's `knowledge`. It is stored like any other, under an owner of its own, so its vectors are made once. */
export class ConfiguredKnowledge {
  readonly #library: Library;
  readonly #folders: readonly Folder[];
  /** By path. A file is parsed again only when it has changed. */
  #files = new Map<string, ReadFile>();
  /** Where the shelf stood when it last matched the files. Nothing until it first has. */
  #seq: number | undefined;
  #checkedAtMs = -Infinity;
  #underWay: Promise<void> | undefined;

  constructor(library: Library, folders: readonly Folder[]) {
    this.#library = library;
    this.#folders = folders;
  }

  /** Waits for the first load only. Later changes are taken up beside the runs. */
  async ready(): Promise<void> {
    if (this.#seq === undefined) return this.sync();
    if (this.#library.nowMs - this.#checkedAtMs < CHECK_EVERY_MS) return;
    this.sync().catch((error: unknown) => {
      const { log, closing } = this.#library.host.runtime.services;
      const message = `The knowledge stays as it was: ${messageOf(error)}`;
      if (!closing.aborted) log({ level: 'error', code: 'knowledge_stale', message, alert: true });
    });
  }

  sync(): Promise<void> {
    this.#checkedAtMs = this.#library.nowMs;
    return (this.#underWay ??= this.#sync().finally(() => (this.#underWay = undefined)));
  }

  async idle(): Promise<void> {
    await Promise.allSettled([this.#underWay]);
  }

  async #sync(): Promise<void> {
    const library = this.#library;
    const { readers, runtime } = library.host;
    const [known, folders] = [new Map<string, ReadFile>(), [] as ReadFolder[]];
    let hasChanged = false;
    for (const given of this.#folders) {
      const { folder, name, encoding } = given;
      const files: ReadFile[] = [];
      for (const listed of await listFolder(folder)) {
        let file = this.#files.get(`${name}/${listed.file}`);
        if (file?.stamp !== listed.stamp) {
          file = await readListed(folder, listed, { readers, encoding, signal: runtime.services.closing });
          warnOf(library, name, file);
          hasChanged = true;
        }
        known.set(`${name}/${listed.file}`, file);
        files.push(file);
      }
      folders.push({ ...given, files });
    }
    const { entries, head } = await library.shelfOf(EVERY_TENANT, true);
    // During a rollout, a node with older files may have written since.
    if (!hasChanged && known.size === this.#files.size && head.seq === this.#seq) return;
    await store(library, { who: 'system', user: EVERY_TENANT }, folders, [...entries]);
    const shelf = await library.shelfOf(EVERY_TENANT, true);
    await library.meaning?.embed(shelf).catch((error: unknown) => library.degrade('embedder', error));
    [this.#files, this.#seq] = [known, shelf.head.seq];
  }
}
