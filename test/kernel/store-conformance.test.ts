import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { listWithOrphans } from '../../src/kernel/runtime/orphans.ts';
import { FORMAT, stepsOf } from '../../src/kernel/stores/migrations.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { SqlStore } from '../../src/kernel/stores/sql-store.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { onEachRoute } from '../support/routes.ts';

const bytes = (text) => Buffer.from(text);
const textOf = (value) => Buffer.from(value).toString();
const seed = (id, owner = 'o') => ({ id, owner, tenant: 't', keyId: 'k', nameId: `name-${id}`, label: bytes('label') });
const record = (seq, text = `r${seq}`, kind = 'events') => ({
  seq,
  atMs: 1000.5 + seq,
  kind,
  payload: bytes(text),
  mac: bytes(`mac-${text}`),
});
const run = (id, createdAtMs = 1, status = 'queued') => ({ id, name: 'agent', status, createdAtMs, view: bytes(id) });
const wait = (id, open = true) => ({ id, runId: 'r', kind: 'approval', open, createdAtMs: 1, view: bytes(id) });
const message = (id, more = {}) => ({ session: 's', id, payload: bytes(id), ...more });

onEachRoute('a store', (newStore, kind) => {
  async function open(location?, migrations?) {
    const store = new SqlStore(await openDatabase(location ?? (await newStore()), systemClock, migrations));
    onTestFinished(() => store.close());
    return store;
  }

  /** A claimed session, and a way to append to it under that lease. */
  async function claimed(store, id = 's', leaseMs = 60_000) {
    const { epoch } = await store.claim(seed(id), 'a', leaseMs);
    const make = (seq, more) => ({ session: id, epoch, seq, ...more });
    return { make, append: async (seq, more) => (await store.append([make(seq, more)]))[0] };
  }

  test('keeps the first setting and the first key of an owner', async () => {
    const store = await open();
    await store.initSetting('name', bytes('first'));
    expect(textOf(await store.initSetting('name', bytes('second')))).toBe('first');
    await store.initKey('o', { id: 'k1', wrapped: bytes('w1') });
    expect((await store.initKey('o', { id: 'k2', wrapped: bytes('w2') })).id).toBe('k1');
    expect(await store.readKey({ id: 'k2' })).toBeUndefined();
  });

  test('gives back any bytes, in order and by the page', async () => {
    const store = await open();
    const { append } = await claimed(store);
    for (const seq of [1, 2, 3]) await append(seq - 1, { record: record(seq, `a\0b${seq}`) });
    const [second, ...rest] = await store.readRecords('s', 1, 1);
    expect([second.seq, second.atMs, textOf(second.payload), rest]).toEqual([2, 1002.5, 'a\0b2', []]);
    expect(textOf((await store.readSession('s')).head)).toBe('mac-a\0b3');
  });

  test('gives a lease to one of many who claim it at once', async () => {
    const store = await open();
    const claims = await Promise.all(['a', 'b', 'c', 'd'].map((holder) => store.claim(seed('s'), holder, 60_000)));
    expect(claims.filter(Boolean)).toHaveLength(1);
  });

  test('lets an expired lease be taken, and then fences its owner', async () => {
    const store = await open();
    const { append } = await claimed(store, 's', 0);
    expect(await store.due(10)).toEqual(['s']);
    // Expiry alone fences nobody.
    expect((await append(0, { record: record(1) })).outcome).toBe('held');
    expect((await store.claim('s', 'b', 60_000)).epoch).toBe(2);
    expect(await append(1, { record: record(2) })).toEqual({ outcome: 'fenced' });
    expect(await store.readRecords('s', 1, 10)).toEqual([]);
  });

  test('renews a lease, and ends those of a holder that is gone', async () => {
    const store = await open();
    const { append } = await claimed(store, 's', 0);
    await append(0, { renewMs: 60_000 });
    expect(await store.claim('s', 'b', 1)).toBeUndefined();
    expect(await store.holders()).toEqual(['a']);
    await store.expire('a');
    expect((await store.claim('s', 'b', 1)).holder).toBe('b');
  });

  test('lists a running run as queued once its lease has run out, and fills pages past the others', async () => {
    const store = await open();
    for (const [index, id] of ['gone', 'live', 'later'].entries()) {
      const { append } = await claimed(store, id, id === 'gone' ? 0 : 60_000);
      await append(0, { record: record(1), newRun: run(id, index, 'running') });
    }
    const listed = async (status, limit) =>
      (await listWithOrphans(store, { statuses: [status], limit })).map(({ id }) => id);
    expect([await listed('queued', 1), await listed('running', 5)]).toEqual([['gone'], ['later', 'live']]);
  });

  test("one session's conflict fails only that session", async () => {
    const store = await open();
    const [z, a, m] = [await claimed(store, 'z'), await claimed(store, 'a'), await claimed(store, 'm')];
    await z.append(0, { record: record(1), newRun: run('r') });
    const results = await store.append([
      z.make(1, { record: record(2) }),
      m.make(0, { record: record(1), newRun: run('r') }),
      a.make(7, { record: record(8) }),
    ]);
    expect(results.map((result) => result.outcome)).toEqual(['held', 'duplicate-run', 'fenced']);
    expect(await store.readRecords('m', 0, 10)).toEqual([]);
  });

  test('takes the same append twice, as after a lost reply, but no other in its place', async () => {
    const store = await open();
    const { append } = await claimed(store);
    const first = { record: record(1), newRun: run('r') };
    expect([(await append(0, first)).outcome, (await append(0, first)).outcome]).toEqual(['held', 'held']);
    expect((await append(0, { record: record(1, 'other') })).outcome).toBe('fenced');
    const last = { record: record(2), release: { dueInMs: null } };
    expect([(await append(1, last)).outcome, (await append(1, last)).outcome]).toEqual(['released', 'released']);
    expect(await store.readRecords('s', 0, 10)).toHaveLength(2);
  });

  test.for([{}, { renewMs: 1000 }])('runs a rider once, on the rows of the appends that it takes: %j', async (more) => {
    const store = await open();
    await store.database.query(sql`CREATE TABLE tally (name text PRIMARY KEY, total integer, bytes integer)`);
    const rider = {
      name: 'tally',
      columns: { name: 'text', amount: 'number', data: 'bytes' },
      statement: `INSERT INTO tally SELECT name, sum(amount), sum(length(data)) FROM rides GROUP BY name
        ON CONFLICT (name) DO UPDATE SET total = tally.total + excluded.total RETURNING name, total, bytes`,
    };
    const adding = (seq, amount) => ({
      ...more,
      record: record(seq),
      rides: [{ rider, row: { name: "it's", amount, data: bytes('abc') } }],
    });
    const tally = (total) => ({ tally: [{ name: "it's", total, bytes: 3 }] });
    const [s, t, u] = [await claimed(store, 's'), await claimed(store, 't'), await claimed(store, 'u')];

    expect((await s.append(0, adding(1, 1))).returned).toEqual(tally(1));
    const [repeated, fenced, ...taken] = await store.append([
      s.make(0, adding(1, 1)),
      { ...s.make(0, adding(1, 10)), session: 'none' },
      u.make(0, adding(1, 100)),
      t.make(0, adding(1, 1000)),
    ]);
    expect([repeated.outcome, repeated.returned, fenced.outcome]).toEqual(['held', undefined, 'fenced']);
    expect(taken.map(({ returned }) => returned)).toEqual([tally(1101), tally(1101)]);
    expect((await t.append(0, adding(1, 1000))).returned).toBeUndefined();
    expect(await store.database.query(sql`SELECT total FROM tally`)).toEqual([{ total: 1101 }]);
  });

  test('keeps a lease while a message is unread', async () => {
    const store = await open();
    const { append } = await claimed(store);
    expect([await store.post(message('x')), await store.post(message('x')), await store.post(message('y'))]).toEqual([
      1, 1, 2,
    ]);
    expect(await store.withUnread('a')).toEqual(['s']);
    expect(await append(0, { taken: 1, release: { dueInMs: null } })).toEqual({ outcome: 'held', posted: 2 });
    expect((await store.readInbox('s', 0)).map(({ payload }) => textOf(payload))).toEqual(['y']);
    expect((await append(0, { taken: 2, release: { dueInMs: null } })).outcome).toBe('released');
    expect(await store.due(10)).toEqual([]);
  });

  test('never strands a message that races a release', async () => {
    const store = await open();
    for (let round = 0; round < 30; round++) {
      const id = `s${round}`;
      const { append } = await claimed(store, id);
      const [, { outcome }] = await Promise.all([
        store.post(message('x', { session: id })),
        append(0, { release: { dueInMs: null } }),
      ]);
      expect(outcome === 'held' || (await store.due(100)).includes(id)).toBe(true);
    }
  });

  test('makes a session due for a message or a wake-up', async () => {
    const store = await open();
    await (await claimed(store, 'later')).append(0, { release: { dueInMs: 60_000 } });
    await (await claimed(store, 'now')).append(0, { release: { dueInMs: 0 } });
    await store.post(message('x', { newRun: run('r') }), seed('s'));
    expect(await store.due(10)).toEqual(['s']);
    expect((await store.claimQueued(10, 'worker', 1000)).map(({ id }) => id)).toEqual(['now']);
    expect(await store.post(message('y', { newRun: run('r') }))).toBeUndefined();
  });

  test('queues tasks that come at once as if they had come one by one, and fails only the faulty one', async () => {
    const store = await open();
    const task = (id, owner, more) =>
      store.post(message('x', { session: id, priority: 0, newRun: run(id), ...more }), seed(id, owner));
    const busy = ['d', 'c', 'b', 'a'].map((id) => task(id, 'busy'));
    const others = [task('e', 'other'), task('f', 'busy', { priority: 1 }), task('g', 'late', { newRun: run('a') })];
    expect(await Promise.all([...busy, ...others])).toEqual([1, 1, 1, 1, 1, 1, undefined]);
    const order = [];
    for (let at = 0; at < 6; at++) order.push((await store.claimQueued(1, 'worker', 60_000))[0].id);
    expect(order.join('')).toBe('fdecba');

    const outcomes = await Promise.allSettled([task('h', 'o'), task('i', null)]);
    expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
  });

  test('lets one of two messages close a wait', async () => {
    const store = await open();
    const { append } = await claimed(store);
    await append(0, { record: record(1), newRun: run('r', 1, 'waiting'), waits: [wait('w')] });
    const posted = await Promise.all(['x', 'y'].map((id) => store.post(message(id, { closesWait: 'w' }))));
    expect(posted.filter((position) => position !== undefined)).toEqual([1]);
    // The owner has not read the message yet, and must not open the wait again.
    await append(1, { record: record(2), waits: [wait('w')] });
    expect(await store.listWaits({ limit: 10 })).toEqual([]);
    expect((await store.listRuns({ limit: 1 }))[0].status).toBe('queued');
  });

  test('lists runs newest first, by owner, status and page', async () => {
    const store = await open();
    for (const number of [1, 2, 3, 4]) {
      const newRun = run(`r${number}`, number, number === 2 ? 'failed' : 'queued');
      await store.post(
        message('x', { session: `s${number}`, newRun }),
        seed(`s${number}`, number === 4 ? 'other' : 'o'),
      );
    }
    const ids = async (filter) => (await store.listRuns({ limit: 2, ...filter })).map((row) => row.id);
    expect([await ids({}), await ids({ before: 'r3' })]).toEqual([
      ['r4', 'r3'],
      ['r2', 'r1'],
    ]);
    expect([await ids({ owner: 'other' }), await ids({ statuses: ['failed'] })]).toEqual([['r4'], ['r2']]);
  });

  test('keeps the last three snapshots of the current version', async () => {
    const store = await open();
    const { append } = await claimed(store);
    for (const seq of [1, 2, 3, 4, 5]) {
      await append(seq - 1, {
        record: record(seq),
        snapshot: { seq, version: seq === 1 ? 'old' : 'new', payload: bytes('x') },
      });
    }
    const kept = await store.database.query(sql`SELECT seq FROM longrein_snapshots ORDER BY seq`);
    expect(kept.map((row) => row.seq)).toEqual([3, 4, 5]);
    expect([(await store.readSnapshot('s', 'new')).seq, await store.readSnapshot('s', 'old')]).toEqual([5, undefined]);
  });

  test('a deletion blanks earlier payloads and drops the indexes', async () => {
    const store = await open();
    const { append } = await claimed(store);
    await append(0, { record: record(1), newRun: run('r'), waits: [wait('w')] });
    await append(1, { record: record(2, 'gone', 'deletion') });
    const [first] = await store.readRecords('s', 0, 10);
    expect([first.payload, first.digest.length]).toEqual([null, 32]);
    const page = { limit: 10 };
    expect([await store.listRuns(page), await store.listWaits(page), await store.listSessions(page)]).toEqual([
      [],
      [],
      [],
    ]);
  });

  test('is created once when several open it at once', async () => {
    const location = await newStore();
    const [store] = await Promise.all([open(location), open(location), open(location)]);
    expect(await store.database.query(sql`SELECT version FROM longrein_format`)).toEqual([{ version: FORMAT }]);
  });

  test('migrates whole or not at all, and is refused untouched once it has a newer format', async () => {
    const location = await newStore();
    const old = new SqlStore(await openDatabase(location, systemClock));
    await old.initSetting('name', bytes('kept'));
    await old.close();
    const withScripts = (...scripts) =>
      stepsOf([{ name: 'more', tables: scripts.map((text, n) => ({ name: `${n}`, script: () => text })) }]);
    const addTable = 'CREATE TABLE longrein_more (id integer);';
    await expect(open(location, withScripts(addTable, 'NOT SQL;'))).rejects.toMatchObject({
      code: 'store_unavailable',
    });
    const newer = new SqlStore(await openDatabase(location, systemClock, withScripts(addTable)));
    expect(textOf(await newer.readSetting('name'))).toBe('kept');
    await newer.database.query(sql`UPDATE longrein_format SET version = version + 1`);
    await newer.close();

    const file = () => (kind === 'sqlite' ? readFileSync(location).toString('base64') : '');
    const before = file();
    await expect(open(location)).rejects.toMatchObject({
      code: 'store_too_new',
      hint: expect.stringContaining('npm install'),
    });
    expect(file()).toBe(before);
  });
});
