import { expect, test } from 'vitest';
import { project } from '../support/cli.ts';

test('`longrein memory` adds, finds and forgets, and loads a folder for a role', async () => {
  const { cli } = project({ 'longrein.yaml': 'memory: { min_similarity: 0.5 }', 'policies/a.md': 'Boilers are free.' });
  const memory = async (...args) => JSON.parse((await cli(['memory', ...args, '--json'])).stdout);
  const { id } = await memory('add', 'The boiler leaks', '--user', 'ann');

  expect(await memory('load', 'policies', '--for', 'staff')).toEqual({ passages: 1, removed: 0, skipped: [] });
  expect(await memory('search', 'boiler', '--user', 'bob', '--role', 'staff')).toMatchObject([{ tier: 'knowledge' }]);
  expect((await cli(['memory', '--user', 'ann'])).stdout).toMatch(/event.*The boiler leaks/);
  expect(await memory('forget', id, '--user', 'ann')).toEqual({ forgotten: 1 });
});
