import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import type { Harness } from '../../src/app/api.ts';
import { deploy } from '../../src/app/harness.ts';
import { PLUGINS } from '../../src/app/wiring.ts';
import { systemClock } from '../../src/base/clock.ts';
import { digestText } from '../../src/base/json.ts';
import { type OpenHost, openHost } from '../../src/kernel/plugin/host.ts';
import { idOf, inFormat1, stepsOf } from '../../src/kernel/stores/migrations.ts';
import type { Migration } from '../../src/kernel/stores/migrations/migration.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { Sql, sql } from '../../src/kernel/stores/sql.ts';
import { move, restore } from '../support/harness.ts';
import { describeWithPostgres, newPostgres, newSqlite, onEachStore, tempFolder, TEST_KEY } from '../support/stores.ts';
import { shop } from './shop.ts';

const ours = stepsOf(Object.values(PLUGINS));
const squeezed = (script: string) => script.replaceAll(/\s+/g, ' ');

test('no released migration has been changed or removed', () => {
  const released = JSON.parse(readFileSync(join(import.meta.dirname, 'migrations.json'), 'utf8'));
  const digests = ours.map((step) => [idOf(step), digestText(squeezed(step.sqlite + step.postgres))]);
  expect(Object.fromEntries(digests)).toMatchObject(released);
  // Stores of format 1 pass over what has that mark, so nothing new may have it.
  expect(Object.keys(released)).toEqual(expect.arrayContaining(inFormat1(ours).map(idOf)));
});

test('a store of format 1 ends up with the tables of a new one', async () => {
  const [old, fresh] = [await newSqlite(), await newSqlite()];
  writeFileSync(old, gunzipSync(readFileSync(join(import.meta.dirname, 'format-1.db.gz'))));
  async function tablesOf(store: string) {
    // As a command that knows no plug-in would.
    await (await openDatabase(store, systemClock)).close();
    await (await openDatabase(store, systemClock, ours)).close();
    using database = new DatabaseSync(store);
    const rows = database.prepare('SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name').all();
    return rows.map((row) => squeezed(String(row.sql)));
  }
  expect(await tablesOf(old)).toEqual(await tablesOf(fresh));
});

const first: Migration = {
  name: 'notes',
  script: ({ id }) => `
    CREATE TABLE longrein_note_topics (name ${id} PRIMARY KEY);
    INSERT INTO longrein_note_topics VALUES ('general');
    CREATE TABLE longrein_a_notes (owner ${id} NOT NULL, topic ${id} REFERENCES longrein_note_topics, body text)`,
};
const second: Migration = {
  name: 'lengths',
  script: () => `
    ALTER TABLE longrein_a_notes ADD COLUMN size integer;
    UPDATE longrein_a_notes SET size = length(body);`,
};

async function project(store: string, tables?: Migration[]) {
  const deployed = await deploy(shop(() => {}, { store, key: TEST_KEY }));
  const notes = { name: 'notes', tables, provides: undefined, start: () => ({}) };
  return Object.assign(deployed, { plugins: [...deployed.plugins, notes] });
}

async function withHost<T>(
  store: string,
  tables: Migration[] | undefined,
  work: (host: OpenHost<Harness>) => Promise<T>,
) {
  const host = await openHost<Harness>(await project(store, tables));
  return work(host).finally(() => host.harness().close());
}

const notesIn = (store: string, tables?: Migration[], columns = 'body') =>
  withHost(store, tables, (host) => host.database.query(new Sql(`SELECT ${columns} FROM longrein_a_notes ORDER BY 1`)));

/** The plug-in comes to a store that exists already. */
async function withNotes(store: string) {
  await withHost(store, undefined, async () => {});
  await withHost(store, [first], async ({ database, runtime }) => {
    for (const id of ['ann', 'bob'])
      await database.query(
        sql`INSERT INTO longrein_a_notes VALUES (${runtime.addresses.owner({ id })}, 'general', ${id})`,
      );
  });
  return store;
}

onEachStore("a plug-in's tables", (newStore) => {
  test('are migrated once, and swept after the plug-in is gone', async () => {
    const store = await withNotes(await newStore());
    await notesIn(store, [first, second]);
    await withHost(store, undefined, (host) => host.harness().erase({ id: 'ann' }));
    expect(await notesIn(store, [first, second], 'body, size')).toEqual([{ body: 'bob', size: 3 }]);
  });

  test('are restored without the plug-in, or migrated by a later version of it', async () => {
    const from = join(tempFolder(), 'backup');
    await withHost(await withNotes(await newStore()), undefined, (host) => host.harness().store.backup(from));
    const [without, later] = [await newStore(), await newSqlite()];
    await restore(await project(without), { from, withoutErasures: true });
    expect(await notesIn(without, [first])).toEqual([{ body: 'ann' }, { body: 'bob' }]);
    await restore(await project(later, [first, second]), { from, withoutErasures: true });
    expect(await notesIn(later, undefined, 'size')).toEqual([{ size: 3 }, { size: 3 }]);
  });

  test('are migrated again by a restore that starts over', async () => {
    const [from, target] = [join(tempFolder(), 'backup'), await newStore()];
    await withHost(await withNotes(await newSqlite()), undefined, (host) => host.harness().store.backup(from));
    const failing = await project(target, [first, second]);
    failing.plugins.at(-1)!.start = () => ({ restored: () => Promise.reject(new Error('Cut off.')) });
    failing.middlewareOrder = [...failing.middlewareOrder, 'notes'];
    await expect(restore(failing, { from, withoutErasures: true })).rejects.toThrow('Cut off.');
    await restore(await project(target, [first, second]), { from, withoutErasures: true });
    expect(await notesIn(target, undefined, 'size')).toEqual([{ size: 3 }, { size: 3 }]);
  });

  test('are refused if a migration was changed, is there twice, or would escape backups', async () => {
    const store = await withNotes(await newStore());
    const cases: [Migration[], string][] = [
      [[{ ...second, name: first.name }], 'notes/notes has been changed'],
      [[first, first], 'declared twice'],
      [[{ name: 'stray', script: () => 'create table if not exists notes (body text)' }], 'makes the table notes'],
    ];
    for (const [tables, message] of cases) await expect(notesIn(store, tables)).rejects.toThrow(message);
  });
});

describeWithPostgres("a plug-in's tables", () => {
  test('move to PostgreSQL after the plug-in is gone', async () => {
    const url = await newPostgres();
    await move(await project(await withNotes(await newSqlite())), url);
    expect(await notesIn(url, [first])).toEqual([{ body: 'ann' }, { body: 'bob' }]);
  });
});
