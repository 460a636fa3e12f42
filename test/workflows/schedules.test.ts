import { describe, expect, test, vi } from 'vitest';
import { SqlStore } from '../../src/kernel/stores/sql-store.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { TestClock } from '../support/clock.ts';
import { OPERATOR, openTestHarness } from '../support/harness.ts';
import { newSqlite, onEachStore } from '../support/stores.ts';
import { openFlow } from './open-flow.ts';

const HOUR_MS = 3_600_000;

/** A schedule on a clock that starts at midnight UTC on 1 January 2030. `workAfter` is a worker that comes by. */
async function openSchedule(schedule, body = (_flow) => {}, shared = {}) {
  const fired = [];
  const run = async (flow, { at }) => {
    await flow.step('note', () => fired.push(at));
    await body(flow);
  };
  const opened = await openFlow(run, {
    schedules: { s: { cron: '0 * * * *', task: { workflow: 'w' }, ...schedule } },
    ...shared,
  });
  async function workAfter(delayMs) {
    await opened.clock.advance(delayMs);
    await opened.clock.until(opened.harness.work({ until: 'idle' }));
    return fired.map((at) => at.slice(11, 16));
  }
  await workAfter(0);
  return { ...opened, fired, workAfter };
}

onEachStore('several workers', (newStore) => {
  test('fire each time of a schedule once', async () => {
    const fired = [];
    const config = {
      store: await newStore(),
      workflows: [{ name: 'w', run: (flow, { at }) => flow.step('note', () => fired.push(Date.parse(at))) }],
      schedules: { s: { cron: '* * * * * *', overlap: 'allow', missed: 'all', task: { workflow: 'w' } } },
    };
    for (let count = 0; count < 3; count++) void (await openTestHarness(config)).harness.work();
    await expect.poll(() => fired.length).toBeGreaterThanOrEqual(3);
    const [first, ...rest] = fired.slice(0, 3).toSorted((a, b) => a - b);
    expect(rest).toEqual([first + 1000, first + 2000]);
  });
});

describe('a schedule', () => {
  test.each([
    [undefined, ['03:00']],
    ['skip', []],
    ['all', ['01:00', '02:00', '03:00']],
  ])('with missed: %s, after three and a half hours without a worker', async (missed, expected) => {
    const { workAfter } = await openSchedule({ missed });
    expect(await workAfter(3.5 * HOUR_MS)).toEqual(expected);
    expect(await workAfter(0.5 * HOUR_MS)).toEqual([...expected, '04:00']);
  });

  test.each([
    [undefined, ['01:00'], ['01:00'], ['completed']],
    ['queue', ['01:00'], ['01:00', '02:00'], ['waiting', 'completed']],
    ['allow', ['01:00', '02:00'], ['01:00', '02:00'], ['completed', 'waiting']],
    ['interrupt', ['01:00', '02:00'], ['01:00', '02:00'], ['completed', 'cancelled']],
  ])('with overlap: %s, while the run before still waits', async (overlap, during, after, statuses) => {
    const { workAfter, harness } = await openSchedule({ overlap }, (flow) => flow.ask('q', 'Well?'));
    await workAfter(HOUR_MS);
    expect(await workAfter(HOUR_MS)).toEqual(during);
    const [latest] = await harness.waits.list();
    await harness.decide(latest.id, { action: 'approve', ...OPERATOR });
    expect(await workAfter(1000)).toEqual(after);
    expect((await harness.runs.list()).map((run) => run.status)).toEqual(statuses);
  });

  test.each([
    ['skipped', '30 2 9-11 3 *', ['03-09T07:30', '03-10T07:00', '03-11T06:30']],
    ['repeated', '30 1 2-4 11 *', ['11-02T05:30', '11-03T05:30', '11-04T06:30']],
  ])('fires once on the day when its local time is %s', async (_, cron, expected) => {
    const { workAfter, fired, clock } = await openSchedule({ cron, timezone: 'America/New_York' });
    await workAfter(Date.parse(`2030-${expected[0]}Z`) - clock.nowMs() - HOUR_MS);
    for (let halfHours = 0; halfHours < 110; halfHours++) await workAfter(HOUR_MS / 2);
    expect(fired.map((at) => at.slice(5, 16))).toEqual(expected);
  });

  test.each(['before', 'after'])('whose worker fails %s storing the run still fires once', async (when) => {
    const { workAfter } = await openSchedule({ missed: 'skip' });
    const { post } = SqlStore.prototype;
    vi.spyOn(SqlStore.prototype, 'post').mockImplementationOnce(async function (...args) {
      if (when === 'after') await post.apply(this, args);
      throw new Error('Cut off.');
    });
    await expect(workAfter(HOUR_MS)).rejects.toThrow('Cut off.');
    expect(await workAfter(HOUR_MS / 2)).toEqual(['01:00']);
  });

  test('whose cron has changed owes nothing for the past', async () => {
    const shared = { store: await newSqlite(), clock: new TestClock() };
    await (await openSchedule({ cron: '0 9 * * *' }, undefined, shared)).workAfter(5 * HOUR_MS);
    expect((await openSchedule({ cron: '0 3 * * *' }, undefined, shared)).fired).toEqual([]);
  });

  test('that goes back to an earlier cron owes nothing for the time in between', async () => {
    const shared = { store: await newSqlite(), clock: new TestClock() };
    const open = (cron) => openSchedule({ cron, missed: 'all' }, undefined, shared);
    await (await open('0 * * * *')).workAfter(0.1 * HOUR_MS);
    await (await open('30 * * * *')).workAfter(5 * HOUR_MS);
    expect(await (await open('0 * * * *')).workAfter(HOUR_MS)).toEqual(['06:00']);
  });

  test.each([
    ['once', 1],
    ['skip', 1],
    ['all', 0],
  ])('with missed: %s, alerts of the firings that it drops', async (missed, count) => {
    const { workAfter, logged } = await openSchedule({ missed });
    await workAfter(3.5 * HOUR_MS);
    expect(logged.filter(({ code, alert }) => alert && code === 'schedule_skipped')).toHaveLength(count);
  });

  test.each([
    [{ cron: '61 * * * *' }, /the cron of "s" is wrong/],
    [{ cron: 'daily at nine' }, /the cron of "s" is wrong/],
    [{ cron: '0 0 31 2 *' }, /no time that comes round/],
    [{ timezone: 'Beijing' }, /timezone is wrong.*Asia\/Shanghai/s],
    [{ overlap: 'parallel' }, /one of skip, queue/],
    [{ task: { workflow: 'ww' } }, /"ww" is not a workflow.*"w"/s],
  ])('with %j is refused at the start', (schedule, message) => expect(openSchedule(schedule)).rejects.toThrow(message));
});

describe('a delayed task', () => {
  test('starts at its time, holds up no other task of its session, and can be cancelled', async () => {
    const seen = [];
    const { harness, clock, start } = await openFlow((flow, input) => flow.step('a', () => seen.push(input)));
    const submit = (input, when) => harness.submit({ workflow: 'w', input, session: 's', ...when });
    const work = () => clock.until(harness.work({ until: 'idle' }));
    expect(await submit('at', { at: '2030-01-01T10:00:00+08:00' })).toMatchObject({
      startsAt: '2030-01-01T02:00:00.000Z',
    });
    await submit('delay', { delay: '1h' });
    const dropped = await submit('dropped', { delay: '1h' });
    await work();
    await start('now', { session: 's', whenBusy: 'reject' });
    expect((await clock.until(harness.cancel(dropped.id))).status).toBe('cancelled');
    for (const expected of [
      ['now', 'delay'],
      ['now', 'delay', 'at'],
    ]) {
      await clock.advance(HOUR_MS);
      await work();
      expect(seen).toEqual(expected);
    }
  });

  test.each([
    { at: '2030-01-01T10:00' },
    { at: new Date('x') },
    { delay: -1 },
    { delay: Infinity },
    { delay: 1, at: new Date() },
    { priority: 0.5 },
  ])('with %j is refused', async (when) => {
    const { harness } = await openFlow(() => {});
    await expect(harness.submit({ workflow: 'w', input: 1, ...when })).rejects.toMatchObject({ code: 'invalid_task' });
  });
});

onEachStore('the queue', (newStore) => {
  test('serves priorities first, and then each user in turn', async () => {
    const seen = [];
    const workflows = [{ name: 'w', run: (flow, input) => flow.step('a', () => seen.push(input)) }];
    const { harness } = await openTestHarness({ store: await newStore(), workflows });
    const priorities = { z: -1, u: 5 };
    for (const input of ['z1', 'a1', 'a2', 'a3', 'a4', 'b1', 'b2', 'c1', 'u1'])
      await harness.submit({ workflow: 'w', input, user: { id: input[0] }, priority: priorities[input[0]] });
    await harness.work({ until: 'idle', concurrency: 1 });
    expect(seen.join(' ')).toBe('u1 a1 b1 c1 a2 b2 a3 a4 z1');
  });
});

test('a worker drives no more runs at once than its concurrency', async () => {
  let [running, most] = [0, 0];
  const { harness, clock } = await openFlow((flow) =>
    flow.step('a', async () => {
      most = Math.max(most, ++running);
      await clock.sleep(1000);
      running--;
    }),
  );
  for (let count = 0; count < 8; count++) await harness.submit({ workflow: 'w', input: count });
  await clock.until(harness.work({ until: 'idle', concurrency: 3 }));
  expect([most, (await harness.runs.list({ status: 'completed' })).length]).toEqual([3, 8]);
  await expect(harness.work({ concurrency: 0 })).rejects.toThrow(/whole number above 0/);
});

describe('an event', () => {
  async function openEvents() {
    const [run, model] = [vi.fn((flow, input) => [flow.run.user.id, input]), scriptedModel(() => 'Noted.')];
    const opened = await openFlow(run, {
      models: { model },
      agents: { clerk: { model: 'model', instructions: 'Help.' } },
      roles: { sender: ['events:emit'] },
      events: {
        'order.paid': { workflow: 'w' },
        'order.*': { agent: 'clerk', input: 'Tell the shop.', user: { id: 'shop' } },
      },
    });
    return { ...opened, run, model };
  }

  test('starts each task that listens for it, once however often it is delivered', async () => {
    const { harness, clock, run, model } = await openEvents();
    const event = { type: 'order.paid', id: 'e1', data: { order: 17 }, user: { id: 'u1' } };
    const [[first]] = await Promise.all([harness.emit(event), harness.emit(event)]);
    await clock.until(harness.work({ until: 'idle' }));
    expect((await harness.emit(event))[0]).toMatchObject({
      id: first.id,
      output: ['u1', { event: 'order.paid', data: { order: 17 } }],
    });
    expect([run.mock.calls.length, model.requests.length]).toEqual([1, 1]);
    expect(model.requests[0].messages.at(-1).content).toContain(
      '{"event":"order.paid","input":"Tell the shop.","data":{"order":17}}',
    );
    await expect(harness.emit({ type: 'ordre.paid' })).rejects.toMatchObject({ code: 'unknown_event' });
  });

  test("from a user needs a permission, cannot name another user, and shows nobody else's run", async () => {
    const { harness } = await openEvents();
    const [sender, event] = [harness.as({ id: 's', roles: ['sender'] }), { type: 'order.paid' }];
    await expect(harness.as({ id: 'x' }).emit(event)).rejects.toMatchObject({ code: 'forbidden' });
    await expect(sender.emit({ ...event, user: { id: 'admin' } })).rejects.toMatchObject({ code: 'forbidden' });
    expect((await sender.emit(event)).map((run) => run.user)).toEqual([{ id: 's' }]);
  });
});
