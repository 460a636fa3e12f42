import { later, ToolError } from 'longrein';
import { describe, expect, test, vi } from 'vitest';
import { SqlStore } from '../../src/kernel/stores/sql-store.ts';
import { OPERATOR, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { delegate, keysOf, openShop, ORDER, refund, refundTool } from './support.ts';

const NOTHING_RAN = expect.stringMatching(/R1[^]*nothing ran now[^]*undone/);
const NOTICE = expect.stringMatching(/already succeeded earlier in this conversation, at \d{4}-/);

describe('a write that a model repeats', () => {
  test('in one turn does not run, whatever came between', async () => {
    const [tool, notify] = [refundTool(), testTool('notify', 'write')];
    const { chat } = await openShop([tool, notify]);
    const { told } = await chat('s', [
      [refund(), 'notify'],
      [refund(), 'notify'],
    ]);
    expect([told[2], keysOf(tool).length, keysOf(notify).length]).toEqual([NOTHING_RAN, 1, 1]);
  });

  test('in a later turn runs only from an answer that has seen the notice, and then needs a new one', async () => {
    const tool = refundTool();
    const { chat } = await openShop([tool]);
    await chat('s', [[refund()]]);
    expect((await chat('s', [[refund(), refund()]])).told).toEqual([NOTICE, NOTICE]);
    expect((await chat('s', [[refund()]])).told).toEqual(['{"receipt":"R1"}']);
    expect((await chat('s', [[refund()]])).told).toEqual([NOTICE]);
    expect(new Set(keysOf(tool)).size).toBe(2);
  });

  test('runs if it is repeatable, and an idempotent one if another came between', async () => {
    const [tool, set] = [refundTool({ repeatable: true }), testTool('set', 'idempotent')];
    const { chat } = await openShop([tool, set]);
    await chat('s', [[refund(), refund(), ...['a', 'a', 'b', 'a'].map((id) => ['set', { id }])]]);
    expect([new Set(keysOf(tool)).size, new Set(keysOf(set)).size]).toEqual([2, 3]);
  });

  test('does not run after its fallback has succeeded', async () => {
    const tool = refundTool({ fallback: 'manual' }, () => Promise.reject(new ToolError('Down.')));
    const manual = testTool('manual', 'write', () => 'R1', { inputSchema: ORDER });
    const { harness, chat } = await openShop([tool, manual]);
    expect((await chat('s', [[refund()], [refund()]])).told[1]).toEqual(NOTHING_RAN);
    expect([keysOf(tool).length, keysOf(manual)]).toEqual([1, [`${keysOf(tool)[0]}-manual`]]);
    expect(await harness.effects.list()).toMatchObject([{ tool: 'refund', outcome: 'succeeded' }]);
  });

  test('does not run after it has succeeded in the background', async () => {
    const tool = refundTool({}, () => later({ background: true }));
    const { harness, chat, outcomes } = await openShop([tool]);
    await chat('s', [[refund()]]);
    expect((await chat('s', [[refund()]])).told).toEqual([expect.stringMatching(/^Pending/)]);
    expect(await outcomes()).toEqual(['running']);
    await harness.callback(tool.execute.mock.calls[0][1].callbackToken, { result: 'R1' });
    expect([(await chat('s', [[refund()]])).told, await outcomes()]).toEqual([[NOTICE], ['succeeded']]);
  });
});

onEachStore('a family', (newStore) => {
  test.each([
    ['parent, then child', [[refund()], [delegate('left', [refund()])]]],
    ['child, then parent', [[delegate('left', [refund()])], [refund()]]],
    ['two children at once', [[delegate('left', [refund()]), delegate('right', [refund()])]]],
  ])('makes a write once: %s', async (_, answers) => {
    const tool = refundTool();
    const { chat, outcomes } = await openShop([tool], { store: await newStore() });
    expect((await chat('s', answers)).text).toEqual(NOTHING_RAN);
    expect((await chat('s', [[delegate('right', [refund()])]])).text).toEqual(NOTICE);
    expect([keysOf(tool).length, await outcomes()]).toEqual([1, ['succeeded']]);
  });

  const ways = { itself: (call) => [[call]], 'a child': (call) => [[delegate('left', [call])]] };
  const pairs = Object.keys(ways).flatMap((first) => Object.keys(ways).map((second) => [first, second]));
  test.each(pairs)(
    'after an unknown outcome by %s, holds any write by %s until it is settled',
    async (first, second) => {
      const [tool, notify] = [refundTool({}, () => Promise.reject(new Error('reset'))), testTool('notify', 'write')];
      const { harness, chat, outcomes } = await openShop([tool, notify], { store: await newStore() });
      const [wait] = (await chat('s', ways[first](refund()))).waits;
      const held = await chat('s', ways[second]('notify'));
      expect([held.status, held.waits.map(({ id }) => id), await outcomes()]).toEqual([
        'waiting',
        [wait.id],
        ['unknown'],
      ]);
      await harness.decide(wait.id, { action: 'resolve', result: 'R1', ...OPERATOR });
      await harness.work({ until: 'idle' });
      expect([(await harness.resume(held.id)).status, await outcomes()]).toEqual([
        'completed',
        ['succeeded', 'succeeded'],
      ]);
    },
  );
});

test.each([{}, { once: ['order'] }])(
  'a step with a write (%o) takes as many commits as one with a read',
  async (more) => {
    const append = vi.spyOn(SqlStore.prototype, 'append');
    const others = (['post', 'releaseEffect'] as const).map((name) => vi.spyOn(SqlStore.prototype, name));
    async function commits(tool) {
      const { chat } = await openShop([tool]);
      append.mockClear();
      await chat(
        's',
        ['1', '2', '3', '4', '5'].map((order) => [refund({ order })]),
      );
      expect(keysOf(tool)).toHaveLength(5);
      return append.mock.calls.flatMap(([appends]) => appends).filter(({ record }) => record);
    }
    const [reads, writes] = [await commits(refundTool({ effect: 'read' })), await commits(refundTool(more))];
    expect(writes.length).toBeLessThanOrEqual(reads.length);
    expect(writes.flatMap(({ effects = [] }) => effects).filter(({ outcome }) => outcome === 'running')).toHaveLength(
      5,
    );
    for (const other of others) expect(other).not.toHaveBeenCalled();
    vi.restoreAllMocks();
  },
);
