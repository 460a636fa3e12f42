// An approved call passes a waiting run that cannot end. That run loses nothing, and goes on afterwards.
import { defineWorkflow } from 'longrein';
import { testClock } from 'longrein/testing';
import { expect, test, vi } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { calling, openAgent, OPERATOR, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore } from '../support/stores.ts';

const user = { id: 'ann' };
const YES = { action: 'approve', ...OPERATOR } as const;

function obey({ messages }) {
  const { role, content, note } = messages.at(-1);
  return role === 'user' && !note && content.startsWith('[') ? calling(...JSON.parse(content)) : `Re: ${content}`;
}

/** A session with an open approval. The workflow `case` writes, waits as its input says, and writes again. */
async function desk({ execute = (): unknown => 'paid', clock = systemClock, ...config } = {}) {
  const pay = testTool('pay', 'write', execute, { approval: true });
  const done: string[] = [];
  const workflow = defineWorkflow({
    name: 'case',
    async run(flow, { until }) {
      const compensate = () => done.push('undo');
      await flow.step('open', () => done.push('open'), { compensate });
      await flow.agent('advice', 'main', 'Advise.');
      if (until === 'ask') await flow.ask('wait', 'Close it?');
      if (until === 'signal') await flow.receive('wait', 'go');
      if (until === 'timer') await flow.sleep('wait', '1h');
      await flow.step('close', () => done.push('close'));
    },
  });
  const full = { tools: [pay], workflows: [workflow], clock, ...config };
  const { harness, model } = await openAgent(obey, full);
  const say = (input, more = {}) => harness.execute({ user, session: 's', agent: 'main', input, ...more });
  const [approval] = (await say('["pay"]')).waits;
  const start = (until) => harness.execute({ user, session: 's', workflow: 'case', input: { until } });
  return { harness, model, say, start, approval, done, pay, reopen: () => openAgent(obey, full) };
}

onEachStore('an approved call', (newStore) => {
  test('passes a waiting workflow, which goes on after a restart', async () => {
    const { harness, start, approval, done, pay, reopen } = await desk({ store: await newStore() });
    const { id, waits } = await start('ask');
    const told = await harness.decide(approval.id, YES);
    expect(told).toMatchObject({ status: 'completed', text: expect.stringContaining('has finished') });
    expect(pay.execute).toHaveBeenCalledOnce();
    await harness.close();

    const { harness: next } = await reopen();
    expect(await next.decide(waits[0].id, YES)).toMatchObject({ id, status: 'completed' });
    expect(done).toEqual(['open', 'close']);
    const types = (await next.runs.events(id)).map(({ type }) => type);
    expect(types.filter((type) => /^(step.proposed|model.answered)/.test(type))).toHaveLength(4);
    expect(await next.usage({ by: [] })).toMatchObject([{ runs: 4 }]);
  });
});

const NEWS = {
  ask: ({ harness, waits }) => harness.decide(waits[0].id, YES),
  signal: ({ harness, id }) => harness.signal(id, 'go'),
  cancel: ({ harness, id }) => harness.cancel(id),
};

test.each(Object.keys(NEWS))(
  'what comes for the workflow while that call runs takes effect after it: %s',
  async (how) => {
    const bank = Promise.withResolvers<string>();
    const { harness, start, approval, done, pay } = await desk({ execute: () => bank.promise });
    const { id, waits } = await start(how === 'cancel' ? 'ask' : how);
    const paying = harness.decide(approval.id, YES);
    await vi.waitFor(() => expect(pay.execute).toHaveBeenCalled(), 10_000);
    const sent = NEWS[how]({ harness, id, waits });
    await vi.waitFor(async () => expect((await harness.runs.get(id)).status).toBe('queued'), 10_000);
    bank.resolve('paid');
    expect((await paying).status).toBe('completed');
    expect(await sent).toMatchObject({ id, status: how === 'cancel' ? 'cancelled' : 'completed' });
    expect(done).toEqual(['open', how === 'cancel' ? 'undo' : 'close']);
  },
);

test('a workflow that was passed replays, and so does the run that passed it', async () => {
  const { harness, start, approval } = await desk();
  const { id, waits } = await start('ask');
  const told = await harness.decide(approval.id, YES);
  await harness.decide(waits[0].id, YES);
  for (const runId of [id, told.id]) expect((await harness.replay(runId)).difference).toBeUndefined();
});

test('deleting the session undoes a workflow that is set aside', async () => {
  const guardrails = { output: [{ forbid: ['finished'], action: 'ask' }] };
  const { harness, start, approval, done } = await desk({ agent: { guardrails } });
  await start('ask');
  await harness.decide(approval.id, YES);
  await harness.sessions.delete('s', { user });
  expect([done, await harness.waits.list()]).toEqual([['open', 'undo'], []]);
});

test("a workflow's timer is kept while the run that passed it waits for a review", async () => {
  const clock = testClock();
  const guardrails = { output: [{ forbid: ['finished'], action: 'ask' }] };
  const { harness, start, approval, done } = await desk({ clock, agent: { guardrails } });
  await start('timer');
  expect((await harness.decide(approval.id, YES)).waits).toMatchObject([{ kind: 'review' }]);
  await clock.advance('1h');
  expect(done).toEqual(['open', 'close']);
});

test('an approved call passes the review that an agent asks for as it takes over, and no model reads that message', async () => {
  const main = {
    model: 'scripted',
    instructions: 'Help.',
    tools: ['pay'],
    agents: [{ name: 'legal', handOver: true }],
  };
  const guardrails = { input: [{ forbid: ['lawyer'], action: 'ask' }] };
  const legal = { model: 'scripted', instructions: 'Advise.', guardrails };
  const { harness, model, say, approval, pay } = await desk({ agents: { main, legal } });
  const { id, waits } = await say(JSON.stringify([['hand_over_to_legal', { reason: 'My lawyer.' }]]));
  const asked = model.requests.length;
  await harness.decide(approval.id, YES);
  expect(pay.execute).toHaveBeenCalledOnce();
  expect(model.requests).toHaveLength(asked);
  expect(await harness.decide(waits[0].id, YES)).toMatchObject({ id, text: expect.stringContaining('has finished') });
});

test('an approved call passes the review of a run that kept ending its worker', async () => {
  const store = await newSqlite();
  const { harness, say, approval, pay } = await desk({ store });
  await say('Hello?');
  await harness.close();
  const { harness: next } = await openAgent(obey, { store, tools: [pay] });
  const { id } = await next.submit({ user, session: 's', input: 'Thanks!' });
  const database = await openDatabase(store, systemClock);
  await database.query(
    sql`UPDATE longrein_sessions SET holder = 'dead', due_at = 1, priority = NULL, turn = NULL, takeovers = 4`,
  );
  await database.close();
  await next.work({ until: 'idle' });
  await next.decide(approval.id, YES);
  expect(pay.execute).toHaveBeenCalledOnce();
  expect(await next.runs.get(id)).toMatchObject({ status: 'waiting', waits: [{ kind: 'review' }] });
});
