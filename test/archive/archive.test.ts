import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { unzipSync } from 'fflate';
import { expect, onTestFinished, test } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { openHost } from '../../src/kernel/plugin/host.ts';
import { ArchiveMover } from '../../src/kernel/stores/archive/mover.ts';
import { folderObjects } from '../../src/plugins/archive/folder.ts';
import { ANA, BOB, openDesk, openSql, recordsOf } from '../audit/support.ts';
import { calling, move, openAgent, restore, testTool } from '../support/harness.ts';
import { describeWithS3, startS3 } from '../support/s3-server.ts';
import { describeWithPostgres, newPostgres, newSqlite, onEachStore, tempFolder, TEST_KEY } from '../support/stores.ts';

async function archiveAll(harness) {
  await setTimeout(20);
  await harness.work({ until: 'idle' });
}

async function openArchived(store, more = {}) {
  const folder = tempFolder();
  const config = { archive: { after: '1ms', folder }, erasures: tempFolder(), ...more };
  const { harness, model } = await openDesk(store, config);
  const runs = [];
  for (const user of [ANA, BOB])
    runs.push(await harness.execute({ input: `I am ${user.id}.`, user, session: 'chat', idempotencyKey: 'first' }));
  const sql = await openSql(store);
  const count = async (from) => Number((await sql(`SELECT count(*) AS n FROM longrein_${from}`))[0].n);
  const objects = () => readdirSync(join(folder, 'archive')).map((name) => join(folder, 'archive', name));
  return { harness, model, runs, sql, count, objects, config, folder };
}

const everything = async (harness, runs) => ({
  runs: await harness.runs.list(),
  events: await harness.runs.events(runs[0].id),
  sessions: await harness.sessions.list(),
  messages: await harness.as(ANA).sessions.messages('chat'),
  effects: await harness.effects.list(),
  audit: await recordsOf(harness, { user: ANA, arguments: true }),
});

onEachStore('the archive', (newStore) => {
  test('takes idle sessions, many to an object, and everything reads as before', async () => {
    const { harness, runs, count, objects } = await openArchived(await newStore());
    const before = await everything(harness, runs);
    await archiveAll(harness);

    expect(await count('records')).toBe(0);
    expect(await count('runs WHERE length(view) > 10')).toBe(0);
    expect(await count('effects WHERE length(view) > 10')).toBe(0);
    expect(objects()).toHaveLength(1);
    expect(await everything(harness, runs)).toEqual(before);
    expect(before.effects).toHaveLength(2);
    expect(await harness.audit.verify()).toMatchObject({ ok: true, problems: [] });
  });

  test('a session goes on, keeps its task keys, and only its new records are archived next', async () => {
    const store = await newStore();
    const { harness: first, runs, count, config } = await openArchived(store);
    await archiveAll(first);
    // The first still has the session in memory.
    const { harness, model } = await openDesk(store, config);
    const again = await harness.execute({ input: 'I am ana.', user: ANA, session: 'chat', idempotencyKey: 'first' });
    expect(again).toMatchObject({ id: runs[0].id, text: 'Done.' });

    for (const input of ['Second.', 'Third.']) {
      expect(await harness.execute({ input, user: ANA, session: 'chat' })).toMatchObject({ status: 'completed' });
      expect(JSON.stringify(model.requests.at(-1).messages)).toContain('I am ana.');
      expect((await harness.audit.verify()).problems).toEqual([]);
      await archiveAll(harness);
    }
    expect(await count('archive_parts')).toBe(4);
    expect((await harness.as(ANA).runs.list()).map(({ input }) => input)).toEqual(['Third.', 'Second.', 'I am ana.']);
  });

  test('an archived run replays, and is in its user’s export', async () => {
    const { harness, runs } = await openArchived(await newStore());
    const exported = async () => {
      const files = unzipSync(await harness.export(ANA));
      return Object.values(files).filter((file) => Buffer.from(file).includes('I am ana.')).length;
    };
    const before = await exported();
    await archiveAll(harness);
    expect(await harness.replay(runs[0].id)).toMatchObject({ same: true });
    expect(await exported()).toBe(before);
    expect(before).toBeGreaterThan(0);
  });

  test('an outage of the archive fails only what needs it, and only while it lasts', async () => {
    const store = await newStore();
    const { harness: first, config, folder, count } = await openArchived(store);
    await archiveAll(first);
    const { harness } = await openDesk(store, config);
    const place = join(folder, 'archive');
    renameSync(place, `${place}.away`);
    writeFileSync(place, '');
    const turn = (session) => harness.execute({ input: 'More.', user: ANA, session });
    await expect(turn('chat')).rejects.toMatchObject({ code: 'store_unavailable' });
    expect((await turn('other')).status).toBe('completed');
    await expect(archiveAll(harness)).rejects.toThrow();
    expect(await count('archive_parts')).toBe(2);

    rmSync(place);
    renameSync(`${place}.away`, place);
    expect((await turn('chat')).status).toBe('completed');
  });

  test('a node whose folder lacks the earlier objects moves nothing there', async () => {
    const store = await newStore();
    const { harness: first, config, count } = await openArchived(store);
    await archiveAll(first);
    const folder = tempFolder();
    const { harness } = await openDesk(store, { ...config, archive: { after: '1ms', folder } });
    await harness.execute({ input: 'New.', user: ANA, session: 'other' });
    await expect(archiveAll(harness)).rejects.toThrow('lacks what this store has archived before');
    expect(readdirSync(folder)).toEqual([]);
    await archiveAll(first);
    expect(await count('records')).toBe(0);
  });

  test('a long session goes with its snapshot, and one that waits for a person stays', async () => {
    const store = await newStore();
    const tools = [testTool('pay', 'write', undefined, { approval: true })];
    const script = ({ messages }) => (JSON.stringify(messages.at(-1)).includes('Pay.') ? calling('pay') : 'Fine.');
    const config = { store, tools, archive: { after: '1ms', folder: tempFolder() } };
    const { harness } = await openAgent(script, config);
    for (let turn = 0; turn < 270; turn++) await harness.execute({ input: `Turn ${turn}.`, session: 'long' });
    const waiting = await harness.execute({ input: 'Pay.', session: 'open' });
    await archiveAll(harness);

    const sql = await openSql(store);
    expect(await sql('SELECT snapshot_seq FROM longrein_archive_parts')).toEqual([
      { snapshot_seq: expect.any(Number) },
    ]);
    expect(await sql('SELECT seq FROM longrein_snapshots')).toEqual([]);
    expect(waiting.status).toBe('waiting');
    const { harness: other, model } = await openAgent(script, config);
    expect((await other.execute({ input: 'More.', session: 'long' })).text).toBe('Fine.');
    expect(JSON.stringify(model.requests[0].messages)).toContain('Turn 269.');
    expect((await harness.audit.verify()).problems).toEqual([]);
  });

  test('a deletion and an erasure take the keys of the content, and the chains still verify', async () => {
    const { harness, count } = await openArchived(await newStore());
    await archiveAll(harness);
    await harness.as(ANA).sessions.delete('chat');
    expect(await harness.erase(BOB)).toEqual({ journals: 1 });

    expect(await count('archive_parts WHERE content_key IS NOT NULL')).toBe(0);
    expect(
      await harness
        .as(ANA)
        .sessions.messages('chat')
        .catch(() => []),
    ).toEqual([]);
    expect(await harness.effects.list()).toHaveLength(2);
    expect((await harness.audit.verify()).problems).toEqual([]);
    await archiveAll(harness);
    expect((await harness.execute({ input: 'New.', user: BOB, session: 'chat' })).status).toBe('completed');
    expect((await harness.audit.verify()).problems).toEqual([]);
  });

  test('retention removes the sessions, and an object goes once it has been unused at two checks', async () => {
    const { harness, sql, count, objects, folder } = await openArchived(await newStore());
    await archiveAll(harness);
    const mover = new ArchiveMover(sql.database, { objects: folderObjects(folder) });
    const check = (n) => mover.deleteUnused(n * 1e13, (n + 1) * 1e13);
    for (const n of [1, 2]) await check(n);
    expect(await harness.store.prune({ olderThan: '1ms' })).toEqual({ journals: 2 });
    expect(await count('archive_parts')).toBe(0);
    await check(3);
    expect(objects()).toHaveLength(1);
    await check(4);
    expect(objects()).toEqual([]);
    expect((await harness.audit.verify()).problems).toEqual([]);
  });

  test.each([
    ['missing', (file) => rmSync(file), /is missing/],
    [
      'changed',
      (file) =>
        writeFileSync(
          file,
          readFileSync(file).map((byte, n) => (n % 500 === 99 ? ~byte : byte)),
        ),
      /changed/,
    ],
    ['cut short', (file) => writeFileSync(file, readFileSync(file).subarray(0, 9)), /changed/],
  ])('an object that is %s is found', async (_, damage, words) => {
    const { harness, runs, objects } = await openArchived(await newStore());
    await archiveAll(harness);
    damage(objects()[0]);

    const { problems } = await harness.audit.verify();
    expect(problems.map(({ message }) => message)).toEqual([
      expect.stringMatching(words),
      expect.stringMatching(words),
    ]);
    await expect(harness.runs.get(runs[0].id)).rejects.toMatchObject({ code: 'store_corrupt' });
  });

  test('a move that stops at any step, or meets a new turn there, loses nothing', async () => {
    const store = await newStore();
    const { harness, runs, sql, folder, count } = await openArchived(store);
    const host = await openHost(await deploy({ store, key: TEST_KEY, archive: { folder } }));
    onTestFinished(() => host.harness().close());
    const { objects, key } = host.journal.store.archive;
    async function moveWith(atStep, event) {
      let step = 0;
      const around =
        (target, name) =>
        async (...given) => {
          const result = await target[name](...given);
          if (step++ === atStep) await event();
          return result;
        };
      const database = {
        dialect: sql.database.dialect,
        query: around(sql.database, 'query'),
        transaction: around(sql.database, 'transaction'),
      };
      const place = { ...objects, put: around(objects, 'put'), get: around(objects, 'get') };
      await Array.fromAsync(new ArchiveMover(database, { objects: place, key }).move(1e15, 1e15)).catch((error) => {
        if (error.message !== 'crash') throw error;
      });
      return step > atStep;
    }
    const turn = async () => void runs.push(await harness.execute({ input: 'More.', user: ANA, session: 'chat' }));
    for (const event of [() => Promise.reject(new Error('crash')), turn]) {
      for (let step = 0; await moveWith(step, event); step++) {
        expect((await harness.runs.list()).map(({ text }) => text)).toEqual(runs.map(() => 'Done.'));
        await turn();
      }
    }
    expect(runs.length).toBeGreaterThan(15);
    expect(await count('records')).toBe(0);
    expect((await harness.audit.verify()).problems).toEqual([]);
  });

  test('a backup restores with its archived sessions, also one that was archived again since', async () => {
    const { harness, runs, config } = await openArchived(await newStore());
    await archiveAll(harness);
    const before = await everything(harness, runs);
    const from = join(tempFolder(), 'backup');
    await harness.store.backup(from);
    await harness.execute({ input: 'Later.', user: ANA, session: 'chat' });
    await archiveAll(harness);
    await harness.as(BOB).sessions.delete('chat');

    const store = await newStore();
    const report = await restore(await deploy({ ...config, store, key: TEST_KEY }), { from });
    expect(report).toMatchObject({ problems: [], erased: { sessions: 1 } });
    const { harness: restored } = await openDesk(store, config);
    expect(await restored.as(ANA).sessions.messages('chat')).toEqual(before.messages);
    expect(await restored.runs.list()).toEqual(before.runs.filter(({ id }) => id === runs[0].id));
  });

  test('a restored store deletes only the objects that it wrote, until it is adopted', async () => {
    const { harness, runs, config, objects, folder } = await openArchived(await newStore());
    await archiveAll(harness);
    const [from, store, live] = [join(tempFolder(), 'backup'), await newStore(), objects()];
    await harness.store.backup(from);
    await restore(await deploy({ ...config, store, key: TEST_KEY }), { from });
    const { harness: copy } = await openDesk(store, config);
    await copy.execute({ input: 'Practice.', user: ANA, session: 'other' });
    await archiveAll(copy);
    expect(objects()).toHaveLength(2);

    await copy.store.prune({ olderThan: '1ms' });
    const mover = new ArchiveMover((await openSql(store)).database, { objects: folderObjects(folder) });
    const check = (n) => mover.deleteUnused(n * 1e13, (n + 1) * 1e13);
    for (const n of [1, 2, 3]) await check(n);
    expect(objects()).toEqual(live);
    expect(await harness.runs.get(runs[0].id)).toMatchObject({ text: 'Done.' });

    await expect(copy.as(ANA).store.adopt()).rejects.toMatchObject({ code: 'forbidden' });
    expect([await harness.store.adopt(), await copy.store.adopt()]).toEqual([{ wasCopy: false }, { wasCopy: true }]);
    for (const n of [4, 5]) await check(n);
    expect(objects()).toEqual([]);
  });
});

describeWithPostgres('a move to PostgreSQL', () => {
  test('keeps the archived sessions', async () => {
    const [store, url] = [await newSqlite(), await newPostgres()];
    const { harness, runs, config } = await openArchived(store);
    await archiveAll(harness);
    await harness.close();
    expect((await move(await deploy({ ...config, store, key: TEST_KEY }), url)).problems).toEqual([]);
    expect(await (await openDesk(url, config)).harness.runs.get(runs[0].id)).toMatchObject({ text: 'Done.' });
  });
});

describeWithS3('the archive in a bucket', () => {
  test('is read by ranges, also once `archive` is taken out', async () => {
    const [store, s3] = [await newSqlite(), await startS3()];
    onTestFinished(() => s3.remove());
    const artifacts = s3.settings;
    const { harness, runs, count } = await openArchived(store, { artifacts, archive: { after: '1ms' } });
    const before = await everything(harness, runs);
    await archiveAll(harness);
    expect(await count('records')).toBe(0);
    expect(await everything((await openDesk(store, { artifacts })).harness, runs)).toEqual(before);
  }, 180_000);
});

test('`archive` needs a place and an age with its unit', async () => {
  await expect(deploy({ store: ':memory:', archive: {} })).rejects.toThrow('no place');
  await expect(deploy({ store: ':memory:', archive: { after: 1, folder: 'a' } })).rejects.toThrow('with its unit');
});
