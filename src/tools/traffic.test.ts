import { describe, expect, test } from 'vitest';
import { TestClock } from '../../test/support/clock.ts';
import { calling, never, openAgent, openTestHarness, testTool } from '../../test/support/harness.ts';
import { ToolError } from '../base/errors.ts';

async function open(...tools) {
  const clock = new TestClock();
  const { harness, logged } = await openTestHarness(
    { tools: tools.map((make) => make(clock)), retry: { attempts: 0 } },
    clock,
  );
  const start = (name, args = {}, user = 'u') =>
    harness.tools
      .call(name, args, { user: typeof user === 'string' ? { id: user } : user })
      .catch(({ problem }) => problem);
  // Loads what a first call imports, so that the clock does not run ahead meanwhile.
  await start('none');
  return { harness, logged, clock, start, call: (...given) => clock.until(start(...given)) };
}

describe('rate and concurrency', () => {
  test('calls past the rate wait their turn, for all users together', async () => {
    const { clock, start } = await open((time) => testTool('t', 'write', () => time.nowMs(), { rateLimit: '2/10s' }));
    const startMs = clock.nowMs();
    const times = await clock.until(Promise.all(['a', 'b', 'c', 'd'].map((user) => start('t', {}, user))));
    expect(times.map((ms) => ms - startMs).sort((a, b) => a - b)).toEqual([0, 0, 5000, 10_000]);
  });

  test('a wait of over a minute is a failure that says how long', async () => {
    const { call } = await open(() => testTool('t', 'read', undefined, { rateLimit: '1/hour' }));
    expect([await call('t'), await call('t')]).toEqual(['done', expect.stringContaining('another 60 minutes')]);
  });

  test("the cap holds, and waiting for it does not use up a write's deadline", async () => {
    let [running, most] = [0, 0];
    const work = (time) => async () => {
      most = Math.max(most, ++running);
      await time.sleep(800);
      return (running--, 'done');
    };
    const { clock, start } = await open((time) =>
      testTool('t', 'write', work(time), { concurrency: 2, timeout: '1s' }),
    );
    const results = await clock.until(Promise.all(Array.from({ length: 7 }, () => start('t'))));
    expect([results, most]).toEqual([Array(7).fill('done'), 2]);
  });

  test('a place comes back after a timeout, a throw and a cancel in the queue', async () => {
    const execute = ({ id }) => (id === 'hang' ? never() : id === 'throw' ? Promise.reject(new Error('no')) : 'done');
    const { harness, clock, start, call } = await open(() => testTool('t', 'read', execute, { concurrency: 1 }));
    const hung = start('t', { id: 'hang' });
    await clock.settle();
    const cancel = new AbortController();
    const queued = harness.tools.call('t', {}, { signal: cancel.signal }).catch(({ code }) => code);
    await clock.settle();
    cancel.abort();
    expect(await clock.until(Promise.all([hung, queued]))).toEqual([expect.stringContaining('no result'), 'cancelled']);
    await call('t', { id: 'throw' });
    expect(await call('t')).toBe('done');
  });
});

describe('breaker', () => {
  const breaker = { failures: 2, rest: '10s' };

  test.each([
    ['passing faults', () => Promise.reject(new ToolError('503', { retryable: true }))],
    ['timeouts', never],
  ])('opens after %s, sends calls to the fallback, and closes when a try works', async (_name, fail) => {
    let isDown = true;
    const main = testTool('t', 'read', () => (isDown ? fail() : 'main'), { breaker, fallback: 'spare', timeout: '1s' });
    const { call, clock, logged } = await open(
      () => main,
      () => testTool('spare', 'read', () => 'spare'),
    );
    for (let calls = 0; calls < 4; calls++) expect(await call('t')).toBe('spare');
    expect(main.execute).toHaveBeenCalledTimes(2);
    expect(logged.filter(({ code }) => code === 'tool_breaker_opened')).toHaveLength(1);
    isDown = false;
    await clock.advance(10_000);
    expect([await call('t'), await call('t')]).toEqual(['main', 'main']);
  });

  test("one user's refused calls do not open it", async () => {
    const execute = ({ id }) =>
      id ? Promise.reject(id === 'bug' ? new TypeError('x') : new ToolError('404')) : 'done';
    const { call } = await open(() => testTool('t', 'read', execute, { breaker }));
    for (const id of ['bug', 'bug', 'bug', 'gone', 'gone', 'gone']) await call('t', { id });
    expect(await call('t', {}, 'other')).toBe('done');
  });
});

describe('cache', () => {
  const counting = (more) => {
    let count = 0;
    return () => testTool('t', 'read', () => ++count, more);
  };

  test('is keyed by tenant, user, roles and arguments, and runs out', async () => {
    const { call, clock } = await open(counting({ cache: '10s' }));
    const others = ['v', { id: 'u', tenant: 'x' }, { id: 'u', roles: ['admin'] }];
    const results = [await call('t'), await call('t'), await call('t', { id: '1' })];
    for (const user of others) results.push(await call('t', {}, user));
    expect(results).toEqual([1, 1, 2, 3, 4, 5]);
    await clock.advance(10_000);
    expect(await call('t')).toBe(6);
  });

  test('a hit uses none of the rate, and a failure is not kept', async () => {
    const results = [() => Promise.reject(new ToolError('down')), () => 'up'];
    const { call } = await open(() =>
      testTool('t', 'read', () => results.shift()(), { cache: true, rateLimit: '2/day' }),
    );
    expect([await call('t'), await call('t'), await call('t')]).toEqual([expect.stringContaining('down'), 'up', 'up']);
  });

  test("a user's write drops their cached reads, and nobody else's", async () => {
    const { call } = await open(counting({ cache: true }), () => testTool('w', 'write'));
    expect([await call('t'), await call('t', {}, 'v')]).toEqual([1, 2]);
    await call('w');
    expect([await call('t'), await call('t', {}, 'v')]).toEqual([3, 2]);
  });

  test('an agent reads afresh after its write', async () => {
    const tools = [counting({ cache: true })(), testTool('w', 'write')];
    const { harness } = await openAgent([calling('t'), calling('w'), calling('t'), 'Done.'], { tools });
    await harness.execute({ input: 'Go' });
    expect(tools[0].execute).toHaveBeenCalledTimes(2);
  });

  test('erasing a user drops what was cached for them', async () => {
    const { harness } = await openTestHarness({ tools: [counting({ cache: true })()] });
    const user = { id: 'u' };
    await harness.tools.call('t', {}, { user });
    await harness.erase(user);
    expect(await harness.tools.call('t', {}, { user })).toBe(2);
  });
});
