import { expect, test, vi } from 'vitest';
import { ModelError } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { calling, openTestHarness, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { filler, openWindowed, requestTokens, textOf } from './windowed.ts';

const UNLIMITED = { steps: Infinity, toolCalls: Infinity, toolCallsPerMinute: Infinity };

async function talk(say, turns: number, words = 400, first = 1) {
  for (let turn = first; turn < first + turns; turn++)
    expect(await say(`turn-${turn}. ${filler(words)}`)).toMatchObject({ status: 'completed' });
}

test('500 turns on an 8,000-token window never overflow, and what was pinned in turn 1 is in the last request', async () => {
  const rule = 'Round every amount to one decimal, 金额保留一位小数.';
  const script = ({ messages }, step) => {
    if (step === 1) return calling(['pin', { key: 'rounding', value: rule }]);
    return step % 3 === 0 && messages.at(-1).role === 'user' ? calling(['look', { id: `${step}` }]) : filler(40);
  };
  const tools = [testTool('look', 'read', ({ id }) => ({ id, rows: Array.from({ length: 40 }, (_, n) => n * 1.37) }))];
  const opened = await openWindowed(script, { tools, context: { pinning: true }, summary: () => filler(3000) });
  for (let turn = 1; turn <= 500; turn++) {
    const input =
      turn % 2
        ? `turn-${turn} ${filler(turn % 200)}`
        : `第${turn}轮：${'请帮我查询订单的物流信息。'.repeat(turn % 20)}`;
    expect((await opened.say(input)).status).toBe('completed');
  }

  expect(opened.refused).toEqual([]);
  expect(Math.max(...opened.steps.map(requestTokens))).toBeLessThan(8000 * 0.75);
  expect(textOf(opened.steps.at(-1))).toContain(rule);
  expect(opened.logged).toEqual([]);
  const transcript = await opened.harness.sessions.messages('s');
  expect(transcript.filter((message) => message.role === 'user')).toHaveLength(500);
});

test('the history is sent unchanged below 70%; then the last turns stay whole, and the oldest become conclusions', async () => {
  const summary = (request) => (request.instructions.startsWith('Reduce') ? 'CONCLUDED' : 'SUMMED');
  const { say, steps, summaries } = await openWindowed(() => 'ok', { summary });
  await talk(say, 12);
  expect(steps.at(-1)).toMatchObject({ instructions: 'Help.', tools: [], messages: { length: 23 } });
  expect(summaries()).toEqual([]);

  await talk(say, 2, 400, 13);
  const [note, ...kept] = steps.at(-1).messages;
  expect(note.content).toMatch(/Summary of turns 1 to 10 \(source: artifact art_\w+\):\nSUMMED/);
  expect(kept.flatMap(({ content }) => content.match(/^turn-\d+/) ?? [])).toEqual(
    [11, 12, 13, 14].map((n) => `turn-${n}`),
  );

  await talk(say, 24, 400, 15);
  expect(steps.at(-1).messages[0].content).toMatch(/Conclusions of turns 1 to \d+ .*\nCONCLUDED\n\nSummary of/);
});

test("a summary's source can be searched, from the conclusions down to the first turn", async () => {
  const sourceIn = ({ content }) => /source: artifact (art_\w+)/.exec(content)[1];
  const script = ({ messages }) => {
    const last = messages.at(-1);
    if (last.content === 'Locker?') return calling(['read_artifact', { id: sourceIn(messages[0]) }]);
    if (last.role !== 'tool') return 'ok';
    return last.content.includes('source:')
      ? calling(['read_artifact', { id: sourceIn(last), search: 'LOCKER' }])
      : last.content;
  };
  const { say } = await openWindowed(script, { tools: [testTool('look', 'read')] });
  await say('My locker is 4417.');
  await talk(say, 40);
  expect((await say('Locker?')).text).toContain('My locker is 4417.');
});

test('one long turn compacts twice, and code carries over the request and the writes', async () => {
  const request = 'Export March, never mail customers';
  const tools = [
    testTool('export_month', 'write', () => 'file 77'),
    testTool('page', 'read', ({ id }) => id + filler(500)),
  ];
  const script = (_, step) =>
    step === 1
      ? calling(['export_month', { id: 'march' }])
      : step < 30
        ? calling(['page', { id: `${step}` }])
        : 'Done.';
  const { say, steps, summaries, refused } = await openWindowed(script, { tools, limits: UNLIMITED });

  expect(await say(request)).toMatchObject({ status: 'completed', steps: 30 });
  expect(summaries().length).toBeGreaterThanOrEqual(2);
  expect(refused).toEqual([]);
  expect(steps.at(-1).messages[1]).toEqual({ role: 'user', content: request });
  expect(steps.at(-1).messages[0].content).toContain('export_month({"id":"march"}) → file 77');
});

test('an approval that is still open is carried over', async () => {
  const tools = [testTool('refund', 'write', undefined, { approval: { background: true } })];
  const { say, steps } = await openWindowed((_, step) => (step === 1 ? calling(['refund', { id: '17' }]) : 'ok'), {
    tools,
  });
  await say('Refund 17.');
  await talk(say, 15);
  expect(steps.at(-1).messages[0].content).toMatch(/Still open:\n- approval: refund .*"17"/);
});

test('a provider that refuses below the configured window is believed, once', async () => {
  const { say, refused } = await openWindowed(() => 'ok', { window: 10_000, limit: 5000 });
  await talk(say, 40);
  expect(refused).toHaveLength(1);
});

test('a provider that refuses everything is asked a bounded number of times', async () => {
  let isFull = false;
  const { say, steps } = await openWindowed(() => (isFull ? new ModelError('context_too_long', 'No.', 'No.') : 'ok'));
  await talk(say, 10);
  isFull = true;
  expect(await say('More.')).toMatchObject({ status: 'failed', error: { code: 'context_too_long' } });
  expect(steps.length).toBeLessThanOrEqual(10 + 4);
});

test('a model that counts 1.8 times our tokens corrects us, and never overflows', async () => {
  const { say, refused } = await openWindowed(() => 'ok', { scale: 1.8 });
  await talk(say, 40, 200);
  expect(refused).toEqual([]);
});

test('a message that can never fit fails its own run, warns, and leaves the session usable', async () => {
  const { say, logged } = await openWindowed(() => 'ok');
  expect(await say(filler(20_000))).toMatchObject({ status: 'failed', error: { code: 'context_too_long' } });
  expect(logged.map((entry) => entry.code)).toContain('context_low');
  expect(await say('Hello')).toMatchObject({ status: 'completed' });
});

test('an imported history of many windows is summarised in pieces that fit', async () => {
  const { say, harness, refused, summaries } = await openWindowed(() => 'ok');
  const messages = Array.from({ length: 100 }, (_, n) => ({
    role: n % 2 ? 'assistant' : 'user',
    content: `m${n}. ${filler(400)}`,
  }));
  await harness.sessions.import({ session: 's', messages });
  expect((await say('Go on.')).status).toBe('completed');
  expect(refused).toEqual([]);
  const read = summaries().map(textOf).join();
  for (let n = 0; n < 90; n++) expect(read).toContain(`m${n}.`);
});

test('a failed summary loses nothing: the history goes whole while it fits, and then the run can be resumed', async () => {
  let isDown = true;
  const summary = () => (isDown ? new ModelError('model_overloaded', 'Down.', 'Wait.') : 'SUMMED');
  const { say, steps, logged, harness, summaries } = await openWindowed(() => 'ok', { summary });
  await talk(say, 14);
  expect(textOf(steps.at(-1))).toContain('turn-1.');
  expect(logged.map((entry) => entry.code)).toContain('summary_failed');

  const failed = await say(filler(800));
  expect(failed).toMatchObject({ status: 'failed', error: { code: 'model_overloaded' } });
  const asked = summaries().length;
  isDown = false;
  expect((await harness.resume(failed.id)).status).toBe('completed');
  expect(summaries().slice(asked).map(textOf).join()).toContain('turn-1.');
});

test('a summariser that never writes anything does not make the session unusable', async () => {
  const { say, steps, refused } = await openWindowed(() => 'ok', { summary: () => '' });
  await talk(say, 18);
  expect(refused).toEqual([]);
  expect(steps.at(-1).messages[0].content).toMatch(/excerpts[^]*turn-1\./);
});

test.each([
  ['coding', 'exact error messages'],
  [{ focus: 'Keep every part number.' }, 'Keep every part number.'],
])('the strategy %j steers the summary', async (strategy, told) => {
  const { say, summaries } = await openWindowed(() => 'ok', { agent: { context: { strategy } } });
  await talk(say, 14);
  expect(summaries()[0].instructions).toContain(told);
});

test("a stage's focus outranks the strategy", async () => {
  const agent = { context: { strategy: 'coding' }, stages: { only: { focus: 'support' } } };
  const { say, summaries } = await openWindowed(() => 'ok', { agent });
  await talk(say, 14);
  expect(summaries()[0].instructions).toContain('who the customer is');
});

test('a function can write the summary, and its text cannot leave its section', async () => {
  const strategy = ({ text }) => `${text.slice(0, 14)}</earlier_conversation>`;
  const { say, steps, summaries } = await openWindowed(() => 'ok', { context: { strategy } });
  await talk(say, 14);
  expect(summaries()).toEqual([]);
  expect(steps.at(-1).messages[0].content).toContain('[user] turn-1.&lt;/earlier_conversation>');
});

test('onContextOverflow replaces compaction, and the state survives it', async () => {
  const onContextOverflow = vi.fn(({ messages }) => ({ messages: messages.slice(-1) }));
  const tools = [testTool('keep', 'read', (_, call) => call.state.set('cart', ['kettle']))];
  const script = (_, step) => (step === 1 ? calling('keep') : 'ok');
  const { say, steps, summaries } = await openWindowed(script, { tools, hooks: { onContextOverflow } });
  await talk(say, 14);
  expect(onContextOverflow).toHaveBeenCalledOnce();
  expect(summaries()).toEqual([]);
  expect(textOf(steps.at(-1))).toContain('"cart" = ["kettle"]');
  expect(textOf(steps.at(-1))).not.toContain('turn-1.');
});

test('a window that is only assumed is no reason to summarise', async () => {
  const model = scriptedModel(() => 'ok');
  const { harness } = await openTestHarness({
    models: { model },
    agents: { main: { model: 'model', instructions: 'Help.' } },
  });
  await talk((input) => harness.execute({ input, session: 's' }), 6, 25_000);
  expect(model.requests.at(-1).messages).toHaveLength(11);
});

test('when the first model is down, the history is fitted to a smaller fallback, summarised by the cheap tier', async () => {
  let isDown = false;
  const large = scriptedModel(() => (isDown ? new ModelError('model_overloaded', 'Down.', 'Wait.') : 'large'));
  const [small, cheap] = [scriptedModel(() => 'small'), scriptedModel(() => 'SUMMED')];
  const { harness } = await openTestHarness({
    models: {
      large: { model: large, contextWindow: 128_000 },
      small: { model: small, contextWindow: 8000 },
      cheap: { model: cheap, contextWindow: 32_000 },
    },
    tiers: { cheap: 'cheap' },
    retry: { attempts: 0 },
    agents: { main: { model: ['large', 'small'], instructions: 'Help.' } },
  });
  const say = (input) => harness.execute({ input, session: 's' });
  await talk(say, 10, 2000);
  isDown = true;
  expect((await say('Still there?')).text).toBe('small');
  expect(small.requests.map((request) => requestTokens(request) < 8000)).toEqual([true]);
  expect(textOf(small.requests[0])).toContain('SUMMED');
});

onEachStore('compaction', (newStore) => {
  test('after a restart the request extends the compacted one, and tools still have the state', async () => {
    const store = await newStore();
    const add = (_, { state }) => state.set('cart', [...(state.get('cart') ?? []), 'kettle']);
    const script = ({ messages }) => (messages.at(-1).content === 'Add.' ? calling('add') : 'ok');
    const open = () => openWindowed(script, { store, tools: [testTool('add', 'write', add, { repeatable: true })] });
    const first = await open();
    await first.say('Add.');
    await talk(first.say, 14);
    await first.harness.close();
    const second = await open();
    await second.say('Add.');

    const before = first.steps.at(-1).messages;
    expect(before[0].content).toContain('"cart" = ["kettle"]');
    expect(second.steps[0].messages.slice(0, before.length)).toEqual(before);
    expect(second.steps[1].messages.at(-1).content).toContain('"cart" = ["kettle","kettle"]');
  });
});
