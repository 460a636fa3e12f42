import { describe, expect, test, vi } from 'vitest';
import { TestClock } from '../support/clock.ts';
import { OPERATOR, openTestHarness, testTool } from '../support/harness.ts';
import { newSqlite } from '../support/stores.ts';
import { openFlow } from './open-flow.ts';

/** Starts a run under `before`, and approves its question under `after`. */
async function redeploy(before, after) {
  const shared = {
    store: await newSqlite(),
    clock: new TestClock(),
    tools: [testTool('pay', 'write'), testTool('mail', 'write')],
  };
  const waiting = await (await openFlow(before, shared)).start();
  const run = await (await openFlow(after, shared)).decide(waiting, 'approve');
  return { run, restore: async () => (await openFlow(before, shared)).resume(run), pay: shared.tools[0].execute };
}

describe('code that no longer matches the journal', () => {
  const paying = (first) => async (flow) => {
    await first(flow);
    await flow.ask('q', 'Well?');
    return 'done';
  };
  const original = paying((flow) => flow.tool('charge', 'pay', { id: '1' }));

  test.each([
    [
      'a renamed step',
      (flow) => flow.tool('bill', 'pay', { id: '1' }),
      'the step "charge", and asks for the new step "bill"',
    ],
    ['a removed step', () => {}, 'does not reach the step "charge"'],
    [
      'another tool',
      (flow) => flow.tool('charge', 'mail', { id: '1' }),
      '"charge" was the tool pay, and is now the tool mail',
    ],
    ['another kind', (flow) => flow.sleep('charge', 1), '"charge" was the tool pay, and is now a sleep'],
    ['other arguments', (flow) => flow.tool('charge', 'pay', { id: '2' }), '"charge" now has other arguments'],
  ])('stops at %s, repeats nothing, and goes on once restored', async (_, changed, message) => {
    const { run, restore, pay } = await redeploy(original, paying(changed));
    expect(run).toMatchObject({ status: 'stopped', error: { code: 'workflow_changed' } });
    expect(run.error.message).toContain(message);
    expect((await restore()).output).toBe('done');
    expect(pay).toHaveBeenCalledTimes(1);
  });

  test('steps may change places, a read may come in anywhere, and anything may follow', async () => {
    const [a, b] = [vi.fn(() => 'A'), vi.fn(() => 'B')];
    const { run } = await redeploy(
      async (flow) => [await flow.step('a', a), await flow.step('b', b), await flow.ask('q', 'Well?')],
      async (flow) => [
        await flow.step('look', () => 'L', { effect: 'read' }),
        await flow.step('b', b),
        await flow.step('a', a),
        (await flow.ask('q', 'Other words?')).approved,
        await flow.step('c', () => 'C'),
      ],
    );
    expect(run.output).toEqual(['L', 'B', 'A', true, 'C']);
    expect([a.mock.calls.length, b.mock.calls.length]).toEqual([1, 1]);
  });
});

test('a race has the same winner whenever the code runs again', async () => {
  const { start, decide, clock } = await openFlow(async (flow) => {
    const after = (key, ms) => flow.step(key, () => clock.sleep(ms).then(() => key));
    const winner = await Promise.race([after('slow', 900), after('first', 100).then(() => after('second', 100))]);
    await flow.ask(`confirm-${winner}`, 'Well?');
    return winner;
  });
  expect((await decide(await start(), 'approve')).output).toBe('second');
});

test('a run keeps its version, and new runs take the highest', async () => {
  const store = await newSqlite();
  const version = (number) => ({
    name: 'w',
    version: number,
    run: (flow) => flow.ask(`q${number}`, 'Well?').then(() => number),
  });
  const deploy = async (...numbers) => (await openTestHarness({ store, workflows: numbers.map(version) })).harness;
  const approve = (harness, run) => harness.decide(run.waits[0].id, { action: 'approve', ...OPERATOR });
  const old = await deploy(9);
  const [kept, orphaned] = [
    await old.execute({ workflow: 'w', input: 1 }),
    await old.execute({ workflow: 'w', input: 1 }),
  ];

  const both = await deploy(10, 9);
  expect(await approve(both, kept)).toMatchObject({ version: 9, output: 9 });
  expect((await both.execute({ workflow: 'w', input: 1 })).version).toBe(10);
  expect(await approve(await deploy(10), orphaned)).toMatchObject({
    status: 'stopped',
    error: { code: 'workflow_missing' },
  });
  expect((await both.resume(orphaned.id)).output).toBe(9);
  await expect(deploy(9, '9')).rejects.toThrow(/two workflows are named "w"/);
});
