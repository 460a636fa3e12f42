// The prompts as runs get them: fresh within a fifth of a second, and the last good one when a file is broken.
import { readdir } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { Clock } from '../../base/clock.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { digestValue } from '../../base/json.ts';
import type { Log } from '../../base/log.ts';
import { readPromptFile, type WrittenPrompt } from './file.ts';
import { withChange } from './history.ts';
import { publish, type PromptVersion, type Release, requireVersion, versionFor } from './release.ts';
import type { PromptStore } from './store.ts';
import { INHERITED } from './tenants.ts';

/** What the config says. `global` is as it was at the start. */
export type PromptSources = {
  folder?: string;
  global?: { text: string; file?: string };
  inline: ReadonlyMap<string, string>;
};

type Given = {
  store: PromptStore;
  clock: Clock;
  log: Log;
  changed(name: string, release: Release): Promise<void>;
  /** While this is so, a changed file belongs to another config, and is left alone. */
  isSuperseded?(): Promise<boolean | undefined>;
};

export const GLOBAL = 'global';

// Looking when a run asks needs no watcher, which mounted volumes and other nodes' changes would both escape.
const FRESH_FOR_MS = 200;

/** Names become paths, so they cannot hold one. */
export const isPromptName = (name: string): boolean =>
  /^(scenarios\/)?[\p{L}\p{N}_][\p{L}\p{N}_. -]{0,79}$/u.test(name);

export async function readGlobalFile(file: string): Promise<string> {
  const written = await readPromptFile(file);
  if (written?.share === 1) return written.text;
  const problem = written ? 'asks for a canary, but the global prompt holds for everyone' : 'is missing';
  throw new LongreinError('invalid_prompt', `${file} ${problem}.`, 'Mend the file, or change `prompts.global`.');
}

export class PromptLibrary {
  readonly store: PromptStore;
  readonly #sources: PromptSources;
  readonly #given: Given;
  readonly #looks = new LRUCache<string, { atMs: number; release: Promise<Release | undefined> }>({ max: 10_000 });
  /** For each prompt, what its file said when this process last read it, and its fault that has been reported. */
  readonly #digests = new Map<string, string>();
  readonly #faults = new Map<string, string>();
  #global: { atMs: number; text: Promise<string | undefined> };

  constructor(sources: PromptSources, given: Given) {
    this.store = given.store;
    this.#sources = sources;
    this.#given = given;
    this.#global = { atMs: -Infinity, text: Promise.resolve(sources.global?.text) };
  }

  #isFresh({ atMs }: { atMs: number }): boolean {
    return Math.abs(this.#given.clock.nowMs() - atMs) < FRESH_FOR_MS;
  }

  #alertOnce(name: string, fault: string): void {
    if (this.#faults.get(name) === fault) return;
    this.#faults.set(name, fault);
    const message = `${fault} The last good version of the prompt "${name}", if it has one, stays in use.`;
    this.#given.log({ level: 'error', code: 'prompt_broken', alert: true, message });
  }

  /** It never passes through the store, so no API can change it. */
  global(): Promise<string | undefined> {
    const file = this.#sources.global?.file;
    if (file === undefined || this.#isFresh(this.#global)) return this.#global.text;
    const lastGood = this.#global.text;
    const text = readGlobalFile(file).then(
      async (read) => {
        this.#faults.delete(GLOBAL);
        return read !== (await lastGood) && (await this.#given.isSuperseded?.()) ? lastGood : read;
      },
      (error: unknown) => (this.#alertOnce(GLOBAL, messageOf(error)), lastGood),
    );
    this.#global = { atMs: this.#given.clock.nowMs(), text };
    return text;
  }

  async newVersion(text: string, origin: PromptVersion['origin']): Promise<Omit<PromptVersion, 'version'>> {
    return {
      textId: await this.store.addText(text),
      origin,
      createdAt: new Date(this.#given.clock.nowMs()).toISOString(),
    };
  }

  async #takeIn(name: string, written: WrittenPrompt): Promise<void> {
    const fileDigest = digestValue(written);
    // A node whose own file has not changed must not undo what a newer node has published.
    if (this.#digests.get(name) === fileDigest) return;
    if ((await this.#given.isSuperseded?.()) && (await this.store.read(name)).release) return;
    const version = await this.newVersion(written.text, 'config');
    const changed = await this.store.change(name, (release) =>
      release?.fileDigest === fileDigest
        ? undefined
        : withChange(
            { ...publish(release, version, written.share), fileDigest },
            { action: 'file', at: version.createdAt },
          ),
    );
    this.#digests.set(name, fileDigest);
    if (changed) await this.#given.changed(name, changed);
  }

  async #look(name: string): Promise<Release | undefined> {
    const { folder, inline } = this.#sources;
    const [text, file] = [inline.get(name), folder && join(folder, `${name}.md`)];
    let fault: string | undefined;
    let written: WrittenPrompt | undefined = text === undefined ? undefined : { text, share: 1 };
    if (!written && file)
      written = await readPromptFile(file).catch((error: unknown) => void (fault = messageOf(error)));
    if (written) await this.#takeIn(name, written);
    const { release } = await this.store.read(name);
    if (!written && release?.fileDigest) fault ??= `${file ?? `The config's ${name}`} is missing.`;
    if (fault) this.#alertOnce(name, fault);
    else this.#faults.delete(name);
    return release;
  }

  /** The shared release or, with a tenant's `suffix`, that tenant's own. */
  release(name: string, suffix = ''): Promise<Release | undefined> {
    // File systems that ignore case would find global.md under another spelling.
    if (!isPromptName(name) || name.toLowerCase() === GLOBAL) return Promise.resolve(undefined);
    const key = name + suffix;
    const last = this.#looks.get(key);
    if (last && this.#isFresh(last)) return last.release;
    // One look at a time, so that an older reading of the file cannot be published over a newer one.
    const look = (): Promise<Release | undefined> =>
      suffix ? this.store.read(key).then((read) => read.release) : this.#look(name);
    const release = last?.release.then(look, look) ?? look();
    this.#looks.set(key, { atMs: this.#given.clock.nowMs(), release });
    return release;
  }

  /** Makes the next `release` look again. */
  expire(name: string): void {
    const last = this.#looks.get(name);
    if (last) last.atMs = -Infinity;
  }

  /** The session's version, or the `kept` one that its run began with. Nothing where a tenant's is the shared one. */
  async choose(
    name: string,
    sessionId: string,
    kept?: number,
    suffix = '',
  ): Promise<{ version: number; text: string } | undefined> {
    if (kept !== undefined) this.expire(name + suffix);
    const release = await this.release(name, suffix);
    if (!release) return undefined;
    const { version, textId } = requireVersion(name, release, kept ?? versionFor(name, release, sessionId));
    if (release.inherits && version === INHERITED) return undefined;
    return { version, text: await this.store.text(textId) };
  }

  /** The shared ones, and those of the tenant with this `suffix`. */
  async names(suffix = ''): Promise<string[]> {
    const { folder, inline } = this.#sources;
    const files = folder ? await readdir(folder, { recursive: true }).catch(() => []) : [];
    const inFolder = files.flatMap((file) => (file.endsWith('.md') ? [file.slice(0, -3).replaceAll(sep, '/')] : []));
    const stored = (await this.store.names()).map((key) => key.replace(suffix, ''));
    const all = new Set([...inFolder, ...inline.keys(), ...stored]);
    return [...all].filter((name) => isPromptName(name) && name !== GLOBAL).toSorted();
  }
}
