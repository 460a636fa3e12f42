// The module behind `run_code`. It runs once, in a worker that is then thrown away.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Artifacts } from '../../base/artifact.ts';
import { Printed, WorkFolder } from './work-folder.ts';

const POLL_MS = 2;

function captureOutput(): Printed {
  const printed = new Printed();
  const write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    printed.add(Buffer.from(chunk).toString());
    (rest.find((each) => typeof each === 'function') as (() => void) | undefined)?.();
    return true;
  };
  for (const stream of [process.stdout, process.stderr]) stream.write = write;
  return printed;
}

class Exit extends Error {}

/** Ends as a script does: when nothing is left to wait for, when it throws, or when it exits. */
function runToEnd(file: string): Promise<void> {
  const [busy, pause] = [() => process.getActiveResourcesInfo().length, setTimeout];
  return new Promise((resolve, reject) => {
    process.on('uncaughtException', reject).exit = (code = 0) => {
      if (Number(code) === 0) resolve();
      throw new Exit(`The code exited with ${code}.`);
    };
    let idle = 0;
    const settle = (): void => void pause(() => (busy() > idle ? settle() : resolve()), POLL_MS);
    // Both counts are taken inside a timer of ours, which they include.
    pause(() => {
      idle = busy();
      import(pathToFileURL(file).href).then(settle, reject);
    });
  });
}

function describe(error: unknown): string {
  const line = error instanceof Error ? /\/main\.mjs:(\d+)/.exec(error.stack ?? '')?.[1] : undefined;
  return error instanceof Exit ? error.message : `${String(error)}${line ? ` (line ${line})` : ''}`;
}

/** `kept` has the names and ids of the files that earlier calls left, where the folder is kept. */
export default async function runCode(
  { code, files = [], kept }: { code: string; files?: string[]; kept?: [string, string][] },
  { artifacts }: { artifacts: Artifacts },
): Promise<object> {
  const script = join(mkdtempSync(join(tmpdir(), 'code-')), 'main.mjs');
  writeFileSync(script, code);
  const folder = new WorkFolder(artifacts);
  process.chdir(folder.path);
  await folder.fetch(files);
  const printed = captureOutput();
  // A file that cannot be opened must not fail every later call, and stays kept.
  const missed: [string, string][] = [];
  for (const [name, id] of kept?.filter(([each]) => !folder.has(each)) ?? []) {
    try {
      folder.write(name, (await artifacts.get(id)).data, id);
    } catch (error) {
      missed.push([name, id]);
      printed.add(`[${name} is not in the folder. ${(error as Error).message}]\n`);
    }
  }

  Object.assign(globalThis, { require: createRequire(script) });
  await runToEnd(script).catch((error: unknown) => {
    throw printed.failure(describe(error));
  });
  const { made, ids } = await folder.store();
  return { output: printed.text, files: made, kept: kept && [...missed, ...ids] };
}
