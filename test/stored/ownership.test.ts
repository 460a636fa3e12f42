import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PLUGINS } from '../../src/app/wiring.ts';
import { stepsOf } from '../../src/kernel/stores/migrations.ts';

const source = join(import.meta.dirname, '../../src');

test("only kernel/stores names the kernel's tables, and only a plug-in its own", () => {
  const homes = new Map(['longrein_format', 'longrein_migrations'].map((table) => [table, 'kernel/stores/']));
  for (const { plugin, postgres } of stepsOf(Object.values(PLUGINS))) {
    for (const [, table] of postgres.matchAll(/CREATE TABLE (?:IF NOT EXISTS )?(\w+)/g))
      homes.set(table!, plugin === 'kernel' ? 'kernel/stores/' : `plugins/${plugin}/`);
  }
  expect(homes.get('longrein_sessions')).toBe('kernel/stores/');

  const files = globSync('**/*.ts', { cwd: source }).filter((file) => !file.endsWith('.test.ts'));
  const strays = files.flatMap((file) =>
    [...new Set(readFileSync(join(source, file), 'utf8').match(/\blongrein_\w+/g))]
      .filter((name) => !file.startsWith(homes.get(name) ?? ''))
      .map((name) => `${file} names ${name}`),
  );
  expect(strays).toEqual([]);
});
