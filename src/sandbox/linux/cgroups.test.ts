import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../../../test/support/stores.ts';
import { policyOf } from '../policy.ts';
import { Cgroup } from './cgroups.ts';

// A plain folder stands in for the kernel, so this shows what is written and read, and not that a limit holds.
test('a v2 group is given its limits, and says which one was met', () => {
  const parent = { folder: tempFolder(), version: 2 };
  const cgroup = new Cgroup(
    new Map(['memory', 'cpu', 'pids'].map((name) => [name, parent])),
    policyOf({ cpu: 0.2 }, '.'),
  );
  const [folder, ...others] = [...cgroup.doors].map(dirname);
  expect(others).toEqual([]);
  const written = ['memory.max', 'cpu.max', 'pids.max'].map((name) => readFileSync(join(folder, name), 'utf8'));
  expect(written).toEqual(['536870912', '20000 100000', '64']);

  writeFileSync(join(folder, 'memory.events'), 'low 0\nhigh 0\nmax 9\noom 0\noom_kill 0\n');
  expect(cgroup.limitMet()).toBeUndefined();
  writeFileSync(join(folder, 'memory.events'), 'low 0\nhigh 0\nmax 9\noom 1\noom_kill 1\n');
  expect(cgroup.limitMet()).toBe('memory');
});
