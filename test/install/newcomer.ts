import { execFile, spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { killGroup } from '../../src/sandbox/launch.ts';
import { ROOT } from '../support/needs.ts';

/** A user's shell in a folder, with one version of Node and nothing of this checkout or of this machine's keys. */
export function newcomer(folder: string, node: number, variables = {}) {
  mkdirSync(folder, { recursive: true });
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_(registry|cache)$)|NODE_ENV|LONGREIN_|VITEST)|_API_KEY$/.test(name),
  );
  const path = process.env.PATH.split(delimiter).filter((each) => !each.startsWith(ROOT));
  const PATH = [join(process.env.NODE_VERSIONS, `${node}/node_modules/.bin`), ...path].join(delimiter);
  const options = { cwd: folder, env: { ...Object.fromEntries(inherited), PATH, ...variables } };

  return {
    folder,
    with: (more) => newcomer(folder, node, { ...variables, ...more }),
    /** Gives standard output, and rejects with all that was printed if the line fails. */
    types: (line: string) =>
      new Promise<string>((resolve, reject) => {
        execFile('sh', ['-c', line], options, (error, stdout, stderr) =>
          error ? reject(new Error(`${line}\n${stdout}${stderr}`)) : resolve(stdout.trim()),
        );
      }),
    /** Leaves the command running until the test ends, and gives what it printed as JSON. */
    async starts(line: string) {
      const child = spawn('sh', ['-c', line], { ...options, detached: true, stdio: ['ignore', 'pipe', 'inherit'] });
      onTestFinished(() => killGroup(child));
      let printed = '';
      for await (const each of createInterface(child.stdout)) if ((printed += each).endsWith('}')) break;
      return JSON.parse(printed);
    },
  };
}
