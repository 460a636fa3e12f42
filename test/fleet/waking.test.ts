import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { BossWakeups } from '../../src/kernel/stores/postgres/wakeups.ts';
import { SqlStore } from '../../src/kernel/stores/sql-store.ts';
import { OPERATOR, openTestHarness } from '../support/harness.ts';
import { ROOT } from '../support/needs.ts';
import { describeWithPostgres, newPostgres, onEachStore, TEST_KEY } from '../support/stores.ts';

const workflows = [
  { name: 'plain', run: () => 'done' },
  { name: 'nap', run: (flow) => flow.sleep('nap', 1200) },
  { name: 'ask', run: (flow) => flow.ask('question', 'Go on?') },
];
const completes = (harness, { id }) => expect.poll(async () => (await harness.runs.get(id)).status).toBe('completed');

async function query(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** Its timers never fire, so a worker on it looks for work only when it is woken. */
const SLEEPLESS = { ...systemClock, after: () => () => {} };

describeWithPostgres('a worker that never sweeps is woken by pg-boss', () => {
  async function setUp() {
    const store = await newPostgres();
    const { harness } = await openTestHarness({ store, workflows });
    const startWorker = async (options?, more?) =>
      void (await openTestHarness({ store, workflows, ...more }, SLEEPLESS)).harness.work(options);
    return { store, harness, startWorker };
  }

  test('for a task, a delayed task and a decision of another process', async () => {
    const { harness, startWorker } = await setUp();
    await startWorker();
    for (const delay of [0, 0, 1000])
      await completes(harness, await harness.submit({ workflow: 'plain', input: 1, delay }));
    const asking = await harness.execute({ workflow: 'ask', input: 1 });
    await harness.decide(asking.waits[0].id, { action: 'approve', drive: false, ...OPERATOR });
    await completes(harness, asking);
  });

  test('for a timer and for the end of a lease', async () => {
    const { store, harness, startWorker } = await setUp();
    const sleeping = await harness.execute({ workflow: 'nap', input: 1 });
    await startWorker();
    await completes(harness, sleeping);

    vi.spyOn(BossWakeups.prototype, 'send').mockImplementationOnce(() => {});
    const orphan = await harness.submit({ workflow: 'plain', input: 1 });
    await query(
      store,
      `UPDATE longrein_sessions SET holder = 'far:1:a', turn = NULL, due_at = longrein_now() + 1200 WHERE posted > taken`,
    );
    await startWorker();
    await completes(harness, orphan);
  });

  test('for a schedule', async () => {
    const { harness, startWorker } = await setUp();
    await startWorker({}, { schedules: { s: { cron: '* * * * * *', task: { workflow: 'plain' } } } });
    await expect.poll(async () => (await harness.runs.list({ status: 'completed' })).length).toBeGreaterThan(1);
  });

  test('and when it is full it wakes the next', async () => {
    const { harness, startWorker } = await setUp();
    const [allBegun, begun] = [Promise.withResolvers(), new Set()];
    const meet = (flow, input) =>
      flow.step('meet', () => (begun.add(input).size === 6 && allBegun.resolve(), allBegun.promise));
    for (let count = 0; count < 3; count++)
      await startWorker({ concurrency: 2 }, { workflows: [{ name: 'plain', run: meet }] });
    const runs = await Promise.all([1, 2, 3, 4, 5, 6].map((input) => harness.submit({ workflow: 'plain', input })));
    for (const run of runs) await completes(harness, run);
  });
});

describeWithPostgres('without its wake-ups, a worker on PostgreSQL', () => {
  test('finds the work whose jobs were lost', async () => {
    vi.spyOn(BossWakeups.prototype, 'send').mockImplementation(() => {});
    const store = await newPostgres();
    const schedules = { s: { cron: '* * * * * *', task: { workflow: 'plain' } } };
    void (await openTestHarness({ store, workflows, schedules })).harness.work();
    const { harness } = await openTestHarness({ store, workflows });
    await completes(harness, await harness.submit({ workflow: 'nap', input: 1 }));
    await expect.poll(async () => (await harness.runs.list({ status: 'completed' })).length).toBeGreaterThan(1);
  });

  test('works as a user who may make no schema, and says how to mend that', async () => {
    const username = `user_${randomBytes(6).toString('hex')}`;
    onTestFinished(() => query(process.env.LONGREIN_TEST_POSTGRES, `DROP ROLE ${username}`));
    const admin = await newPostgres();
    await query(admin, `CREATE ROLE ${username} LOGIN PASSWORD 'test'; GRANT CREATE ON SCHEMA public TO ${username}`);
    const store = Object.assign(new URL(admin), { username, password: 'test' }).href;
    const worker = await openTestHarness({ store, workflows });
    void worker.harness.work();
    const { harness } = await openTestHarness({ store, workflows });
    await completes(harness, await harness.submit({ workflow: 'nap', input: 1 }));
    const warning = { code: 'wakeups_unavailable', message: expect.stringContaining('GRANT CREATE ON DATABASE') };
    await expect.poll(() => worker.logged).toMatchObject([warning]);
  });
});

describeWithPostgres('a program that is no worker', () => {
  test.each([
    ['execute', false],
    ['submit', true],
  ])('ends by itself after %s (pg-boss is loaded: %s)', async (verb, isLoaded) => {
    const program = `
      import { registerHooks } from 'node:module';
      import { createHarness } from ${JSON.stringify(join(ROOT, 'src/index.ts'))};
      registerHooks({ resolve: (name, context, next) => (name === 'pg-boss' && console.log(name), next(name, context)) });
      const workflows = [{ name: 'nap', run: (flow) => flow.sleep('nap', 500) }];
      const harness = await createHarness({ store: '${await newPostgres()}', key: '${TEST_KEY}', workflows });
      await harness.${verb}({ workflow: 'nap', input: 1 });`;
    const output = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program]);
    expect(output).toEqual({ stdout: isLoaded ? 'pg-boss\n' : '', stderr: '' });
  });
});

onEachStore('a worker', (newStore) => {
  test('takes no more once its signal aborts, and can work again', async () => {
    const { harness } = await openTestHarness({ store: await newStore(), workflows });
    const stop = new AbortController();
    const working = harness.work({ signal: stop.signal });
    await completes(harness, await harness.submit({ workflow: 'plain', input: 1 }));
    stop.abort();
    await working;
    const run = await harness.submit({ workflow: 'plain', input: 2 });
    await sleep(1200);
    expect((await harness.runs.get(run.id)).status).toBe('queued');
    void harness.work();
    await completes(harness, run);
  });

  test('loses no task when its process has driven a session between the claim of the queue and its reply', async () => {
    const { harness, logged } = await openTestHarness({ store: await newStore(), workflows });
    const first = await harness.submit({ workflow: 'plain', input: 1, session: 's' });
    const { claimQueued } = SqlStore.prototype;
    let third;
    vi.spyOn(SqlStore.prototype, 'claimQueued').mockImplementationOnce(async function (...args) {
      const rows = await claimQueued.apply(this, args);
      await harness.execute({ workflow: 'plain', input: 2, session: 's' });
      setImmediate(() => (third = harness.execute({ workflow: 'plain', input: 3, session: 's' })));
      return rows;
    });
    await harness.work({ until: 'idle' });
    await expect.poll(() => third).toMatchObject({ status: 'completed' });
    await completes(harness, first);
    expect([(await harness.runs.list()).length, logged]).toEqual([3, []]);
  });
});
