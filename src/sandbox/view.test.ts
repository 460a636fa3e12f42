import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { policyOf } from './policy.ts';
import { hideProject } from './secrets.ts';
import { needsOfCode, viewOf } from './view.ts';

function project(files: string[]): (path: string) => string {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'longrein-view-')));
  onTestFinished(hideProject(':memory:', root));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const file of files) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), '');
  }
  return (path) => join(root, path);
}

test('dot files and credentials are hidden at any depth, unless they are listed or installed', () => {
  const secrets = ['tools/a/b/.env', 'tools/a/server.key', 'data/x/credentials.json'];
  const others = ['tools/run.mjs', 'tools/node_modules/p/ca.pem', 'data/x/rows.csv', 'data/.listed'];
  const at = project([...secrets, ...others]);
  const { hidden } = viewOf(policyOf({ read: ['data', 'data/.listed'] }, at('')), [needsOfCode(at('tools/run.mjs'))]);
  expect([...secrets, ...others].filter((file) => hidden.includes(at(file)))).toEqual(secrets);
});

test("a tool in the project's root sees its file, and not the project", () => {
  const at = project(['run.mjs', 'customers.csv']);
  const { read } = viewOf(policyOf({}, at('')), [needsOfCode(at('run.mjs'))]);
  expect(read.filter((path) => path.startsWith(at('')))).toEqual([at('run.mjs')]);
});
