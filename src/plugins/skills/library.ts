// Skills are read whole with the config. So a revision keeps its own, and no path that a model gives reaches the disk.
import { hash } from 'node:crypto';
import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, join, relative, sep } from 'node:path';
import { shown } from '../../base/config/files.ts';
import { LongreinError } from '../../base/errors.ts';
import { secretsIn } from '../../sandbox/secrets.ts';
import { holds, isFolder } from '../../sandbox/view.ts';
import { parseSkillFile, type SkillFile } from './skill-file.ts';

/** `files` are by their path in the skill, with / between folders. */
export type Skill = SkillFile & { file: string; files: ReadonlyMap<string, Buffer> };

const MOST_FILES = 1000;
const MOST_MB = 32;
const DEEPEST_SKILL = 4;
const NO_PART = /^(\.|node_modules$|__pycache__$|venv$)/;

const namesIn = (folder: string): string[] =>
  readdirSync(folder)
    .filter((name) => !NO_PART.test(name))
    .toSorted();

const mainFileIn = (folder: string): string | undefined => namesIn(folder).find((name) => /^skill\.md$/i.test(name));

function readFiles(folder: string): Map<string, Buffer> {
  const root = realpathSync(folder);
  const secrets = [...secretsIn(root, (inner) => !NO_PART.test(basename(inner)))];
  const files = new Map<string, Buffer>();
  let [entries, bytes] = [0, 0];
  function visit(path: string): void {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return;
    const [real, name] = [realpathSync(path), relative(root, path)];
    if (!holds(root, real)) {
      const problem = `${shown(join(folder, name))} is a link that leaves its skill's folder.`;
      throw new LongreinError('invalid_config', problem, 'Copy what it leads to into the skill.');
    }
    if (secrets.some((secret) => holds(secret, real)) || (real !== path && holds(real, path))) return;
    if (++entries > MOST_FILES || (bytes += stats.size) > MOST_MB * 2 ** 20) {
      const problem = `The skill in ${shown(folder)} has over ${MOST_FILES} files or over ${MOST_MB} MB.`;
      throw new LongreinError('invalid_config', problem, 'Split it, or load its documents as `knowledge`.');
    }
    if (stats.isFile()) files.set(name.replaceAll(sep, '/'), readFileSync(path));
    else if (stats.isDirectory()) for (const inner of namesIn(path)) visit(join(path, inner));
  }
  visit(root);
  return files;
}

/** The skill that this folder is, or else those below it. */
export function readSkills(folder: string, depth = 0): Skill[] {
  const main = mainFileIn(folder);
  if (main === undefined) {
    const inner = depth < DEEPEST_SKILL ? namesIn(folder).map((name) => join(folder, name)) : [];
    return inner.filter(isFolder).flatMap((each) => readSkills(each, depth + 1));
  }
  const [file, files] = [shown(join(folder, main)), readFiles(folder)];
  const parsed = parseSkillFile(files.get(main) ?? Buffer.of(), file, basename(folder));
  return [{ ...parsed, file, files }];
}

export function digestOf(skills: readonly Skill[]): string {
  const digests = skills.map(({ files }) => [...files].map(([path, data]) => [path, hash('sha256', data)]));
  return hash('sha256', JSON.stringify(digests)).slice(0, 8);
}
