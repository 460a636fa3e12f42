// Conditions of the call pipeline and the ledger that only an unlucky order of events reaches.
import { expect, test, vi } from 'vitest';
import { never } from '../support/harness.ts';
import { openFleet } from './fleet.ts';
import { keysOf, refund, refundTool } from './support.ts';

const RECEIPT = '{"receipt":"R1"}';

test.each([
  ['lands just before its deadline is not sent again', 9990, 1, 'found'],
  ['never lands is sent again, after its deadline', Infinity, 2, RECEIPT],
])('a write whose process has crashed, and that %s', async (_, landsAfterMs, tries, result) => {
  let sentAtMs: number;
  const reconcile = vi.fn(() => ({ happened: clock.nowMs() >= sentAtMs + landsAfterMs, result: 'found' }));
  const tool = refundTool({ timeout: 10_000, reconcile });
  tool.execute.mockImplementationOnce((_args, { deadlineMs }) => ((sentAtMs = deadlineMs - 10_000), never()));
  const { clock, task, crash, use } = await openFleet([tool]);
  const send = task([[refund()]]);
  void send();
  await clock.advance(1000);
  await crash();
  expect([(await use(send)).told, keysOf(tool).length]).toEqual([[result], tries]);
  expect(reconcile.mock.results.map(({ value }) => value.happened)).toEqual([false, tries === 1]);
});
