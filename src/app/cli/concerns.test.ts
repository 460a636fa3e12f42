import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PERMISSIONS } from '../../base/permissions.ts';
import { deploy } from '../harness.ts';
import { concernsOfConfig } from './concerns.ts';

const tool = { name: 'list', description: 'List.', inputSchema: {}, effect: 'read', execute: () => [] };
const concernsOf = async (...staff: string[]) =>
  concernsOfConfig(await deploy({ tools: [{ ...tool, permissions: ['users:list'] }], roles: { staff, all: ['*'] } }));

test.for([
  ['wait:decide', 'waits:decide'],
  ['waits:approve', 'waits:decide'],
  ['Runs:Read', 'runs:read'],
  ['sessions.hold', 'sessions:hold'],
  ['run:*', 'runs:*'],
])('a role that grants %s is pointed to %s', async ([grant, meant]) => {
  expect(await concernsOf(grant)).toEqual([expect.stringContaining(meant)]);
});

test("right grants, and a project's own, raise no concern", async () => {
  expect(await concernsOf('waits:decide', 'audit:*', '*:read', 'users:list', 'docs:read', 'claims:approve')).toEqual(
    [],
  );
});

test('every permission that the source asks for is listed', () => {
  const cwd = join(import.meta.dirname, '../..');
  const named = globSync('**/*.ts', { cwd, exclude: ['**/*.test.ts', 'base/permissions.ts'] }).flatMap(
    (file) =>
      readFileSync(join(cwd, file), 'utf8').match(/(?<=')(?!node|longrein|schema|w:|orders)[a-z]+:[a-z]+(?=')/g) ?? [],
  );
  expect(new Set(named)).toEqual(new Set(Object.keys(PERMISSIONS)));
});
