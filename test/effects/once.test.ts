import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineWorkflow, ToolError } from 'longrein';
import { describe, expect, test, vi } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { move, never, OPERATOR, restore, testTool } from '../support/harness.ts';
import { describeWithPostgres, newPostgres, newSqlite, onEachStore, tempFolder, TEST_KEY } from '../support/stores.ts';
import { ANN, BOB, keysOf, openShop, ORDER, refund, refundTool } from './support.ts';

const ONCE = { once: ['order'] };
const RECEIPT = '{"receipt":"R1"}';
const DONE = expect.stringMatching(/^Not run: refund may run only once for this key, and it has already been done\.\n/);
const matching = (pattern) => [expect.stringMatching(pattern)];

onEachStore('once', (newStore) => {
  const open = async (tools, config = {}) => openShop(tools, { store: await newStore(), ...config });

  test('holds across sessions and users, but not across tenants', async () => {
    const tool = refundTool(ONCE);
    const { harness, chat } = await open([tool]);
    await chat('a', [[refund()]]);
    expect((await chat('b', [[refund()]])).told).toEqual(matching(/^{"receipt":"R1"}\n\nNote: nothing ran now/));
    expect((await chat('c', [[refund({ order: 17, amount: 5 })]])).told).toEqual(matching(/^Not run.*other arguments/));
    expect((await chat('d', [[refund()]], BOB)).told).toEqual([DONE]);
    expect(await harness.tools.call('refund', { order: '17' }, { user: ANN })).toEqual({ receipt: 'R1' });
    expect(keysOf(tool)).toHaveLength(1);
    await chat('e', [[refund()]], { id: 'ann', tenant: 'other' });
    await chat('f', [[refund({ order: '17 ' })]]);
    expect(new Set(keysOf(tool)).size).toBe(3);
  });

  test('lets one of many callers run, and the others wait for its result', async () => {
    const tool = refundTool(ONCE, () => sleep(50, { receipt: 'R1' }));
    const { chat, outcomes } = await open([tool]);
    const runs = await Promise.all(Array.from({ length: 12 }, (_, n) => chat(`s${n}`, [[refund()]])));
    expect(runs.filter(({ told }) => told[0].startsWith(RECEIPT))).toHaveLength(12);
    expect([keysOf(tool).length, await outcomes()]).toEqual([1, ['succeeded']]);
  });

  test('is held by an unknown outcome until a person settles it', async () => {
    const tool = refundTool({ ...ONCE, timeout: 300 }, never);
    const { harness, chat } = await open([tool]);
    const [wait] = (await chat('a', [[refund()]])).waits;
    expect((await chat('b', [[refund()]], BOB)).told).toEqual(matching(/may have taken effect/));
    const [{ id }] = await harness.effects.list();
    await expect(harness.effects.release(id, OPERATOR)).rejects.toMatchObject({ code: 'outcome_unknown' });
    await harness.decide(wait.id, { action: 'deny', ...OPERATOR });
    tool.execute.mockImplementation(() => 'R2');
    expect((await chat('c', [[refund()]], BOB)).told).toEqual(['R2']);
  });

  test('is freed by a sure failure, a release and `within`, each time for a new idempotency key', async () => {
    const tool = refundTool({ once: { key: ({ order }) => order, within: 1500 } });
    tool.execute.mockRejectedValueOnce(new ToolError('No funds.'));
    const roles = { clerk: ['effects:read', 'effects:release'] };
    const { harness, chat, outcomes } = await open([tool], { roles });
    await chat('a', [[refund()]]);
    await chat('b', [[refund()]]);
    const clerk = harness.as({ ...BOB, roles: ['clerk'] });
    const stranger = harness.as({ id: 'eve', tenant: 'other', roles: ['clerk'] });
    const [{ id }] = await clerk.effects.list({ tool: 'refund', user: ANN, since: '1h' });
    expect([await stranger.effects.list(), await clerk.effects.list({ until: '1h' })]).toEqual([[], []]);
    await expect(stranger.effects.release(id)).rejects.toMatchObject({ code: 'effect_not_found' });
    await expect(harness.as(ANN).effects.list()).rejects.toMatchObject({ code: 'forbidden' });
    await expect(harness.effects.release(id, { user: ANN })).rejects.toMatchObject({ code: 'forbidden' });
    await expect(harness.effects.release(id)).rejects.toMatchObject({ code: 'invalid_options' });
    expect(await clerk.effects.release(id)).toMatchObject({ id, releasedAt: expect.any(String) });
    await chat('c', [[refund()]]);
    await sleep(1600);
    await chat('d', [[refund()]]);
    expect([new Set(keysOf(tool)).size, await outcomes()]).toEqual([
      4,
      ['succeeded', 'succeeded', 'succeeded', 'failed'],
    ]);
    expect(await Array.fromAsync(harness.audit.records())).toContainEqual(
      expect.objectContaining({ action: 'effect.release', who: BOB, object: id, verdict: 'allowed' }),
    );
  });

  test('is not taken by a call that waits for approval, and is checked again after it', async () => {
    const tool = refundTool({ ...ONCE, approval: true });
    const { harness, chat } = await open([tool]);
    const [first, second] = [await chat('a', [[refund()]]), await chat('b', [[refund()]], BOB)];
    await harness.decide(second.waits[0].id, { action: 'approve', ...OPERATOR });
    expect(JSON.parse((await harness.decide(first.waits[0].id, { action: 'approve', ...OPERATOR })).text)).toEqual([
      DONE,
    ]);
    expect((await chat('c', [[refund()]])).told).toEqual([DONE]);
    expect(await harness.effects.list()).toMatchObject([{ user: BOB, runId: second.id, approvedBy: ['operator'] }]);
  });

  test.each(['erasure', 'retention'])('outlives a deleted chat, and %s', async (how) => {
    const tool = refundTool(ONCE);
    const { harness, chat } = await open([tool]);
    const args = { amount: 5, reason: 'My son is ill' };
    await chat('a', [[refund(args)]]);
    expect(await harness.effects.list()).toMatchObject([{ args }]);
    await harness.sessions.delete('a', { user: ANN });
    const [{ id, at, ...entry }] = await harness.effects.list();
    expect(entry).toMatchObject({ args: { order: '17', amount: 5, reason: '[deleted]' }, user: ANN });
    expect((await chat('a', [[refund(args)]])).told).toEqual(matching(/^{"receipt":"R1"}\n\nNote/));
    await sleep(20);
    await (how === 'erasure' ? harness.erase(ANN) : harness.store.prune({ olderThan: '1ms' }));
    expect(await harness.effects.list()).toEqual([{ id, at, tool: 'refund', outcome: 'succeeded', approvedBy: [] }]);
    expect(await harness.effects.list({ user: ANN })).toEqual([]);
    expect([(await chat('b', [[refund(args)]])).told, keysOf(tool).length]).toEqual([[DONE], 1]);
  });

  test('follows a renamed tool through its alias', async () => {
    const store = await newStore();
    const [old, renamed] = [refundTool(ONCE), refundTool({ ...ONCE, name: 'pay_back', aliases: ['refund'] })];
    const [before, after] = [await openShop([old], { store }), await openShop([renamed], { store })];
    await before.chat('a', [[refund()]]);
    await after.chat('b', [
      [
        ['pay_back', { order: '17' }],
        ['pay_back', { order: '18' }],
      ],
    ]);
    await before.chat('c', [[refund({ order: '18' })]]);
    expect([keysOf(old).length, keysOf(renamed).length]).toEqual([1, 1]);
  });

  test('comes back with a backup, and a key that came later sends the same idempotency key', async () => {
    const [tool, folder] = [refundTool(ONCE), tempFolder()];
    const [from, store] = [join(folder, 'b.backup'), await newStore()];
    const lost = await open([tool]);
    await lost.chat('a', [[refund()]]);
    await lost.harness.store.backup(from);
    await lost.chat('b', [[refund({ order: '18' })]]);
    await restore(await deploy({ store, key: TEST_KEY, log() {} }), { from, withoutErasures: true });
    const { chat } = await openShop([tool], { store });
    expect((await chat('c', [[refund(), refund({ order: '18' })]], BOB)).told).toEqual([DONE, RECEIPT]);
    expect(keysOf(tool)[2]).toBe(keysOf(tool)[1]);
  });
});

describeWithPostgres('a move', () => {
  test('carries the ledger', async () => {
    const [store, url] = [await newSqlite(), await newPostgres()];
    const before = await openShop([refundTool(ONCE)], { store });
    await before.chat('a', [[refund()]]);
    const entries = await before.harness.effects.list();
    await before.harness.close();
    await move(await deploy({ store, key: TEST_KEY, log() {} }), url);
    const { harness, chat } = await openShop([refundTool(ONCE)], { store: url });
    expect([await harness.effects.list(), (await chat('b', [[refund()]], BOB)).told]).toEqual([entries, [DONE]]);
  });
});

describe('bad input', () => {
  test.each([
    [{ once: ['ordr'] }, /names "ordr", which is not in its input schema/],
    [{ once: [] }, /a list of argument names/],
    [{ once: 'order' }, /a list of argument names/],
    [{ once: { key: ['order'], within: 0 } }, /above 0/],
    [{ ...ONCE, effect: 'read' }, /it is a read/],
  ])('%o is a config error', (more, message) => expect(openShop([refundTool(more)])).rejects.toThrow(message));

  test.each([
    [ONCE, {}],
    [ONCE, { order: ' ' }],
    [{ once: ({ order }) => order }, {}],
  ])('a missing key refuses the call', async (more, args) => {
    const tool = refundTool(more);
    const { chat } = await openShop([tool]);
    expect([(await chat('s', [[['refund', args]]])).told, keysOf(tool)]).toEqual([
      matching(/^Not run.*is missing/),
      [],
    ]);
  });
});

describe("a workflow's step", () => {
  const start = async (run, tools = []) => {
    const shop = await openShop(tools, { workflows: [run.steps ? run : defineWorkflow({ name: 'w', run })] });
    return { ...shop, go: (input) => shop.harness.execute({ workflow: 'w', input, user: ANN }) };
  };

  test("gives the first result, and does not undo another run's effect", async () => {
    const [pay, compensate] = [vi.fn(() => 'paid'), vi.fn()];
    const { go } = await start(async (flow, { order, fails }) => {
      const result = await flow.step('pay', pay, { once: order, compensate });
      if (fails) throw new Error(`After ${result}.`);
    });
    await go({ order: 17 });
    expect((await go({ order: '17', fails: true })).error.message).toBe('After paid.');
    expect((await go({})).error).toMatchObject({ code: 'invalid_step' });
    expect([pay.mock.calls.length, compensate.mock.calls.length]).toEqual([1, 0]);
  });

  test("holds its tool's key when its fallback has done the work", async () => {
    const tool = refundTool(ONCE, () => Promise.reject(new ToolError('Down.')));
    const fallback = vi.fn(() => 'by hand');
    const { go, chat } = await start((flow) => flow.tool('pay', 'refund', { order: 17 }, { fallback }), [tool]);
    await go({});
    await go({});
    expect([(await chat('s', [[refund()]], BOB)).told, fallback.mock.calls.length]).toEqual([[DONE], 1]);
  });

  test('takes a key from a template', async () => {
    const tool = testTool('refund', 'write', undefined, { inputSchema: ORDER });
    const { go } = await start({ name: 'w', steps: [{ key: 'pay', tool: 'refund', once: '{{input.order}}' }] }, [tool]);
    for (const order of [1, 2, 1]) await go({ order });
    expect(keysOf(tool)).toHaveLength(2);
  });

  test('sends a key that does not depend on the order of steps', async () => {
    const store = await newSqlite();
    const [from, sent] = [join(tempFolder(), 'b.backup'), []];
    const open = async (where, names) => {
      const run = (flow) =>
        Promise.all(names.map((name) => flow.step(name, (call) => void sent.push(`${name} ${call.idempotencyKey}`))));
      return (await openShop([], { store: where, workflows: [defineWorkflow({ name: 'w', run })] })).harness;
    };
    const lost = await open(await newSqlite(), ['a', 'b']);
    await lost.submit({ workflow: 'w', input: {} });
    await lost.store.backup(from);
    await lost.work({ until: 'idle' });
    await restore(await deploy({ store, key: TEST_KEY, log() {} }), { from, withoutErasures: true });
    const harness = await open(store, ['b', 'a']);
    await harness.work({ until: 'idle' });
    await harness.decide((await harness.waits.list())[0].id, { action: 'approve', ...OPERATOR });
    expect([sent.length, new Set(sent).size]).toEqual([4, 2]);
  });
});
