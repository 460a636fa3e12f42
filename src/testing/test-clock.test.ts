import { expect, onTestFinished, test, vi } from 'vitest';
import { createHarness, defineWorkflow } from '../index.ts';
import { testClock } from './index.ts';

async function open(config: object) {
  const clock = testClock({ now: '2030-01-01T00:30:00Z' });
  const harness = await createHarness({ store: ':memory:', clock, ...config });
  onTestFinished(() => harness.close());
  return { clock, harness };
}

test.for([false, true])('one jump passes through every sleep at its own time, with a worker: %s', async (works) => {
  const woke = [];
  const hourly = defineWorkflow({
    name: 'hourly',
    async run(flow) {
      for (const n of [1, 2, 3]) {
        await flow.sleep(`sleep-${n}`, '1h');
        await flow.step(`note-${n}`, () => woke.push(clock.now().getUTCHours()));
      }
    },
  });
  const { clock, harness } = await open({ workflows: [hourly] });
  if (works) void harness.work();
  const { id } = await harness.submit({ workflow: 'hourly', input: {} });

  await clock.advance('2h');
  expect(woke).toEqual([1, 2]);
  expect((await harness.runs.get(id)).status).toBe('waiting');
  await clock.advance('1h');
  expect((await harness.runs.get(id)).status).toBe('completed');
});

test('a schedule fires for each of its times, and a delayed task starts', async () => {
  const days = [];
  const report = defineWorkflow({ name: 'report', run: () => void days.push(clock.now().getUTCDate()) });
  const schedules = { daily: { cron: '0 9 * * *', task: { workflow: 'report' } } };
  const { clock, harness } = await open({ workflows: [report], schedules });
  await harness.submit({ workflow: 'report', input: {}, delay: '1d' });

  await clock.advance('3d');
  expect(days).toEqual([1, 2, 2, 3]);
});

test('timers ring once, and not after they were called off', async () => {
  const [clock, rung, calledOff] = [testClock(), vi.fn(), vi.fn()];
  clock.after(3_600_000, rung);
  clock.after(3_600_000, calledOff)();
  await clock.advance('30m');
  expect(rung).not.toHaveBeenCalled();
  await Promise.all([clock.advance('30m'), clock.advance('30m')]);
  expect([rung.mock.calls.length, calledOff.mock.calls.length]).toEqual([1, 0]);
});

test('a wrong duration, a wrong start and a store with its own time are refused', async () => {
  await expect(testClock().advance('soon')).rejects.toThrow('is not a duration');
  expect(() => testClock({ now: 'Tuesday' })).toThrow('is not a time');
  await expect(open({ store: 'postgres://localhost/unused' })).rejects.toThrow('cannot move the time');
});
