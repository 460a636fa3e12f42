// The module behind `run_code`. It runs once, in a worker that is then thrown away.
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { basename, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Artifacts } from '../../base/artifact.ts';

const MOST_OUTPUT_CHARS = 100_000;
const POLL_MS = 2;

function captureOutput(): () => string {
  let [kept, dropped] = ['', 0];
  const write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    const text = Buffer.from(chunk).toString();
    const room = MOST_OUTPUT_CHARS - kept.length;
    kept += text.slice(0, room);
    dropped += Math.max(text.length - room, 0);
    (rest.find((each) => typeof each === 'function') as (() => void) | undefined)?.();
    return true;
  };
  for (const stream of [process.stdout, process.stderr]) stream.write = write;
  return () => (dropped > 0 ? `${kept}\n[${dropped} more characters were cut]` : kept);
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

export default async function runCode(
  { code, files = [] }: { code: string; files?: string[] },
  { artifacts }: { artifacts: Artifacts },
): Promise<object> {
  const [script, folder] = [
    join(mkdtempSync(join(tmpdir(), 'code-')), 'main.mjs'),
    mkdtempSync(join(tmpdir(), 'work-')),
  ];
  writeFileSync(script, code);
  process.chdir(folder);
  const given = new Map<string, Uint8Array>();
  for (const id of new Set(files)) {
    const { name, data } = await artifacts.get(id);
    if (given.has(basename(name))) throw new Error(`Two of the files are named ${name}. Pass one of them.`);
    given.set(basename(name), data);
    writeFileSync(basename(name), data);
  }

  Object.assign(globalThis, { require: createRequire(script) });
  const printed = captureOutput();
  await runToEnd(script).catch((error: unknown) => {
    throw new Error(`${describe(error)}${printed() && `\nIt had printed:\n${printed().slice(-2000)}`}`);
  });

  const made = [];
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true }).filter((it) => it.isFile())) {
    const path = join(entry.parentPath, entry.name);
    const [name, data] = [relative(folder, path), readFileSync(path)];
    const before = given.get(name);
    if (!before || !data.equals(before)) made.push(await artifacts.put({ name, data }));
  }
  return { output: printed(), files: made };
}
