import { expect, test, vi } from 'vitest';
import { scriptedModel } from '../../src/testing/index.ts';
import { byStep, calling, never, testTool } from '../support/harness.ts';
import { openFlow } from './open-flow.ts';

/** A workflow that books a flight, which can be undone, and then does `more`. */
async function openTrip(more, config = {}, compensate?) {
  const done = [];
  const opened = await openFlow(async (flow) => {
    await flow.step('flight', () => done.push('flight'), {
      compensate: compensate ?? (() => done.push('undo flight')),
    });
    await more(flow, done);
    await flow.step('mail', () => done.push('mail'));
  }, config);
  return { ...opened, done, cancel: ({ id }) => opened.clock.until(opened.harness.cancel(id)) };
}

const UNDONE = { status: 'cancelled', waits: [], error: { message: 'The run was cancelled. Undone: "flight".' } };

test.each([
  ['asks a person', (flow) => flow.ask('sure', 'Sure?')],
  ['sleeps', (flow) => flow.sleep('nap', '1d')],
  ['awaits an approval', (flow) => flow.tool('pay', 'pay', {})],
  ['catches every error', (flow) => flow.tool('pay', 'pay', {}).catch(() => {})],
  ["awaits its agent's approval", (flow) => flow.agent('a', 'helper', 'Pay.')],
])('a workflow that is cancelled while it %s is undone, and goes no further', async (_, more) => {
  const pay = testTool('pay', 'write', undefined, { approval: true });
  const { start, cancel, done, harness } = await openTrip(more, {
    tools: [pay],
    models: { m: scriptedModel(byStep(calling('pay'), 'Paid.')) },
    agents: { helper: { model: 'm', instructions: 'Help.', tools: ['pay'] } },
  });
  expect(await cancel(await start())).toMatchObject(UNDONE);
  expect(done).toEqual(['flight', 'undo flight']);
  expect(pay.execute).not.toHaveBeenCalled();
  expect(await harness.waits.list()).toEqual([]);
});

test('a signal aborts a read, and lets a write end so that it is undone too', async () => {
  const controller = new AbortController();
  const read = vi.fn(never);
  const { start, done, clock } = await openTrip((flow, list) => {
    const book = () => clock.sleep(100).then(() => (controller.abort(), clock.sleep(5000)));
    return Promise.all([
      flow.step('look', read, { effect: 'read' }),
      flow.step('hotel', book, { compensate: () => list.push('undo hotel') }),
    ]);
  });
  expect((await start(undefined, { signal: controller.signal })).status).toBe('cancelled');
  expect(done).toEqual(['flight', 'undo hotel', 'undo flight']);
  expect(read).toHaveBeenCalledTimes(1);
});

test('an unknown outcome is settled first, and a write that did not happen is not tried again', async () => {
  const hotel = vi.fn(() => Promise.reject(new Error('Connection reset.')));
  const { start, cancel, decide, done } = await openTrip((flow) => flow.step('hotel', hotel));
  const run = await cancel(await start());
  expect([run.status, run.waits[0].kind, done]).toEqual(['waiting', 'unknown-outcome', ['flight']]);
  expect(await decide(run, 'retry')).toMatchObject(UNDONE);
  expect(hotel).toHaveBeenCalledTimes(1);
});

test('neither a second cancel nor an erasure abandons a compensation that waits for approval', async () => {
  const refund = testTool('refund', 'write', undefined, { approval: true });
  const asks = (flow) => flow.ask('sure', 'Sure?');
  const { start, cancel, decide, harness, clock } = await openTrip(asks, { tools: [refund] }, { tool: 'refund' });
  const user = { id: 'ana' };
  const run = await cancel(await cancel(await start(undefined, { user })));
  expect(run).toMatchObject({ status: 'waiting', waits: [{ tool: 'refund' }] });
  await expect(clock.until(harness.erase(user))).rejects.toThrow('has steps left to undo');
  expect(await decide(run, 'approve')).toMatchObject(UNDONE);
  expect(refund.execute).toHaveBeenCalledTimes(1);
});
