import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineWorkflow } from 'longrein';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { ModelError } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { byStep, calling, openAgent, OPERATOR, resultsSeen, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore, tempFolder } from '../support/stores.ts';

const CARD = '4111 1111 1111 1111';
const script = byStep(calling(['lookup', { id: '7' }]), calling(['refund', { id: '7' }]), 'Refunded.');

async function open(store, { refund: more = {}, play = script, ...config } = {}) {
  const lookup = testTool('lookup', 'read', (_, call) => (call.state.set('seen', 7), `Paid with ${CARD}.`));
  const refund = testTool('refund', 'write', () => 'ok', more);
  return { ...(await openAgent(play, { store, tools: [lookup, refund], ...config })), lookup, refund };
}

onEachStore('replay and fork', (newStore) => {
  test('a replay finds no difference, and calls no model and no tool', async () => {
    const { harness, model, lookup, refund } = await open(await newStore());
    await harness.execute({ session: 's', input: 'Refund 7.' });
    const run = await harness.execute({ session: 's', input: `Again, to ${CARD}.` });
    expect(await harness.replay(run.id)).toEqual({ runId: run.id, same: true, steps: 3, unchecked: [] });
    expect([model.requests.length, lookup.execute.mock.calls.length, refund.execute.mock.calls.length]).toEqual([
      6, 2, 1,
    ]);
    expect(await harness.runs.list()).toHaveLength(2);
    const state = await harness.stateAt(run.id, 2);
    expect(state).toMatchObject({ steps: 3, instructions: 'Help.', variables: { seen: 7 } });
    expect(JSON.stringify(state)).not.toContain(CARD);
  });

  test('a fork reuses results, takes a changed one, and leaves the original alone', async () => {
    const { harness, model, refund } = await open(await newStore());
    const run = await harness.execute({ session: 's', input: 'Refund 7.' });
    const before = await harness.sessions.messages('s');
    const fork = await harness.fork(run.id, { at: 2, instructions: 'Be brief.', results: { call_1: 'Unpaid.' } });
    expect(fork).toMatchObject({ status: 'completed', text: 'Refunded.', steps: 2 });
    expect(model.requests.at(-1).instructions).toMatch(/^Be brief\./);
    const said = model.requests.at(-1).messages.filter(({ note }) => !note);
    expect(said.map(({ role }) => role)).toEqual(before.slice(0, -1).map(({ role }) => role));
    expect(resultsSeen(model)).toEqual(['Unpaid.', 'ok']);
    expect(refund.execute).toHaveBeenCalledOnce();
    expect(await harness.sessions.messages('s')).toEqual(before);
    expect((await harness.audit.verify()).ok).toBe(true);
  });

  test("feedback is the user's own, and goes with them", async () => {
    const { harness } = await open(await newStore());
    const [ann, bob] = [harness.as({ id: 'ann' }), harness.as({ id: 'bob' })];
    const run = await ann.execute({ input: 'Refund 7.' });
    await ann.feedback.give(run.id, { score: 1 });
    await ann.feedback.give(run.id, { score: 0, comment: `Wrong card ${CARD}` });
    expect(await harness.feedback.list(run.id)).toMatchObject([
      { score: 0, from: 'user', comment: 'Wrong card ***1111' },
    ]);
    await expect(bob.feedback.give(run.id, { score: 1 })).rejects.toMatchObject({ code: 'run_not_found' });
    await expect(ann.feedback.give(run.id, { score: 5 })).rejects.toThrow('from 0 to 1');
    await expect(ann.fork(run.id)).rejects.toMatchObject({ code: 'forbidden' });
    await harness.erase({ id: 'ann' });
    await expect(harness.feedback.list(run.id)).rejects.toMatchObject({ code: 'run_not_found' });
  });
});

const refusing = { onToolCall: ({ tool }) => (tool === 'refund' ? { refuse: 'No.' } : undefined) };

test.each([
  ['prompt', { agent: { instructions: 'Help more.' } }, { step: 1, kind: 'instructions' }],
  ['schema', { refund: { inputSchema: z.object({ id: z.number() }) } }, { step: 1, kind: 'definitions' }],
  ['approval rule', { refund: { approval: true } }, { step: 2, kind: 'wait', callId: 'call_2' }],
  ['hook', { hooks: [refusing] }, { step: 2, kind: 'call', callId: 'call_2' }],
])('a changed %s is reported at its step', async (_, change, difference) => {
  const store = await newSqlite();
  const run = await (await open(store)).harness.execute({ input: 'Refund 7.' });
  const { harness, refund } = await open(store, change);
  expect(await harness.replay(run.id)).toMatchObject({ same: false, difference });
  expect(refund.execute).not.toHaveBeenCalled();
  expect(await harness.waits.list()).toEqual([]);
});

test.each(['approve', 'deny'])('a decision to %s is replayed, and a lost approval is reported', async (action) => {
  const store = await newSqlite();
  const { harness } = await open(store, { refund: { approval: true } });
  const run = await harness.execute({ input: 'Refund 7.' });
  expect(await harness.replay(run.id)).toMatchObject({ same: true, steps: 2 });
  await harness.decide(run.waits[0].id, { action, ...OPERATOR });
  expect(await harness.replay(run.id)).toMatchObject({ same: true, steps: 3 });
  const { difference } = await (await open(store)).harness.replay(run.id);
  expect(difference).toMatchObject({ step: 2, message: 'refund now runs without approval.' });
});

test('a stopped run, and the same run once resumed, replay alike', async () => {
  const { harness } = await open(':memory:');
  const run = await harness.execute({ input: 'Refund 7.', limits: { steps: 1 } });
  expect(await harness.replay(run.id)).toMatchObject({ same: true, steps: 1 });
  await harness.resume(run.id, { limits: { steps: 5 } });
  expect(await harness.replay(run.id)).toMatchObject({ same: true, steps: 3 });
});

test('a replay tries a changed prompt file without publishing it', async () => {
  const [store, prompts] = [await newSqlite(), tempFolder()];
  writeFileSync(join(prompts, 'support.md'), 'Old.');
  const config = { prompts, agent: { prompt: 'support' } };
  const { harness } = await open(store, config);
  const run = await harness.execute({ input: 'Refund 7.' });
  expect((await harness.replay(run.id)).same).toBe(true);
  writeFileSync(join(prompts, 'support.md'), 'New.');
  expect((await harness.replay(run.id)).difference).toMatchObject({ kind: 'instructions', replayed: 'New.\n\nHelp.' });
  expect((await (await open(store)).harness.prompts.get('support')).versions).toHaveLength(1);
});

test("a workflow's steps are replayed and not run", async () => {
  let paid = 0;
  const pay = (key) =>
    defineWorkflow({ name: 'pay', run: async (flow) => ({ paid: await flow.step(key, () => ++paid) }) });
  const store = await newSqlite();
  const { harness } = await open(store, { workflows: [pay('pay')] });
  const run = await harness.execute({ workflow: 'pay', input: {} });
  expect([run.output, (await harness.replay(run.id)).same]).toEqual([{ paid: 1 }, true]);
  const changed = await open(store, { workflows: [pay('charge')] });
  expect((await changed.harness.replay(run.id)).difference).toMatchObject({ kind: 'call' });
  expect(paid).toBe(1);
});

test("a workflow's fork keeps earlier steps, follows a changed result, and repeats no write", async () => {
  const [did, question] = [[], 'May it be paid?'];
  const step = (key, value) => () => (did.push(key), value);
  const pay = defineWorkflow({
    name: 'pay',
    async run(flow) {
      const { approved } = await flow.ask('check', question);
      const due = await flow.step('due', step('due', 40), { effect: 'read' });
      const receipt = await flow.step(due > 100 ? 'escalate' : 'charge', step('write', 'R-1'));
      await flow.sleep('settle', 5);
      return { approved, due, receipt, note: await flow.agent('note', 'main', `Paid ${due}.`) };
    },
  });
  const play = ({ instructions, messages }) => `${instructions} ${messages[0].content}`;
  const { harness } = await open(':memory:', { workflows: [pay], play });
  void harness.work();
  const { id, waits } = await harness.execute({ workflow: 'pay', input: {} });
  await harness.decide(waits[0].id, { action: 'approve', ...OPERATOR });
  await expect.poll(async () => (await harness.runs.get(id)).status, { timeout: 20_000 }).toBe('completed');
  const forked = async (options) => {
    const { id: forkId } = await harness.fork(id, options);
    await expect.poll(async () => (await harness.runs.get(forkId)).status, { timeout: 20_000 }).toBe('completed');
    expect(await harness.audit.verify()).toMatchObject({ ok: true });
    return [(await harness.runs.get(forkId)).output, did.splice(0)];
  };
  did.length = 0;

  const same = { approved: true, due: 40, receipt: 'R-1', note: 'Help. Paid 40.' };
  expect(await forked({ at: 2, writes: true })).toEqual([same, ['due']]);
  expect(await forked({ at: 'note', instructions: 'Be brief.' })).toEqual([
    { ...same, note: 'Be brief. Paid 40.' },
    [],
  ]);
  const other = { approved: true, due: 400, note: 'Help. Paid 400.' };
  expect(await forked({ results: { due: 400 } })).toEqual([
    { ...other, receipt: expect.stringContaining('Simulated') },
    [],
  ]);
  expect(await forked({ results: { due: 400 }, at: 5, writes: true })).toEqual([
    { ...other, receipt: 'R-1' },
    ['write'],
  ]);
  expect(await harness.fork(id)).toMatchObject({ status: 'waiting', waits: [{ message: question }] });
  await expect(harness.fork(id, { at: 7 })).rejects.toThrow('from 1 to 6');
  await expect(harness.fork(id, { results: { dew: 1 } })).rejects.toThrow('no step "dew"');
});

test.each([
  ['kept', { at: 'stock' }],
  ['replayed', { at: 1 }],
  ['given', { results: { charge: 'C-2' } }],
])("a fork that writes and fails undoes its own step, and not the original's that it has %s", async (_, options) => {
  const did = [];
  let inStock = true;
  const undo = (name) => ({ compensate: () => void did.push(`undo ${name}`) });
  const order = defineWorkflow({
    name: 'order',
    async run(flow) {
      await flow.tool('charge', 'refund', { id: '7' }, undo('charge'));
      if (await flow.step('stock', () => inStock, { effect: 'read' })) return 'shipped';
      await flow.step('reorder', () => void did.push('reorder'), undo('reorder'));
      throw new Error('Out of stock.');
    },
  });
  const { harness, refund } = await open(':memory:', { workflows: [order] });
  const run = await harness.execute({ workflow: 'order', input: {} });
  inStock = false;
  const fork = await harness.fork(run.id, { ...options, writes: true });
  expect([run.output, fork.status, did]).toEqual(['shipped', 'failed', ['reorder', 'undo reorder']]);
  expect(refund.execute).toHaveBeenCalledOnce();
});

test('a new write in a fork runs only when that is asked for, even if a person approves it', async () => {
  const store = await newSqlite();
  const run = await (await open(store)).harness.execute({ input: 'Refund 7.' });
  const other = scriptedModel(byStep('', calling(['refund', { id: '8' }]), 'Other.'));
  const { harness, refund } = await open(store, {
    models: { scripted: scriptedModel(script), other },
    refund: { approval: true },
  });
  const approve = ({ waits }) => harness.decide(waits[0].id, { action: 'approve', ...OPERATOR });
  const fork = await approve(await harness.fork(run.id, { at: 2, model: 'other' }));
  expect([fork.text, resultsSeen(other)[1]]).toEqual(['Other.', expect.stringContaining('Simulated')]);
  await approve(await harness.execute({ session: fork.session, input: 'More.' }));
  expect(refund.execute).not.toHaveBeenCalled();
  await approve(await harness.fork(run.id, { at: 2, model: 'other', writes: true }));
  expect(refund.execute).toHaveBeenCalledOnce();
  await expect(harness.fork(run.id, { at: 9 })).rejects.toThrow('from 1 to 3');
});

test('stages, a sub-agent and a hand-over replay alike, and a forked child does not write', async () => {
  const refund = testTool('refund', 'write');
  const ask = (task) => calling(['ask_clerk', { task }]);
  const move = calling(['move_to_stage', { stage: 'pay', reason: 'Known.' }]);
  const models = {
    lead: scriptedModel(byStep(move, ask('Refund.'), calling(['hand_over_to_closer', { reason: 'Paid.' }]))),
    other: scriptedModel(byStep('', ask('Refund twice.'), 'Forked.')),
    clerk: scriptedModel(byStep(calling('refund'), 'Paid.')),
    closer: scriptedModel(() => 'Bye.'),
  };
  const agents = {
    lead: {
      model: 'lead',
      instructions: 'Lead.',
      memory: true,
      stages: { check: { next: ['pay'] }, pay: {} },
      agents: ['clerk', { name: 'closer', handOver: true }],
    },
    clerk: { model: 'clerk', instructions: 'Pay.', tools: ['refund'] },
    closer: { model: 'closer', instructions: 'Close.' },
  };
  const { harness } = await openAgent([], { models, agents, tools: [refund] });
  const run = await harness.execute({ agent: 'lead', input: 'Refund 7.' });
  expect(run.text).toBe('Bye.');
  for (const { id, steps } of await harness.runs.list())
    expect(await harness.replay(id)).toEqual({ runId: id, same: true, steps, unchecked: [] });
  expect(await harness.fork(run.id, { at: 2, model: 'other' })).toMatchObject({ text: 'Forked.', stage: 'pay' });
  expect(resultsSeen(models.clerk)).toEqual([expect.stringContaining('Simulated')]);
  expect(refund.execute).toHaveBeenCalledOnce();
});

test('a run is forked at the step where its model failed', async () => {
  const play = byStep(calling('lookup'), new ModelError('no_quota', 'No quota.', 'Pay.'));
  const models = { scripted: scriptedModel(play), other: scriptedModel(script) };
  const { harness, lookup } = await open(':memory:', { models });
  const run = await harness.execute({ input: 'Refund 7.' });
  expect(await harness.fork(run.id, { at: 2, model: 'other' })).toMatchObject({ text: 'Refunded.', steps: 2 });
  expect([run.status, lookup.execute.mock.calls.length]).toEqual(['failed', 1]);
});
