// What lies under the API: the journal, stored pages, pgvector and Redis.
import { expect, onTestFinished, test, vi } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { systemClock } from '../../src/base/clock.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { Sql } from '../../src/kernel/stores/sql.ts';
import { cosine } from '../../src/models/embedders/vectors.ts';
import { oldExpiries } from '../../src/plugins/memory/old-expiries.ts';
import { MemoryLog } from '../../src/plugins/memory/store/log.ts';
import { move, openTestHarness } from '../support/harness.ts';
import { describeWith } from '../support/needs.ts';
import { findRedis, startRedis } from '../support/redis-server.ts';
import { describeWithPostgres, newPostgres, newSqlite, onEachStore, TEST_KEY } from '../support/stores.ts';
import { skippingClock } from './clock.ts';
import { topicalVectors } from './vectors.ts';

const user = { id: 'ann' };
const texts = (memories) => memories.map(({ text }) => text);
const open = async (config, clock?) => (await openTestHarness(config, clock)).harness;

async function behind(store: string) {
  const database = await openDatabase(store, systemClock);
  onTestFinished(() => database.close());
  const query = (text: string, ...values) => database.query(new Sql(text, values));
  const count = async (from: string) => Number((await query(`SELECT count(*) AS n FROM ${from}`))[0].n);
  return { query, count };
}

const vectors = topicalVectors(1100);
const passages = vectors.map((_, n) => ({ id: `p${n}`, text: `passage w${n}`, roles: [n % 100 ? 'staff' : 'chief'] }));
const [staff, chief] = ['staff', 'chief'].map((role) => ({ user: { id: role, roles: [role] }, limit: 1 }));

/** Gives `w7` and `like7` the same vector. */
function numberEmbedder(id = 'numbers', shift = 0) {
  const vectorOf = (text) => vectors[(Number(/\d+/.exec(text)) + shift) % vectors.length];
  return { id, embed: vi.fn(async (given) => given.map(vectorOf)) };
}

onEachStore("memory's storage", (newStore) => {
  test('is rebuilt from the journal, without what was forgotten or erased', async () => {
    const store = await newStore();
    const harness = await open({ store });
    await harness.memory.add({ user, text: 'Before the erasure' });
    await harness.erase(user);
    await harness.memory.add(['Porto', 'Lisbon'].map((text) => ({ user, field: 'city', text })));
    await harness.memory.add({ user, id: 'secret', text: 'A quokka' });
    await harness.memory.forget('secret', { user });
    await harness.memory.add({ tier: 'knowledge', text: 'Parking is free' });
    const before = await harness.memory.export({ user });
    await (await behind(store)).query('DELETE FROM longrein_memories');

    const other = await open({ store });
    expect(await other.memory.list({ user })).toEqual([]);
    expect(await harness.memory.rebuild()).toEqual({ owners: 2, versions: 3 });
    expect(await other.memory.export({ user })).toEqual(before);
    expect(texts(await other.memory.search('parking quokka erasure', { user }))).toEqual(['Parking is free']);
    expect(await other.memory.forget({ user, field: 'city' })).toEqual({ forgotten: 1 });
    expect((await harness.audit.verify()).problems).toEqual([]);
    await expect(harness.as(user).memory.rebuild()).rejects.toMatchObject({ code: 'forbidden' });
  });

  test('a version that is taken out of the store shows, and retention takes none', async () => {
    const [store, clock] = [await newStore(), skippingClock()];
    const harness = await open({ store }, clock);
    await harness.memory.add(['500', '0'].map((text) => ({ user, field: 'credit', text })));
    clock.skip(3 * 86_400_000);
    await harness.store.prune({ olderThan: '1d' });
    expect(texts(await harness.memory.list({ user }))).toEqual(['0']);

    const { query } = await behind(store);
    await query(`DELETE FROM longrein_records
      WHERE seq = 2 AND session IN (SELECT id FROM longrein_sessions WHERE name_id = 'memory')`);
    expect((await harness.audit.verify()).ok).toBe(false);
    await expect(harness.memory.rebuild()).rejects.toMatchObject({ code: 'store_corrupt' });
  });

  test('a new process searches stored pages without reading their texts, and sees every change', async () => {
    const store = await newStore();
    const { query, count } = await behind(store);
    const writer = await open({ store, embedder: numberEmbedder() });
    await writer.memory.add(passages);
    const read = vi.spyOn(MemoryLog.prototype, 'open');
    const embedder = numberEmbedder();
    const { memory } = await open({ store, embedder });

    expect(texts(await memory.search('like7', staff))).toEqual(['passage w7']);
    expect((await Promise.all(read.mock.results.map(({ value }) => value))).flat()).toHaveLength(100 + 1);
    expect(embedder.embed).toHaveBeenCalledTimes(1);
    expect(texts(await memory.search('like300', chief))).toEqual(['passage w300']);
    expect(texts(await memory.search('w300', staff))).not.toContain('passage w300');

    await writer.memory.correct('p8', { text: 'quokka', shared: true });
    expect(texts(await memory.search('quokka', staff))).toEqual(['quokka']);
    await writer.memory.forget('p7', { shared: true });
    expect(await count('longrein_memory_page_index')).toBe(0);
    expect(texts(await memory.search('w7', staff))).not.toContain('passage w7');

    await query('UPDATE longrein_memory_page_index SET payload = ?', new Uint8Array(40));
    const changed = await open({ store, embedder: numberEmbedder('shifted', 500) });
    expect(texts(await changed.memory.search('like9', staff))).toEqual(['passage w9']);
  });
});

describeWithPostgres('with pgvector', () => {
  const INDEX = 'longrein_memory_vector_index';
  async function newStore() {
    const store = await newPostgres();
    const sql = await behind(store);
    await sql.query('CREATE EXTENSION vector');
    return { store, ...sql };
  }

  test("shared passages are found through it, under the reader's roles, and leave it when forgotten", async () => {
    const { store, query, count } = await newStore();
    const { harness, logged } = await openTestHarness({ store, embedder: numberEmbedder() });
    await harness.memory.add(passages);
    const [{ vector }] = await query(`SELECT vector::text FROM ${INDEX} WHERE seq = 8`);
    expect(Math.abs(cosine(JSON.parse(vector), vectors[7]))).toBeLessThan(0.3);
    expect(await count(`pg_indexes WHERE tablename = '${INDEX}' AND indexdef LIKE '%hnsw%'`)).toBe(1);

    expect(texts(await harness.memory.search('like7', staff))).toEqual(['passage w7']);
    expect(texts(await harness.memory.search('like300', chief))).toEqual(['passage w300']);
    await query(`DELETE FROM ${INDEX} WHERE seq = 10`);
    expect(texts(await harness.memory.search('like9', staff))).not.toContain('passage w9');
    await harness.memory.forget('p7', { shared: true });
    expect(await count(`${INDEX} WHERE seq = 8`)).toBe(0);

    const changed = await open({ store, embedder: numberEmbedder('shifted', 500) });
    expect(texts(await changed.memory.search('like9', staff))).toEqual(['passage w9']);
    expect(await query(`SELECT count(*)::int AS n FROM ${INDEX} GROUP BY space`)).toEqual([{ n: 999 }]);
    expect(logged).toEqual([]);

    await query('DROP EXTENSION vector CASCADE');
    expect(texts(await changed.memory.search('like11', staff))).toEqual(['passage w11']);
  });

  test('it is filled after a move from SQLite', async () => {
    const [file, { store, count }] = [await newSqlite(), await newStore()];
    await (await open({ store: file, embedder: numberEmbedder() })).memory.add(passages);
    await move(await deploy({ store: file, key: TEST_KEY }), store);
    const { harness, logged } = await openTestHarness({ store, embedder: numberEmbedder() });
    expect(texts(await harness.memory.search('like7', staff))).toEqual(['passage w7']);
    await expect.poll(() => count(INDEX), { timeout: 30_000 }).toBe(1000);
    expect(logged).toEqual([]);
  });

  test("a user's own vectors never go there, and none do if it is turned off", async () => {
    const { store, count } = await newStore();
    const { memory } = await open({ store, embedder: numberEmbedder() });
    await memory.add(passages.map(({ text }) => ({ text })));
    await (await open({ store, embedder: numberEmbedder(), memory: { pgvector: false } })).memory.add(passages);
    expect(await count(`pg_tables WHERE tablename = '${INDEX}'`)).toBe(0);
  });
});

describeWith('Redis', findRedis(), 'with Redis', () => {
  test('the session tier is served from it, sealed, and from the store when it is empty or down', async () => {
    const server = await startRedis();
    onTestFinished(() => server.remove());
    const config = { store: await newSqlite(), redis: { url: server.url, timeout: '20s' } };
    const listed = async () => texts(await (await open(config)).memory.list({ user }));
    const keys = async () => (await server.cli('keys', '*:memory:*')).split('\n').filter(Boolean);
    const { memory } = await open(config);
    await memory.add({ user, text: 'An event' });
    await memory.add({ user, session: 's', id: 'note', text: 'A quokka' });
    await expect.poll(keys).toHaveLength(1);
    const [key] = await keys();
    expect(await server.cli('get', key)).not.toContain('quokka');
    expect(Number(await server.cli('ttl', key))).toBeGreaterThan(80_000);

    const { query } = await behind(config.store);
    const theNote = "seq = 2 AND session IN (SELECT id FROM longrein_sessions WHERE name_id = 'memory')";
    const [{ payload }] = await query(`SELECT payload FROM longrein_records WHERE ${theNote}`);
    await query(`UPDATE longrein_records SET payload = x'00' WHERE ${theNote}`);
    expect(await listed()).toEqual(['A quokka', 'An event']);
    await query(`UPDATE longrein_records SET payload = ? WHERE ${theNote}`, payload);

    await server.cli('del', key);
    expect(await listed()).toEqual(['A quokka', 'An event']);
    await expect.poll(keys).toEqual([key]);
    await memory.forget('note', { user });
    expect(await keys()).toEqual([]);

    await server.stop();
    await memory.add({ user, session: 's', text: 'A wombat' });
    expect(await listed()).toEqual(['A wombat', 'An event']);
  });
});

onEachStore('a verified fact that was stored with the usual year', (newStore) => {
  test.for([
    [{}, ['Ann Lee']],
    [{ lifetimes: { profile: '365d' } }, []],
  ])('is kept after the upgrade, unless the config has a lifetime: %j', async ([memory, left]) => {
    const [store, clock] = [await newStore(), skippingClock()];
    const before = await open({ store, memory: { lifetimes: { profile: '365d' } } }, clock);
    await before.memory.add([
      { user, field: 'name', text: 'Ann Lee', verified: true },
      { user, field: 'desk', text: 'Desk 4', verified: true, lifetime: '30d' },
      { user, field: 'tea', text: 'Green' },
    ]);
    await before.close();
    const { query, count } = await behind(store);
    await query('DROP TABLE longrein_memory_old_expiries');
    for (const statement of oldExpiries.script({ id: 'text' } as never).split(/;(?!$)/)) await query(statement);

    const harness = await open({ store, memory }, clock);
    await harness.work({ until: 'idle' });
    expect(await count('longrein_memory_old_expiries')).toBe(0);
    clock.skip(366 * 86_400_000);
    await harness.work({ until: 'idle' });
    expect(texts(await harness.memory.list({ user }))).toEqual(left);
  });
});
