// What the next owner makes of a call that was under way when its process died.
import { ToolError } from 'longrein';
import { expect, test, vi } from 'vitest';
import { never, testTool } from '../support/harness.ts';
import { openFleet } from './fleet.ts';
import { BOB, keysOf, ORDER, refund, refundTool } from './support.ts';

const hanging = (more = {}) => refundTool({ timeout: 10_000, ...more }, never);
const kindsOf = (run) => run.waits.map(({ kind }) => kind);

async function crashDuring(tool, next, times = 1) {
  const fleet = await openFleet([tool]);
  const send = fleet.task([[refund()]]);
  for (let left = times; left > 0; left--) {
    void send();
    await fleet.clock.advance(1500);
    await fleet.crash([left > 1 ? tool : next]);
  }
  return { ...fleet, run: await fleet.use(send) };
}

test.each([
  ['read', 'read', 1],
  ['idempotent', 'idempotent', 1],
  ['idempotent', 'write', 0],
  ['write', 'idempotent', 0],
])('a call that began as %s, of a tool that is now %s, runs %i more times', async (was, effect, times) => {
  const [before, after] = [hanging({ effect: was }), refundTool({ effect })];
  const { run } = await crashDuring(before, after);
  expect([keysOf(after), kindsOf(run)]).toEqual(times ? [keysOf(before), []] : [[], ['unknown-outcome']]);
});

test.each([
  ['read', []],
  ['idempotent', ['unknown-outcome']],
])('a %s call that kills its process every time is given up', async (effect, waits) => {
  const after = refundTool({ effect });
  const { run } = await crashDuring(hanging({ effect }), after, 4);
  expect([keysOf(after), kindsOf(run)]).toEqual([[], waits]);
});

test.each([
  ['is gone', testTool('other', 'read')],
  ['refuses the next try', refundTool({ effect: 'idempotent' }, () => Promise.reject(new ToolError('Locked.')))],
  ['needs a role now', refundTool({ effect: 'idempotent', permissions: ['refunds'] })],
  [
    'takes other arguments now',
    refundTool({ inputSchema: { ...ORDER, required: ['amount'] }, reconcile: () => ({ happened: false }) }),
  ],
  ['has a reconcile that gives nothing', refundTool({ reconcile: () => null })],
])('the outcome stays unknown if the tool %s', async (_, next) => {
  const { run, outcomes } = await crashDuring(hanging({ effect: 'idempotent' }), next);
  expect([kindsOf(run), await outcomes()]).toEqual([['unknown-outcome'], ['unknown']]);
});

test('a person is told of the crash, and not of the failure before it', async () => {
  const tool = hanging();
  tool.execute.mockRejectedValueOnce(new ToolError('Busy.', { retryable: true }));
  const { run } = await crashDuring(tool, testTool('other', 'read'));
  expect([keysOf(tool).length, run.waits[0].message]).toEqual([2, expect.stringMatching(/Its process stopped/)]);
});

test('a call that is tried again keeps its once key and its idempotency key', async () => {
  const more = { effect: 'idempotent', once: ['order'] };
  const [before, after] = [hanging(more), refundTool({ ...more, once: ({ order }) => `order ${order}` })];
  const { run } = await crashDuring(before, after);
  expect([run.status, keysOf(after)]).toEqual(['completed', keysOf(before)]);
});

test('a write that is denied before its deadline keeps its key until then, since it may still land', async () => {
  const [before, after] = [hanging({ once: ['order'] }), refundTool({ once: ['order'], timeout: 1000 })];
  const { run, decide, chat } = await crashDuring(before, after);
  await decide(run.waits[0], { action: 'deny' });
  await chat([[refund()]], 'other', BOB);
  const [first, second] = [before, after].map(({ execute }) => execute.mock.calls[0][1].deadlineMs);
  expect(second - 1000).toBeGreaterThanOrEqual(first);
});

test('a call that lost the race for its key, and then its process, troubles nobody', async () => {
  const tool = refundTool({ once: ['order'] });
  const { chat, task, store, clock, crash, use, outcomes } = await openFleet([tool]);
  await chat([[refund()]], 'first');
  const [append, read] = [vi.spyOn(store, 'append'), vi.spyOn(store, 'readEffectKeys')];
  // It finds the key free, commits its start, and dies before it learns that the store did not give it the key.
  read.mockImplementation(async () => (append.mock.calls.flat(2).some(({ effects }) => effects) ? never() : []));
  const send = task([[refund()]]);
  void send();
  await clock.advance(100);
  read.mockRestore();
  await crash();
  expect([(await use(send)).told, keysOf(tool).length, await outcomes()]).toEqual([
    [expect.stringMatching(/R1[^]*nothing ran now/)],
    1,
    ['succeeded'],
  ]);
});
