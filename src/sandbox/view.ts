// Which files a confined process sees: what is listed, less the secrets.
import { accessSync, constants, existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, delimiter, dirname, join, resolve, sep } from 'node:path';
import { LongreinError } from '../base/errors.ts';
import type { Policy } from './policy.ts';
import { projectFolders, secretsIn, storePaths } from './secrets.ts';

/** All are real paths. `links` are the other names by which they were asked for. */
export type View = { read: string[]; write: string[]; hidden: string[]; links: Map<string, string> };

/** What a program needs in order to start. `codeFolders` are those of `paths` that are shown for their code alone. */
export type Needs = { paths: string[]; codeFolders?: string[] };

export const holds = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

export const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();

const realOnes = (paths: readonly string[]): string[] => [
  ...new Set(paths.filter((path) => existsSync(path)).map((path) => realpathSync(path))),
];

export const homeFolders = (): string[] => realOnes([homedir(), '/home', '/root', '/Users']).filter((it) => it !== sep);

/** Whether a folder is everybody's, or somebody's whole home, and so says nothing of what belongs to a tool. */
export const isTooWide = (folder: string): boolean =>
  [...homeFolders(), ...realOnes([tmpdir()])].some((wide) => holds(folder, wide)) ||
  /^\/(home|Users)\/[^/]+$/.test(folder);

export function* ancestorsOf(path: string): Generator<string> {
  for (let at = path; at !== dirname(at); at = dirname(at)) yield dirname(at);
}

/** A script, its folder, and the packages that it can import. */
export function needsOfCode(script: string): Required<Needs> {
  const file = realpathSync(script);
  const codeFolders = isTooWide(dirname(file)) ? [] : [dirname(file)];
  const packages = [...ancestorsOf(file)].flatMap((at) => [join(at, 'package.json'), join(at, 'node_modules')]);
  return { paths: [script, ...codeFolders, ...packages], codeFolders };
}

/** A program, and what belongs to it by the way that it is installed. */
export function needsOfProgram(program: string): Needs {
  const real = realpathSync(program);
  const prefixesOf = (folder: string): string[] =>
    [program, real].flatMap((path) => (basename(dirname(path)) === folder ? [dirname(dirname(path))] : []));
  // A shim of pyenv, rbenv or asdf finds the real program in the folder above its own.
  const managers = prefixesOf('shims').filter((folder) => !isTooWide(folder));
  const libraries = prefixesOf('bin').flatMap((at) => ['lib', 'lib64', 'pyvenv.cfg'].map((name) => join(at, name)));
  const isPackaged = real.includes(`${sep}node_modules${sep}`) && real !== process.execPath;
  const asCode = isPackaged || managers.length + libraries.length === 0 ? needsOfCode(program) : undefined;
  return { ...asCode, paths: [program, ...managers, ...libraries, ...(asCode?.paths ?? [])] };
}

export function findProgram(name: string, folder = '.'): string | undefined {
  const places = name.includes('/') ? [folder] : (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return places
    .map((place) => resolve(place, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return !isFolder(path);
      } catch {
        return false;
      }
    });
}

const entriesOf = (folder: string): string[] =>
  isFolder(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];

/** A store, and what is named after it: its key, its log and its copies. */
const filesOfStore = (store: string): string[] =>
  entriesOf(dirname(store)).filter((path) => path.startsWith(store) && /^([.-]|$)/.test(path.slice(store.length)));

export function viewOf(policy: Policy, needs: readonly Needs[]): View {
  const asked = [...policy.read, ...policy.write];
  const missing = asked.find((path) => !existsSync(path));
  if (missing) {
    throw new LongreinError('invalid_config', `The sandbox lists ${missing}, which does not exist.`, 'Create it.');
  }
  const store = realOnes([...storePaths(), ...realOnes(storePaths())].flatMap(filesOfStore));
  const write = realOnes(policy.write);
  // Hiding would not do here: the tool could rename a folder above the key, and its next worker would find it there.
  const tooWide = write.find((folder) => store.some((file) => holds(folder, file)));
  if (tooWide) {
    const hint = 'Give the tool a folder of its own to write to.';
    throw new LongreinError('invalid_config', `The sandbox may not write to ${tooWide}, which holds the store.`, hint);
  }

  const projects = realOnes(projectFolders());
  const codeFolders = needs.flatMap((each) => each.codeFolders ?? []);
  // A project's root holds its data and its other code too.
  const roots = codeFolders.filter((folder) => realOnes([folder]).some((it) => projects.some((at) => holds(it, at))));
  const needed = needs.flatMap(({ paths }) => paths).filter((path) => !roots.includes(path));
  const listed = [...needed, ...asked].filter((path) => existsSync(path));
  const read = realOnes(listed).filter((path) => !write.includes(path) && !store.includes(path));
  const homes = homeFolders();
  const searched = realOnes([...codeFolders.filter((folder) => !roots.includes(folder)), ...asked]).filter(isFolder);
  const unlessListed = realOnes([
    ...homes,
    ...projects.flatMap((folder) => [...secretsIn(folder, () => false)]),
    ...searched.flatMap((folder) => [...secretsIn(folder, (inner) => !homes.includes(inner))]),
  ]).filter((path) => !read.includes(path) && !write.includes(path));
  const links = listed.map((path) => [path, realpathSync(path)] as const).filter(([path, real]) => path !== real);
  return { read, write, hidden: [...store, ...unlessListed], links: new Map(links) };
}
