import { expect, test, vi } from 'vitest';
import { defineWorkflow } from '../../src/index.ts';
import { statusOf } from '../../src/kernel/plugin/http-error.ts';
import { openTestHarness } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';

const user = { id: 'ann' };
const task = { workflow: 'charge', input: { order: 17, note: 'secret' }, user, session: 'chat', idempotencyKey: 'k' };
const CONFLICT = { code: 'idempotency_conflict' };

onEachStore('task keys', (newStore) => {
  async function open() {
    const ran = vi.fn(() => 'secret receipt');
    const workflows = ['charge', 'ship'].map((name) => defineWorkflow({ name, run: (flow) => flow.step(name, ran) }));
    const events = { paid: { workflow: 'ship' }, packed: { workflow: 'ship', user: { id: 'logistics' } } };
    return { ran, ...(await openTestHarness({ store: await newStore(), workflows, events })) };
  }

  test.for(['execute', 'submit'])('%s refuses a key for other work, also once the chat is deleted', async (send) => {
    const { harness, ran } = await open();
    const first = await harness.execute(task);
    async function check() {
      for (const other of [{ workflow: 'ship' }, { input: { order: 18 } }, { session: 'other' }])
        await expect(harness[send]({ ...task, ...other })).rejects.toMatchObject(CONFLICT);
      const again = await harness[send]({ ...task, input: { note: 'secret', order: 17 }, session: undefined });
      expect(again).toMatchObject({ id: first.id, status: 'completed', usage: first.usage });
      return JSON.stringify(again);
    }
    expect(await check()).toContain('secret');
    await harness.as(user).sessions.delete('chat');
    expect(await check()).not.toContain('secret');
    await harness.work({ until: 'idle' });
    expect(ran).toHaveBeenCalledOnce();
    expect(await harness.runs.list()).toEqual([]);
  });

  test('of two tasks that race for a key, one runs and the other is a 422', async () => {
    const { harness, ran } = await open();
    const other = { ...task, workflow: 'ship', session: 'other' };
    const ends = await Promise.allSettled([harness.execute(task), harness.execute(other)]);
    expect(ends.flatMap((end) => (end.status === 'rejected' ? [statusOf(end.reason)] : []))).toEqual([422]);
    expect(ran).toHaveBeenCalledOnce();
  });

  test('erasure removes what a deletion has kept', async () => {
    const { harness, ran } = await open();
    await harness.execute(task);
    await harness.as(user).sessions.delete('chat');
    await harness.erase(user);
    await harness.execute({ ...task, workflow: 'ship' });
    expect(ran).toHaveBeenCalledTimes(2);
  });

  test('an event that comes again starts nothing, whatever its data and although its chat is deleted', async () => {
    const { harness, ran } = await open();
    const deliver = async (data) => {
      const [run] = await harness.emit({ type: 'paid', id: '1', data, user, session: 'chat' });
      await harness.work({ until: 'idle' });
      return run.id;
    };
    const id = await deliver('first');
    expect(await deliver('second')).toBe(id);
    await harness.as(user).sessions.delete('chat');
    expect([await deliver('first'), await deliver('third')]).toEqual([id, id]);
    expect(ran).toHaveBeenCalledOnce();
  });

  test('each tenant has its own event ids', async () => {
    const { harness } = await open();
    for (const tenant of ['acme', 'globex', undefined, 'acme'])
      await harness.emit({ type: 'packed', id: '1', data: 17, user: { id: 'shop', tenant } });
    expect(await harness.runs.list()).toHaveLength(3);
  });
});
