// Conditions of the call pipeline and the ledger that only an unlucky order of events reaches.
import { defineWorkflow, later, ToolError } from 'longrein';
import { expect, test } from 'vitest';
import { never, testTool } from '../support/harness.ts';
import { openFleet } from './fleet.ts';
import { ANN, BOB, delegate, keysOf, refund, refundTool } from './support.ts';

const reset = () => Promise.reject(new Error('Connection reset.'));
const cancelRunning = async (harness) => {
  const runs = await harness.runs.list();
  return harness.cancel(runs.find(({ parentRunId }) => !parentRunId).id);
};

test('a try whose commit outlasts its deadline is not sent', async () => {
  const tool = refundTool({ timeout: 1000 }, (_args, { deadlineMs }) => `${deadlineMs > clock.nowMs()}`);
  const { chat, store, clock } = await openFleet([tool]);
  const append = store.append.bind(store);
  let isFirst = true;
  store.append = async (appends) => {
    if (isFirst && appends.some(({ effects }) => effects)) await ((isFirst = false), clock.sleep(1500));
    return append(appends);
  };
  expect([(await chat([[refund()]])).told, keysOf(tool).length]).toEqual([['true'], 1]);
});

test.each([true, false])('a late result beats a reconcile that is about to say %s', async (happened) => {
  const reconcile = () => clock.sleep(800).then(() => ({ happened, result: 'found' }));
  const tool = refundTool({ timeout: 1000, reconcile }, () => clock.sleep(1400).then(() => 'late'));
  const { chat, clock, outcomes } = await openFleet([tool]);
  expect([(await chat([[refund()]])).told, keysOf(tool).length, await outcomes()]).toEqual([
    ['late'],
    1,
    ['succeeded'],
  ]);
});

test('a write that was written off, and returns after all, takes its key back', async () => {
  const tool = refundTool({ once: ['order'], timeout: 1000 }, () => clock.sleep(5000).then(() => 'late'));
  const { chat, clock, decide, outcomes } = await openFleet([tool]);
  await decide((await chat([[refund()]])).waits[0], { action: 'deny' });
  expect(await outcomes()).toEqual(['failed']);
  await clock.advance(5000);
  await chat([[refund()]], 'other', BOB);
  expect([keysOf(tool).length, await outcomes()]).toEqual([1, ['succeeded']]);
});

test("a success stands when the call's second try fails", async () => {
  const tool = refundTool({ once: ['order'], timeout: 3000 });
  tool.execute
    .mockImplementationOnce(() => clock.sleep(5000).then(() => 'late'))
    .mockImplementationOnce(() => clock.sleep(2500).then(() => Promise.reject(new ToolError('Refunded already.'))));
  const { chat, clock, decide, outcomes } = await openFleet([tool]);
  await decide((await chat([[refund()]])).waits[0], { action: 'retry' });
  await chat([[refund()]], 'other', BOB);
  expect([keysOf(tool).length, await outcomes()]).toEqual([2, ['succeeded']]);
});

test('a retry keeps its key from a caller who comes between the tries', async () => {
  const tool = refundTool({ once: ['order'] });
  tool.execute.mockRejectedValueOnce(new ToolError('Busy.', { retryable: true, retryAfterMs: 5000 }));
  const { task, chat, clock } = await openFleet([tool]);
  const first = task([[refund()]])();
  await clock.advance(100);
  expect((await chat([[refund()]], 'other', BOB)).told[0]).toMatch(/already been done/);
  const [one, two] = tool.execute.mock.calls.map(([, call]) => call);
  expect([(await clock.until(first)).status, two.idempotencyKey]).toEqual(['completed', one.idempotencyKey]);
  expect(two.deadlineMs - one.deadlineMs).toBeGreaterThanOrEqual(5000);
});

test('a call that is told to come back in an hour fails', async () => {
  const tool = refundTool({}, () =>
    Promise.reject(new ToolError('Closed.', { retryable: true, retryAfterMs: 3_600_000 })),
  );
  const { chat } = await openFleet([tool]);
  expect([(await chat([[refund()]])).told[0], keysOf(tool).length]).toEqual([expect.stringMatching(/^Closed/), 1]);
});

test('a second caller is told that the first is still under way', async () => {
  const tool = refundTool({ once: ['order'] }, () => later());
  const { chat } = await openFleet([tool]);
  await chat([[refund()]]);
  expect([(await chat([[refund()]], 'other')).told[0], keysOf(tool).length]).toEqual([
    expect.stringMatching(/still under way/),
    1,
  ]);
});

test.each([
  ['between the tries of an idempotent call', () => refundTool({ effect: 'idempotent' }, reset)],
  ['while reconcile is asked', () => refundTool({ reconcile: never }, reset)],
])('a cancel %s leaves the outcome to a person', async (_, makeTool) => {
  const { task, clock, use, outcomes } = await openFleet([makeTool()]);
  const running = task([[refund()]])();
  await clock.advance(100);
  await use(cancelRunning);
  const { status, waits } = await clock.until(running);
  expect([status, waits.map(({ kind }) => kind), await outcomes()]).toEqual([
    'cancelled',
    ['unknown-outcome'],
    ['unknown'],
  ]);
});

test.each([
  ['succeeds', () => 'R1', 1],
  ['gets no answer', reset, 0],
])("a cancelled child's write holds the next turn's until it %s", async (_, end, notices) => {
  let hasEnded = false;
  const tool = refundTool({}, () => clock.sleep(5000).then(() => ((hasEnded = true), end())));
  const notify = testTool('notify', 'write', () => hasEnded);
  const { task, chat, clock, use } = await openFleet([tool, notify]);
  void task([[delegate('left', [refund()])]])();
  await clock.advance(100);
  await use(async (harness) => void cancelRunning(harness));
  await clock.advance(100);
  const { status } = await chat([['notify']]);
  expect([status, notify.execute.mock.results.map(({ value }) => value)]).toEqual(
    notices ? ['completed', [true]] : ['waiting', []],
  );
});

test.each([{ repeatable: true }, { effect: 'idempotent' }])(
  'two children both make a call that is %o',
  async (more) => {
    const tool = refundTool(more);
    const { chat } = await openFleet([tool]);
    await chat([[delegate('left', [refund()]), delegate('right', [refund()])]]);
    expect(keysOf(tool)).toHaveLength(2);
  },
);

test.each([
  [{ result: 'R1' }, 'succeeded'],
  [{ error: 'Rejected.' }, 'failed'],
])(
  'a background callback with %o is booked, though the run that was to take it up is cancelled',
  async (answer, outcome) => {
    const [tool, slow] = [
      refundTool({}, () => later({ background: true })),
      testTool('slow', 'read', () => clock.sleep(5000)),
    ];
    const { task, chat, clock, use, outcomes } = await openFleet([tool, slow]);
    await chat([[refund()]]);
    const busy = task([['slow']])();
    await clock.advance(100);
    await use(async (harness) => {
      void harness.callback(tool.execute.mock.calls[0][1].callbackToken, answer);
      await clock.sleep(100);
      await harness.cancel((await harness.runs.list({ status: 'queued' }))[0].id);
    });
    await clock.until(busy);
    expect(await outcomes()).toEqual([outcome]);
  },
);

test("a child's write takes its once key, for every session", async () => {
  const tool = refundTool({ once: ['order'] });
  const { chat } = await openFleet([tool]);
  await chat([[delegate('left', [refund()])]]);
  await chat([[refund()]], 'other');
  expect(keysOf(tool)).toHaveLength(1);
});

test('a workflow that takes the same step under two keys means both', async () => {
  const tool = refundTool();
  const run = async (flow) => [
    await flow.tool('a', 'refund', { order: 1 }),
    await flow.tool('b', 'refund', { order: 1 }),
  ];
  const { use } = await openFleet([tool], { workflows: [defineWorkflow({ name: 'w', run })] });
  await use((harness) => harness.execute({ workflow: 'w', input: {} }));
  expect(new Set(keysOf(tool)).size).toBe(2);
});

test('a write that is approved for two children runs once, and nobody is asked about it again', async () => {
  const tool = refundTool({ approval: true });
  const { chat, decide, use } = await openFleet([tool]);
  const both = [delegate('left', [refund()]), delegate('right', [refund()])];
  const { id, waits } = await chat([both, [refund()]]);
  for (const wait of waits) await decide(wait, { action: 'approve' });
  const { status } = await use((harness) => harness.resume(id));
  expect([waits.length, status, keysOf(tool).length]).toEqual([2, 'completed', 1]);
});

test("a direct call waits for its own approval, and does not pass a model's pending one off as its result", async () => {
  const tool = refundTool({ approval: { background: true } });
  const { chat, use } = await openFleet([tool]);
  await chat([[refund()]]);
  const call = (harness) => harness.tools.call('refund', { order: '17' }, { user: ANN, session: 's' });
  await expect(use(call)).rejects.toMatchObject({ code: 'call_waiting' });
});
