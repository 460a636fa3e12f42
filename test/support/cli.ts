import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ROOT } from './needs.ts';
import { tempFolder } from './stores.ts';

/** A folder with these files, in which Longrein is installed. Its commands run the built package, in a bare environment. */
export function project(files: Record<string, string> = {}) {
  const folder = tempFolder();
  for (const [path, content] of Object.entries({ 'package.json': '{"type":"module"}', ...files })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/longrein'));
  symlinkSync(join(ROOT, 'node_modules/zod'), join(folder, 'node_modules/zod'));

  /** `launcher` is a command that becomes the one after it. */
  function startNode(args: string[], env = {}, launcher: string[] = []) {
    const [program, ...rest] = [...launcher, process.execPath, ...args];
    const child = spawn(program, rest, { cwd: folder, env: { PATH: process.env.PATH, ...env } });
    onTestFinished(() => void child.kill('SIGKILL'));
    const output = { stdout: '', stderr: '' };
    child.stdout.on('data', (chunk) => (output.stdout += chunk));
    child.stderr.on('data', (chunk) => (output.stderr += chunk));
    return { child, output, ended: once(child, 'close').then(([code]) => ({ code, ...output })) };
  }
  const start = (args: string[], env = {}, launcher?: string[]) =>
    startNode([join(ROOT, 'bin/longrein.js'), ...args], env, launcher);

  function cli(args: string[], { env = {}, input = '' } = {}) {
    const { child, ended } = start(args, env);
    child.stdin.end(input);
    return ended;
  }
  return { folder, start, startNode, cli };
}
