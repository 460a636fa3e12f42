// One run, user or tenant cannot hurt the others.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { giveWay } from '../../src/base/give-way.ts';
import { GroupCommit } from '../../src/kernel/journal/group-commit.ts';
import { LeaseKeeper } from '../../src/kernel/runtime/lease-keeper.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { SqlStore } from '../../src/kernel/stores/sql-store.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { OPERATOR, openAgent, openTestHarness, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';

test('a small append neither waits for a large one nor fails with a bad one', async () => {
  const append = async (appends) => {
    const names = appends.map(({ session }) => session);
    if (names.includes('large')) await new Promise(() => {});
    if (names.includes('bad')) throw new Error('No.');
    return names.map(() => ({ outcome: 'held', posted: 0 }));
  };
  const commits = new GroupCommit({ append, parallelAppends: 1 }, () => {});
  const outcomes = {};
  for (const [session, bytes] of Object.entries({ large: 2 ** 20, bad: 1, small: 1 }))
    commits.enlist({
      takeAppend: () => ({ session, record: { payload: Buffer.alloc(bytes) } }),
      appended: () => (outcomes[session] = 'written'),
      failed: () => (outcomes[session] = 'failed'),
    });
  await expect.poll(() => outcomes).toEqual({ bad: 'failed', small: 'written' });
});

test('after a long stretch of large work, others get a turn before any more of it', async () => {
  const order = [];
  async function work(name) {
    await giveWay();
    order.push(name);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
    setImmediate(() => order.push('turn'));
  }
  await work('first');
  await Promise.all([work('next'), work('next')]);
  expect(order).toEqual(['first', 'turn', 'next', 'turn', 'next']);
});

test('an agent is not given an input with more sensitive values than a request can be masked for', async () => {
  const { harness, model } = await openAgent(['Read.']);
  const run = await harness.execute({ input: 'My card is 4111 1111 1111 1111\n'.repeat(50_001) });
  expect(run).toMatchObject({ status: 'failed', error: { code: 'invalid_task' } });
  expect(model.requests).toEqual([]);
});

onEachStore('isolation', (newStore) => {
  async function fleet(config = {}, clock = systemClock) {
    const store = await newStore();
    const seen = { order: [], running: {}, most: {}, company: {}, logged: [] };
    async function work({ tenant, id }) {
      const everybody = () => Object.values(seen.running).reduce((sum, each) => sum + each);
      seen.order.push(tenant);
      seen.running[tenant] = (seen.running[tenant] ?? 0) + 1;
      seen.most[tenant] = Math.max(seen.most[tenant] ?? 0, seen.running[tenant]);
      await sleep(10);
      seen.company[id] = everybody() - 1;
      seen.running[tenant]--;
    }
    const workflows = [{ name: 'job', run: (flow) => flow.step('work', () => work(flow.run.user)) }];
    const log = ({ code }) => seen.logged.push(code);
    const open = async () => (await openTestHarness({ store, workflows, log, ...config }, clock)).harness;
    const harness = await open();
    const database = await openDatabase(store, systemClock);
    onTestFinished(() => database.close());
    const submit = (tenant, id, more = {}) =>
      harness.submit({ workflow: 'job', input: {}, user: { tenant, id }, ...more });
    return { store, harness, open, database, submit, seen };
  }

  test('tenants take turns, however many users each has', async () => {
    const { harness, submit, seen } = await fleet();
    for (let n = 0; n < 6; n++) await submit('crowd', `u${n}`);
    for (let n = 0; n < 2; n++) await submit('lone', 'u');
    await harness.work({ until: 'idle', concurrency: 1 });
    expect(seen.order.slice(0, 4).toSorted()).toEqual(['crowd', 'crowd', 'lone', 'lone']);
  });

  test('delayed tasks keep their priority', async () => {
    let skippedMs = 0;
    const clock = { ...systemClock, nowMs: () => Date.now() + skippedMs };
    const { harness, database, submit, seen } = await fleet({}, clock);
    for (let n = 0; n < 3; n++) await submit('low', 'u', { delay: '1h', priority: -1 });
    await submit('high', 'u', { delay: '1h', priority: 1 });
    await harness.work({ until: 'idle' });
    skippedMs = 3_700_000;
    await database.query(sql`UPDATE longrein_sessions SET due_at = 1 WHERE due_at IS NOT NULL`);
    await submit('usual', 'u');
    await harness.work({ until: 'idle', concurrency: 1 });
    expect(seen.order).toEqual(['high', 'usual', 'low', 'low', 'low']);
  });

  test("two workers keep to a tenant's cap together", async () => {
    const { harness, open, submit, seen } = await fleet({ tenantConcurrency: { '*': 2, small: 1 } });
    for (let n = 0; n < 12; n++) await submit(n % 2 ? 'small' : 'other', `u${n}`);
    await Promise.all([harness, await open()].map((worker) => worker.work({ until: 'idle' })));
    expect(seen.order).toHaveLength(12);
    expect(seen.most.small).toBe(1);
    expect(seen.most.other).toBeLessThanOrEqual(2);
  });

  test('a claim takes large inputs up to its bytes, and small ones past them', async () => {
    const { database, submit } = await fleet();
    for (let n = 0; n < 4; n++)
      await submit('t', `large${n}`, { input: { file: randomBytes(200_000).toString('hex') } });
    await submit('t', 'small');
    const rows = await new SqlStore(database).claimQueued(10, 'worker', 1000, { bytes: 1 });
    expect(rows.map(({ inboxBytes }) => inboxBytes > 100_000).toSorted()).toEqual([false, true]);
    // A worker adds these up.
    expect(rows.map(({ inboxBytes }) => typeof inboxBytes)).toEqual(['number', 'number']);
  });

  test('a large input, call and wait are stored whole, and the values in them are known', async () => {
    const file = randomBytes(900_000).toString('base64url').replaceAll(/\d/g, '.');
    const notes = [...Array.from({ length: 5000 }, () => 'Fine.'), 'Card 4111 1111 1111 1111.'];
    const saved = [];
    const tools = [testTool('save', 'write', (args) => saved.push(args), { approval: true })];
    const workflows = [{ name: 'keep', run: (flow, input) => flow.tool('save', 'save', { id: input.file }) }];
    const { harness } = await openTestHarness({ store: await newStore(), tools, workflows });
    const { id } = await harness.submit({ workflow: 'keep', input: { file, notes } });
    await harness.work({ until: 'idle' });
    const [wait] = await harness.waits.list();
    expect(await harness.decide(wait.id, { action: 'approve', ...OPERATOR })).toMatchObject({ status: 'completed' });

    expect(saved).toEqual([{ id: file }]);
    expect((await harness.runs.get(id)).input.file).toBe(file);
    expect((await harness.effects.list())[0].args).toEqual({ id: file });
    const noted = (await harness.runs.events(id)).filter(({ type }) => type === 'pii.masked');
    expect(noted).toMatchObject([{ values: [{ kind: 'card', typed: true }] }]);
    expect((await harness.audit.verify()).problems).toEqual([]);
  });

  const orphan = (database, takeovers) =>
    database.query(sql`
      UPDATE longrein_sessions SET holder = 'dead', due_at = 1, priority = NULL, turn = NULL, takeovers = ${takeovers}
      WHERE turn IS NOT NULL`);

  test('suspects run alone, and progress clears them', async () => {
    const { harness, database, submit, seen } = await fleet();
    for (const id of ['a', 'b', 'c']) await submit('t', id);
    await orphan(database, 1);
    await submit('t', 'new');
    await harness.work({ until: 'idle' });
    expect(seen.company).toEqual({ a: 0, b: 0, c: 0, new: 0 });
    await expect.poll(() => database.query(sql`SELECT id FROM longrein_sessions WHERE takeovers > 0`)).toEqual([]);
  });

  test.each([
    ['approve', 'completed'],
    ['deny', 'cancelled'],
  ])('a run that keeps killing workers is parked, and a person can %s', async (action, status) => {
    const { harness, database, submit, seen } = await fleet();
    const { id } = await submit('t', 'u');
    await orphan(database, 4);
    await harness.work({ until: 'idle' });
    const { waits } = await harness.runs.get(id);
    expect([waits[0].kind, seen.order, seen.logged]).toEqual(['review', [], ['run_parked', 'person_needed']]);
    expect((await harness.decide(waits[0].id, { action, ...OPERATOR })).status).toBe(status);
  });

  test('leases are renewed while a call blocks the event loop', async () => {
    const { store, database, submit } = await fleet();
    await submit('t', 'u');
    await orphan(database, 0);
    const keeper = new LeaseKeeper(store, systemClock, () => {});
    onTestFinished(() => keeper.close());
    keeper.keepFor('dead', 60_000);
    const block = async () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4000);
    await keeper.during(Date.now() + 30_000, block);
    await expect.poll(() => new SqlStore(database).due(10)).toEqual([]);
  });
});
