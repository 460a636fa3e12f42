import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { Journal } from '../../src/kernel/journal/journal.ts';
import { openStore } from '../../src/kernel/stores/open.ts';
import { rotateMasterKey } from '../../src/kernel/stores/rotation.ts';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore, TEST_KEY } from '../support/stores.ts';
import { ANA, BOB, brief, openDesk, openSql, recordsOf } from './support.ts';

const NEW_KEY = Buffer.alloc(32, 'new').toString('base64');
const BOTH = `${NEW_KEY},${TEST_KEY}`;
const DAY_MS = 86_400_000;

onEachStore('rotating the master key', (newStore) => {
  test('rewrites no record, keeps processes with both keys going, and shuts the old key out', async () => {
    const store = await newStore();
    const { harness: stale } = await openDesk(store);
    const run = await stale.execute({ input: 'Before', user: ANA });
    const [{ harness }, { harness: other }] = [
      await openDesk(store, { key: BOTH }),
      await openDesk(store, { key: BOTH }),
    ];
    const { harness: wrongOrder } = await openDesk(store, { key: `${TEST_KEY},${NEW_KEY}` });
    await expect(wrongOrder.store.rotateKey()).rejects.toMatchObject({ code: 'missing_key' });
    const kept = await harness.audit.checkpoint();
    const sql = await openSql(store);
    const records = await sql('SELECT * FROM longrein_records');

    const rotating = harness.store.rotateKey();
    const during = await other.execute({ input: 'During', user: BOB });
    await rotating;
    const after = await other.execute({ input: 'After', user: { id: 'cy' } });

    expect(await sql('SELECT * FROM longrein_records')).toEqual(expect.arrayContaining(records));
    await expect(stale.execute({ input: 'Hi', user: { id: 'dee' } })).rejects.toMatchObject({ code: 'wrong_key' });
    await expect(openDesk(store)).rejects.toMatchObject({ code: 'wrong_key' });
    const { harness: fresh } = await openDesk(store, { key: NEW_KEY });
    for (const { id, input } of [run, during, after]) expect((await fresh.runs.get(id)).input).toBe(input);
    expect((await fresh.audit.verify({ checkpoints: [kept] })).ok).toBe(true);
    expect((await recordsOf(fresh)).map(brief)).toContain('operator store.rotate-key master key done');
    await expect(fresh.store.rotateKey()).rejects.toMatchObject({ code: 'missing_key' });
  });

  test('one that is cut off leaves all readable under the new key, and can be finished', async () => {
    const location = await newStore();
    const run = await (await openDesk(location)).harness.execute({ input: 'Before', user: ANA });
    const { store, keyring } = await openStore(location, BOTH, systemClock);
    const failing = {
      query: (each) => store.database.query(each),
      transaction: () => Promise.reject(new Error('Cut off')),
    };
    const rotating = rotateMasterKey(new Journal(store, keyring, systemClock), failing, Buffer.from(NEW_KEY, 'base64'));
    await expect(rotating).rejects.toThrow('Cut off');
    await store.close();
    const { harness } = await openDesk(location, { key: NEW_KEY });
    expect((await harness.runs.get(run.id)).input).toBe('Before');
    expect(await harness.store.rotateKey()).toEqual({ keys: 1 });
    expect((await (await openDesk(location, { key: NEW_KEY })).harness.runs.get(run.id)).input).toBe('Before');
  });
});

test('a key file is replaced, and a running process follows it', async () => {
  const store = await newSqlite();
  const [{ harness }, { harness: other }] = [
    await openDesk(store, { key: undefined }),
    await openDesk(store, { key: undefined }),
  ];
  const run = await other.execute({ input: 'Before', user: ANA });
  const oldKey = readFileSync(`${store}.key`, 'utf8');
  expect(await harness.store.rotateKey()).toEqual({ keys: 1, keyFile: `${store}.key` });
  expect(existsSync(`${store}.key.next`)).toBe(false);
  expect(statSync(`${store}.key`).mode & 0o777).toBe(0o600);
  await expect(openDesk(store, { key: oldKey })).rejects.toMatchObject({ code: 'wrong_key' });
  await other.execute({ input: 'After', user: BOB });
  const { harness: fresh } = await openDesk(store, { key: undefined });
  expect((await fresh.runs.list()).map(({ input }) => input)).toEqual(['After', run.input]);
});

onEachStore('retention', (newStore, kind) => {
  const daysAgo = (days) => ({ ...systemClock, nowMs: () => Date.now() - days * DAY_MS });

  test('removes old idle sessions and frees their space, keeps the rest, and hides no other removal', async () => {
    const store = await newStore();
    const sql = await openSql(store);
    const tools = [testTool('pay', 'write', undefined, { approval: { expires: 'Infinity' } })];
    const script = (request) => (request.messages[0].content === 'Pay' ? byStep(calling('pay'))(request) : 'Noted.');
    const { harness: past } = await openAgent(script, { store, tools, clock: daysAgo(40) });
    const waiting = await past.execute({ input: 'Pay', user: BOB });
    await past.execute({ input: 'Hi', user: BOB, session: 'revived' });
    for (let n = 0; n < 30; n++)
      await past.execute({ input: randomBytes(30_000).toString('base64'), user: ANA, session: `old ${n}` });
    await expect(past.as(ANA).audit.verify()).rejects.toThrow();
    const kept = await past.audit.checkpoint();
    await past.close();

    const { harness } = await openAgent(script, { store, tools, retention: '30d' });
    const recent = await harness.execute({ input: 'Hi', user: BOB, session: 'revived' });
    async function size() {
      if (kind === 'postgres')
        return Number((await sql("SELECT pg_total_relation_size('longrein_records') AS size"))[0].size);
      await sql('PRAGMA wal_checkpoint(TRUNCATE)');
      return statSync(store).size;
    }
    const sizeBefore = await size();
    await harness.work({ until: 'idle' });

    expect(await size()).toBeLessThan(sizeBefore / 3);
    expect(await harness.runs.list({ user: ANA })).toEqual([]);
    expect(await recordsOf(harness, { user: ANA })).toEqual([]);
    expect(await harness.runs.list({ session: 'revived' })).toHaveLength(2);
    expect((await harness.runs.get(waiting.id)).status).toBe('waiting');
    await harness.execute({ input: 'The name is free again', user: ANA, session: 'old 0' });
    expect((await harness.audit.verify({ checkpoints: [kept] })).problems).toEqual([]);

    await sql(
      'UPDATE longrein_sessions SET updated_at = 0 WHERE id = (SELECT session FROM longrein_runs WHERE id = ?)',
      recent.id,
    );
    expect(await harness.store.prune()).toEqual({ journals: 1 });
    expect((await harness.audit.verify()).ok).toBe(false);
  });
});

test('an age needs its unit, and users may neither prune nor rotate', async () => {
  for (const retention of [30, '30'])
    await expect(openDesk(':memory:', { retention })).rejects.toThrow("such as '365d'");
  const { harness } = await openDesk(':memory:', { roles: { admin: ['*'] } });
  await expect(harness.store.prune()).rejects.toThrow('No age is given');
  const { store } = harness.as({ id: 'root', roles: ['admin'] });
  await expect(store.prune({ olderThan: '1d' })).rejects.toMatchObject({ code: 'forbidden' });
  await expect(store.rotateKey()).rejects.toMatchObject({ code: 'forbidden' });
});
