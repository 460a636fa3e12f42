import { expect, test } from 'vitest';
import { TestClock } from '../../../test/support/clock.ts';
import { Breaker } from './breaker.ts';
import { Limiter } from './limiter.ts';
import { parseRate } from './rate.ts';

const { signal } = new AbortController();

test.for([
  ['10/minute', { count: 10, perMs: 60_000 }],
  ['5 / s', { count: 5, perMs: 1000 }],
  ['100/15m', { count: 100, perMs: 900_000 }],
  ['2/Day', { count: 2, perMs: 86_400_000 }],
  ...['0/s', '10', '10/week', '-1/s', '1/0s', 10].map((wrong) => [wrong, undefined]),
])('the rate %j is read as %j', ([text, rate]) => expect(parseRate(text)).toEqual(rate));

test('a rate lets its burst through at once, and the rest evenly', async () => {
  const clock = new TestClock();
  const [limiter, startMs] = [new Limiter({ rate: parseRate('3/s') }, clock), clock.nowMs()];
  const enter = () => limiter.enter('u', signal).then(() => clock.nowMs() - startMs);
  expect(await clock.until(Promise.all(Array.from({ length: 6 }, enter)))).toEqual([0, 0, 0, 333, 667, 1000]);
});

test('users take turns, and a full queue turns away the one who filled it', async () => {
  const limiter = new Limiter({ concurrency: 1, queue: 4 }, new TestClock());
  const [served, refused] = [[], []];
  limiter.tryEnter();
  const all = ['a1', 'a2', 'a3', 'a4', 'a5', 'b1', 'c1'].map(async (name) => {
    if (!(await limiter.enter(name[0], signal))) return void refused.push(name);
    served.push(name);
    limiter.leave();
  });
  limiter.leave();
  await Promise.all(all);
  expect([served, refused.toSorted()]).toEqual([
    ['a1', 'b1', 'c1', 'a2'],
    ['a3', 'a4', 'a5'],
  ]);
});

test('one who gives up waiting leaves no place taken', async () => {
  const [limiter, stop] = [new Limiter({ concurrency: 1 }, new TestClock()), new AbortController()];
  limiter.tryEnter();
  const waiting = limiter.enter('u', stop.signal);
  stop.abort();
  await expect(waiting).rejects.toThrow('aborted');
  limiter.leave();
  expect([limiter.queued, limiter.tryEnter(), limiter.tryEnter()]).toEqual([0, true, false]);
});

test('a breaker opens, lets one probe through after each longer rest, and closes', async () => {
  const clock = new TestClock();
  const breaker = new Breaker(clock, { failures: 2 });
  for (const outcome of ['failed', 'succeeded', 'failed']) breaker[outcome]();
  expect(breaker.isOpen).toBe(false);
  breaker.failed();
  expect([breaker.allows(), breaker.waitMs]).toEqual([false, 1000]);
  await clock.advance(1000);
  expect([breaker.allows(), breaker.allows()]).toEqual([true, false]);
  breaker.failed();
  expect(breaker.waitMs).toBe(2000);
  breaker.succeeded();
  expect([breaker.isOpen, breaker.allows()]).toEqual([false, true]);
});
