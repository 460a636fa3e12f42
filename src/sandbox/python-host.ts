// How a Python file is hosted. The guest is `longrein.host`, in the project's own environment.
import { execFile } from 'node:child_process';
import { lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import type { Program } from './confined.ts';
import type { Policy } from './policy.ts';
import type { Script } from './revision-code.ts';
import { ancestorsOf, findProgram, holds, isTooWide, type Needs, needsOfCode, needsOfProgram } from './view.ts';

/** `home` is the folder of the `longrein` package, if it is installed. */
export type Python = {
  executable: string;
  baseExecutable: string;
  prefix: string;
  basePrefix: string;
  paths: string[];
  home: string | null;
};

const INSPECT = `
import importlib.util, json, sys
spec = importlib.util.find_spec("longrein")
print(json.dumps(dict(
    executable=sys.executable, baseExecutable=sys._base_executable, prefix=sys.prefix, basePrefix=sys.base_prefix,
    paths=sys.path, home=spec and spec.submodule_search_locations[0])))`;

/** The nearest virtual environment, else the active one, else the `PATH`'s. */
export function findPython(folder: string): string | undefined {
  const near = [folder, ...ancestorsOf(folder)]
    .filter((at) => at === folder || !isTooWide(at))
    .flatMap((at) => [join(at, '.venv'), join(at, 'venv')]);
  const environments = [...near, process.env.VIRTUAL_ENV ?? []].flat();
  return [...environments.map((at) => join(at, 'bin/python')), 'python3'].map((it) => findProgram(it)).find(Boolean);
}

/** Asks an interpreter where its parts are. None of the tools' code runs. */
export async function inspectPython(program: string, folder: string): Promise<Python> {
  const { stdout } = await promisify(execFile)(program, ['-I', '-c', INSPECT], { cwd: folder, timeout: 30_000 });
  return JSON.parse(stdout.trim().split('\n').at(-1) ?? '') as Python;
}

/** An environment's interpreter is a chain of links, and each must be there. */
const hopsOf = (path: string): string[] =>
  lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
    ? [path, ...hopsOf(resolve(realpathSync(dirname(path)), readlinkSync(path)))]
    : [path];

export function needsOfPython({ executable, baseExecutable, prefix, basePrefix, paths, home }: Python): Needs[] {
  const installed = paths.filter((path) => holds(prefix, path) || holds(basePrefix, path));
  // Editable installs are somebody's checkout, with its `.env` and `.git`.
  const codeFolders = [...paths, home ?? []].flat().filter((it) => !installed.includes(it) && !isTooWide(it));
  const environment = prefix === basePrefix || isTooWide(prefix) ? [dirname(executable)] : [prefix];
  return [
    ...[executable, baseExecutable].flatMap(hopsOf).map(needsOfProgram),
    { paths: [...environment, ...installed, ...codeFolders], codeFolders },
  ];
}

export function pythonHost(python: Python, script: Script, folder: string, policy: Policy): Program {
  // Numeric libraries start a thread for each core of the machine, whatever the limits are.
  const threads = String(Math.ceil(policy.cores));
  return {
    argv: [python.executable, '-I', '-B', '-u', '-X', 'faulthandler', '-m', 'longrein.host', `${policy.memoryBytes}`],
    folder,
    needs: [...needsOfPython(python), needsOfCode(script.path), ...script.needs],
    env: { OMP_NUM_THREADS: threads, OPENBLAS_NUM_THREADS: threads },
  };
}
