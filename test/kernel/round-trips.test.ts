import { expect, test, vi } from 'vitest';
import { SqlStore } from '../../src/kernel/stores/sql-store.ts';
import { SqliteDatabase } from '../../src/kernel/stores/sqlite/database.ts';
import { Scanner } from '../../src/plugins/masking/detection/scanner.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { TestClock } from '../support/clock.ts';
import { byStep, calling, openAgent, openTestHarness, testTool } from '../support/harness.ts';
import { inLockstep } from '../support/lockstep.ts';
import { newSqlite, onEachStore } from '../support/stores.ts';

const user = { id: 'ann', tenant: 'shop' };
const guardrails = { input: [{ maxLength: 400 }], calls: [{ forbid: ['drop'] }], output: [{ forbid: ['guarantee'] }] };
const budgetsOf = (cost) => [
  { per: 'tenant', cost: 100 * cost, every: 'month' },
  { per: 'user', cost, every: 'day' },
];

async function open(script, { tools = [], agent = {}, clock = undefined, ...config }) {
  const model = scriptedModel(script);
  const models = { main: { model, price: { input: 1, output: 10 }, contextWindow: 400_000 } };
  const agents = { main: { model: 'main', instructions: 'Help.', tools: ['*'], memory: true, guardrails, ...agent } };
  return { model, ...(await openTestHarness({ models, tools, agents, budgets: budgetsOf(100), ...config }, clock)) };
}

test.for([
  ['that pay for the whole window', 100],
  ['that do not', 2],
])('with memory, guardrails and two budgets %s, two round trips stand before each request', async ([, cost]) => {
  const steps: [string, number][] = [];
  let database = { rounds: 0 };
  const note = (what: string) => void steps.push([what, database.rounds]);
  const answer = byStep(calling('look'), calling('refund'), 'Done.');
  const tools = ['look', 'refund'].map((name, at) => testTool(name, at ? 'write' : 'read', () => (note(name), 'ok')));
  // This clock stands still, so that no periodic look at the store comes between.
  const config = { tools, budgets: budgetsOf(cost), clock: new TestClock() };
  const { harness, model } = await open((request) => (note('model'), answer(request)), config);
  await harness.execute({ user, input: 'My parcel is blue.' });
  await expect.poll(() => harness.memory.list({ user })).toHaveLength(1);

  steps.length = 0;
  const counted = (database = inLockstep(SqliteDatabase.prototype, ['query', 'transaction', 'append', 'post']));
  const run = await harness.execute({ user, input: 'Where is the parcel?' }).finally(counted.stop);

  expect(run.status).toBe('completed');
  expect(model.requests.at(-1).messages[0].content).toContain('My parcel is blue.');
  expect(steps).toEqual([
    ['model', 2],
    ['look', 3],
    ['model', 4],
    ['refund', 5],
    ['model', 6],
  ]);
});

test('no model sees a memory whose reading could not be put on record', async () => {
  const { harness, model } = await openAgent(() => 'Done.', { agent: { memory: true } });
  await harness.memory.add({ user, field: 'dog', text: 'Rex' });
  const append = vi.spyOn(SqlStore.prototype, 'append').mockRejectedValue(new Error('The disk is full.'));
  await expect(harness.execute({ user, input: 'Hello' }).finally(() => append.mockRestore())).rejects.toThrow('full');
  expect(model.requests).toEqual([]);
});

onEachStore("writes in the journal's commits", (newStore) => {
  test('what another node forgets during a call is not in the next request, and only requests that are sent cost', async () => {
    const store = await newStore();
    const { harness: other } = await openAgent([], { store });
    const tools = [testTool('look', 'read', () => other.memory.forget({ user, field: 'dog' }).then(() => 'ok'))];
    // Each request reserves $0.90, so one that was not given back would stop the run.
    const config = { store, tools, budgets: budgetsOf(1), agent: { settings: { maxOutputTokens: 90_000 } } };
    const { harness, model } = await open(byStep(calling('look'), 'Done.'), config);
    await harness.memory.add({ user, field: 'dog', text: 'Rex' });

    const run = await harness.execute({ user, input: 'Hello' });
    expect(run.status).toBe('completed');
    expect(model.requests.map((request) => JSON.stringify(request.messages).includes('Rex'))).toEqual([true, false]);
    const records = await Array.fromAsync(harness.audit.records());
    expect(records.filter(({ action, runId }) => action === 'memory.read' && runId === run.id)).toMatchObject([
      { who: user, verdict: 'allowed', tiers: ['profile'] },
    ]);
  });

  test('runs of many steps on two nodes spend no more than the budget, and all that they spend is counted', async () => {
    const agent = { memory: false, settings: { maxOutputTokens: 20_000 } };
    const config = { store: await newStore(), agent, budgets: [{ per: 'tenant', cost: 5, every: 'day' }] };
    let calls = 0;
    const script = () => ({
      ...calling(['look', { id: `${calls++}` }]),
      usage: { inputTokens: 0, outputTokens: 10_000 },
    });
    const tools = [testTool('look', 'read', ({ id }) => id)];
    const nodes = [await open(script, { ...config, tools }), await open(script, { ...config, tools })];
    const runs = await Promise.all(
      Array.from({ length: 12 }, (_, at) =>
        nodes[at % 2].harness.execute({ user: { ...user, id: `u${at}` }, input: 'Go' }),
      ),
    );
    expect(new Set(runs.map(({ error }) => error.code))).toEqual(new Set(['budget_exceeded']));
    // A call costs $0.10 and reserves a little over $0.20, so the last starts at $4.70.
    expect(calls).toBe(48);
  });
});

const CARD = '4111 1111 1111 1111';
const long = (word: string): string => `${word} `.repeat(3000);

async function twoWorkers(config = {}) {
  const store = await newSqlite();
  return Promise.all([0, 1].map(() => openAgent(() => 'Noted.', { store, ...config })));
}

test('a worker reads and scans only what another has added to a session', async () => {
  const workers = await twoWorkers();
  const turn = (at: number, input: string) => workers[at % 2].harness.execute({ user, session: 's', input });
  for (let at = 0; at < 6; at++) await turn(at, at === 5 ? `Pay with ${CARD}` : long(`turn${at}`));
  const [reads, scans] = [vi.spyOn(SqlStore.prototype, 'readRecords'), vi.spyOn(Scanner.prototype, 'swap')];
  await turn(6, 'And now?');
  const [read, scanned] = [reads.mock.calls.map(([, afterSeq]) => afterSeq), scans.mock.calls.map(([text]) => text)];
  vi.restoreAllMocks();

  // Each of these turns is one record.
  expect(read).toEqual([5]);
  expect(scanned.filter((text) => text.startsWith('turn'))).toEqual([]);
  const { messages } = workers[0].model.requests.at(-1);
  expect(messages.slice(0, -2)).toEqual(workers[1].model.requests.at(-1).messages);
  expect(JSON.stringify(messages)).not.toContain(CARD);
});

test('a worker that never saw a session scans its history only under other rules', async () => {
  const store = await newSqlite();
  async function turn(input: string, pii?: object) {
    const { harness, model } = await openAgent(() => 'Noted.', { store, pii });
    const scans = vi.spyOn(Scanner.prototype, 'swap');
    await harness.execute({ user, session: 's', input });
    const isScanned = scans.mock.calls.some(([text]) => text.startsWith('first'));
    scans.mockRestore();
    return { isScanned, showsEmail: JSON.stringify(model.requests).includes('ann@example.com') };
  }
  await turn(`${long('first'.padEnd(12, '.'))} ann@example.com`);
  expect(await turn('Again')).toEqual({ isScanned: false, showsEmail: true });
  expect(await turn('Again', { email: true })).toEqual({ isScanned: true, showsEmail: false });
});

test.for(['deleted', 'erased'])('a worker keeps nothing of a session that another has %s', async (how) => {
  const [first, second] = await twoWorkers();
  await first.harness.execute({ user, session: 's', input: 'A secret' });
  await (how === 'erased' ? second.harness.erase(user) : second.harness.sessions.delete('s', { user }));
  await second.harness.execute({ user, session: 's', input: 'Hello' });
  await first.harness.execute({ user, session: 's', input: 'Again' });
  expect(first.model.requests.at(-1).messages.map(({ content }) => content)).toEqual(['Hello', 'Noted.', 'Again']);
});

test('a page of waits reads each of their sessions once', async () => {
  const tools = [testTool('refund', 'write', () => 'ok', { approval: true })];
  const { harness } = await openAgent(byStep(calling('refund'), 'Asked.'), { tools });
  for (let at = 0; at < 20; at++) await harness.execute({ user: { id: `u${at}` }, input: 'Refund it.' });
  const reads = vi.spyOn(SqlStore.prototype, 'readSession');
  expect(await harness.waits.list()).toHaveLength(20);
  expect(reads).toHaveBeenCalledTimes(20);
});
