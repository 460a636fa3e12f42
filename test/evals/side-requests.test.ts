import { expect, test } from 'vitest';
import * as z from 'zod';
import { ModelError } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { byStep, calling, openAgent, OPERATOR, testTool } from '../support/harness.ts';
import { newSqlite } from '../support/stores.ts';

const script = byStep(calling(['refund', { id: '7' }]), 'Refunded.');

async function open(store, { play = script, side = () => '{"allowed":true}', ...config }) {
  const models = { scripted: scriptedModel(play), side: scriptedModel(side) };
  const tools = [testTool('refund', 'write')];
  const { harness } = await openAgent([], { store, tools, models, tiers: { cheap: 'side' }, ...config });
  return { harness, ...models };
}

/** Records the tasks under one config, and gives a function that replays the last under another. */
async function record(config, ...tasks) {
  const store = await newSqlite();
  const { harness } = await open(store, config);
  let run;
  for (const task of tasks) run = await harness.execute({ session: 's', ...task });
  async function replay(changes = {}) {
    const now = await open(store, { ...config, ...changes });
    const replayed = await now.harness.replay(run.id);
    expect([...now.scripted.requests, ...now.side.requests]).toEqual([]);
    return replayed;
  }
  return { harness, run, replay };
}

const SAME = { same: true, unchecked: [] };
const TASK = { input: 'Refund 7.' };
const judged = (stage, judge = 'It is polite.', more = {}) => ({
  agent: { guardrails: { [stage]: [{ judge, ...more }] } },
});
const objects = () => '{"allowed":false,"reason":"It says Refunded."}';

test.each([
  ['input', 1],
  ['calls', 1],
  ['output', 2],
])("a judge's verdict on the %s is replayed, and a changed, new or missing judge is reported", async (stage, step) => {
  const { replay } = await record(judged(stage), TASK);
  expect(await replay()).toMatchObject(SAME);
  expect(await replay(judged(stage, 'It is short.'))).toMatchObject({
    same: false,
    difference: { kind: 'request', step },
  });
  expect((await replay({ agent: {} })).difference.message).toContain('no longer asked');
  const unjudged = await record({}, TASK);
  expect((await unjudged.replay(judged(stage))).difference).toMatchObject({ kind: 'request', step });
});

test.each(['input', 'calls'])("a judge's objection to the %s is replayed", async (stage) => {
  const { replay } = await record({ ...judged(stage), side: objects }, TASK);
  expect(await replay()).toMatchObject(SAME);
});

test('an answer that a reviewer edited is judged as it was held, and its user never reads the verdict', async () => {
  const user = { id: 'ann' };
  const { harness, run, replay } = await record(
    { ...judged('output', 'No.', { action: 'ask' }), side: objects },
    { ...TASK, user },
  );
  expect(JSON.stringify(await harness.as(user).runs.events(run.id))).not.toContain('Refunded');
  await harness.decide(run.waits[0].id, { action: 'approve', args: { output: 'Done.' }, ...OPERATOR });
  expect(await replay()).toMatchObject({ ...SAME, steps: 2 });
});

test('what the journal does not hold is never called the same', async () => {
  const blocked = await record({ ...judged('output'), side: objects }, TASK);
  expect(await blocked.replay()).toMatchObject({
    same: false,
    unchecked: [expect.stringContaining('step 2 was refused')],
  });
  const down = await record({ ...judged('calls'), side: () => new ModelError('no_quota', 'No quota.', 'Pay.') }, TASK);
  expect(await down.replay()).toMatchObject({ same: false, unchecked: [expect.stringContaining('"judge" failed')] });
});

test('a changed prompt is reported for a run whose model failed', async () => {
  const { replay } = await record({ play: () => new ModelError('no_quota', 'No quota.', 'Pay.') }, TASK);
  expect(await replay()).toMatchObject(SAME);
  expect((await replay({ agent: { instructions: 'New.' } })).difference).toMatchObject({
    kind: 'instructions',
    step: 1,
  });
});

test("today's code compacts again, with the recorded summary", async () => {
  const config = { play: () => 'Noted.', side: () => 'They spoke of parcels.', context: { window: 4000 } };
  const turns = Array.from({ length: 8 }, (_, turn) => ({
    input: `Turn ${turn}. ${'The parcel is late. '.repeat(75)}`,
  }));
  const { harness, run, replay } = await record(config, ...turns);
  expect((await harness.runs.events(run.id)).map(({ type }) => type)).toContain('context.compacted');
  expect(await replay()).toMatchObject(SAME);
  expect((await replay({ context: { window: 40_000 } })).difference).toMatchObject({ kind: 'messages', step: 1 });
  const focused = await replay({ context: { window: 4000, strategy: { focus: 'Keep dates.' } } });
  expect(focused.difference.message).toContain('something else for "summary"');

  const early = await record(config, ...turns.slice(0, 6));
  expect((await early.replay({ context: { window: 2500 } })).difference.message).toContain('now asked for "summary"');
  const own = await record({ ...config, context: { window: 4000, strategy: () => 'Parcels.' } }, ...turns);
  expect(await own.replay()).toMatchObject({ same: false, unchecked: [expect.stringContaining('no model wrote')] });
});

test("an attachment's extraction is replayed, and its changed rule is reported", async () => {
  const invoice = (rule) => ({ attachments: { invoice: { schema: z.object({ card: z.string() }), rule } } });
  const attachments = [{ data: Buffer.from('Card 4111 1111 1111 1111.'), mediaType: 'text/plain', schema: 'invoice' }];
  const config = { ...invoice(), side: () => '{"card":"4111 1111 1111 1111"}' };
  const { replay } = await record(config, { ...TASK, attachments });
  expect(await replay()).toMatchObject({ ...SAME, steps: 2 });
  expect((await replay(invoice(() => false))).difference).toMatchObject({ kind: 'ending' });
});

test('a change in what `beforeModelInvoke` does is reported', async () => {
  const adding = (text) => ({
    hooks: { beforeModelInvoke: ({ instructions }) => ({ instructions: instructions + text }) },
  });
  const { replay } = await record(adding(' Be kind.'), TASK);
  expect(await replay()).toMatchObject(SAME);
  for (const text of [' Be curt.', ''])
    expect((await replay(adding(text))).difference).toMatchObject({ kind: 'request', step: 1 });
});
