// A config folder's revision: a digest of its files, and so the same on every node and in CI.
import { hash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { readFile, realpath } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { stampFiles } from '../../tools/config/files.ts';

const MOST_ENTRIES = 5000;
const STALE_LOCK_MS = 60_000;
// Prompts are not among them: they have versions of their own.
const CONFIG_FILES = /(\.(ya?ml|[cm]?[jt]s|py|sql|json)|[\\/]skill\.md)$/i;
const SKILL_FILE = /\.md$/i;

/** `stamp` changes whenever the files may have. */
export type Look = { folder: string; files: string[]; stamp: string };

/** A JSON file counts only if the config or a YAML file names it: most are data, and tools write them. */
async function withoutData(config: string, files: string[]): Promise<string[]> {
  if (!files.some((file) => file.endsWith('.json'))) return files;
  const namers = files.filter((file) => file === config || /\.ya?ml$/i.test(file));
  const text = (await Promise.all(namers.map((file) => readFile(file, 'utf8')))).join();
  return files.filter((file) => !file.endsWith('.json') || text.includes(basename(file)));
}

export async function lookAt(config: string): Promise<Look> {
  const folder = dirname(config);
  const stamps = await stampFiles(folder, CONFIG_FILES, MOST_ENTRIES);
  const named = await withoutData(config, [...stamps.keys()]);
  // Every file of a skill counts.
  const skills = named.filter((file) => SKILL_FILE.test(file)).map((file) => dirname(file));
  const ofSkills = await Promise.all(skills.filter((it) => it !== folder).map((it) => stampFiles(it, /./)));
  for (const [file, stamp] of ofSkills.flatMap((each) => [...each])) stamps.set(file, stamp);
  const files = [...new Set([...named, ...ofSkills.flatMap((each) => [...each.keys()])])];
  return { folder, files, stamp: JSON.stringify([await realpath(folder), files.map((it) => [it, stamps.get(it)])]) };
}

export async function revisionOf({ folder, files }: Look): Promise<string> {
  const digests: string[] = [];
  for (const file of files)
    digests.push(relative(folder, file).replaceAll(sep, '/'), hash('sha256', await readFile(file)));
  return hash('sha256', JSON.stringify(digests)).slice(0, 12);
}

/** Git holds this lock for as long as a checkout takes. One that a crash has left behind does not count. */
export function isBeingCheckedOut(folder: string): boolean {
  const git = join(folder, '.git');
  if (!existsSync(git)) return dirname(folder) !== folder && isBeingCheckedOut(dirname(folder));
  const lock = join(git, 'index.lock');
  return existsSync(lock) && Date.now() - (statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? 0) < STALE_LOCK_MS;
}
