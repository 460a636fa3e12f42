import { describe, expect, test, vi } from 'vitest';
import { chatServer, streamOf } from '../../test/support/chat-server.ts';
import { TestClock } from '../../test/support/clock.ts';
import { openTestHarness } from '../../test/support/harness.ts';
import { freePort } from '../../test/support/ports.ts';
import { deploy } from '../app/harness.ts';
import { scriptedModel } from '../testing/index.ts';
import { ModelError } from './model.ts';

const failure = (code, retryAfterMs?) => new ModelError(code, 'It failed.', 'Wait.', { retryAfterMs });

/** Each model is `[script, options]`, and the agent lists them all in order. */
async function open(given, config = {}) {
  const clock = new TestClock();
  const scripted = Object.entries(given).map(([name, [script, options]]) => [
    name,
    { model: scriptedModel((request) => script(clock, request)), ...options },
  ]);
  const models = Object.fromEntries(scripted);
  const agents = { main: { model: Object.keys(models), instructions: 'Help.' } };
  const { harness } = await openTestHarness({ models, agents, ...config }, clock);
  const run = (task = {}) => harness.execute({ input: 'Go', ...task });
  const decisions = async ({ id }) =>
    (await harness.runs.events(id))
      .filter(({ type }) => type === 'model.routed')
      .map(({ model, reason }) => `${model}: ${reason}`);
  return { harness, clock, run, decisions, asked: (name) => models[name].model.requests };
}

const after = (ms, reply) => (clock) => clock.sleep(ms).then(() => reply);
const many = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

describe('routing', () => {
  test('a failing model is retried, left once its breaker opens, probed, and taken back', async () => {
    let reply = failure('model_overloaded');
    const { clock, run, decisions, asked } = await open({ first: [() => reply], second: [() => 'second'] });
    const runs = [await clock.until(run()), await clock.until(run()), await clock.until(run())];
    expect(asked('first')).toHaveLength(5);
    reply = 'first';
    await clock.advance(1000);
    runs.push(await clock.until(run()), await clock.until(run()));

    expect(await Promise.all(runs.map(decisions))).toEqual([
      ['first: first_choice', 'second: model_overloaded'],
      ['first: first_choice', 'second: breaker_open'],
      ['second: breaker_open'],
      ['first: probe'],
      ['first: first_choice'],
    ]);
  });

  test('an open breaker never fails a run that has no other model', async () => {
    let failures = 6;
    const { clock, run } = await open({ only: [() => (failures-- > 0 ? failure('model_overloaded') : 'ok')] });
    const runs = await clock.until(many(6, () => run()));
    expect(runs.map(({ status }) => status)).toEqual(Array(6).fill('completed'));
  });

  test.for([failure('no_quota'), failure('rate_limited', 18_000_000)])(
    'after $code with no near end, the next runs go straight to the fallback',
    async (error) => {
      const { clock, run, asked } = await open({ first: [() => error], second: [() => 'second'] });
      for (const _ of [1, 2]) expect((await clock.until(run(), 500)).text).toBe('second');
      expect(asked('first')).toHaveLength(1);
    },
  );

  test("one user's refused requests do not close the model to others", async () => {
    const script = (_, { messages }) => (messages[0].content.includes('bad') ? failure('bad_model_request') : 'first');
    const { clock, run } = await open({ first: [script], second: [() => 'second'] });
    await clock.until(many(10, () => run({ input: 'bad' })));
    expect((await clock.until(run())).text).toBe('first');
  });

  test('the first choice is left when its queue passes 5', async () => {
    const { clock, run, decisions } = await open({
      first: [after(100, 'first'), { concurrency: 1 }],
      second: [after(100, 'second')],
    });
    const runs = await clock.until(many(10, () => run()));

    expect(runs.filter(({ text }) => text === 'first')).toHaveLength(7);
    expect(await decisions(runs.find(({ text }) => text === 'second'))).toEqual(['second: queue_long']);
  });

  test('the rest are ranked by success over latency', async () => {
    let slowReply = 'slow';
    const { clock, run } = await open({
      first: [() => failure('no_quota')],
      slow: [(time) => after(900, slowReply)(time), { retry: { attempts: 0 } }],
      quick: [after(100, 'quick')],
    });
    const texts = [];
    for (slowReply of ['slow', failure('model_overloaded'), 'slow', 'slow'])
      texts.push((await clock.until(run())).text);
    expect(texts).toEqual(['slow', 'quick', 'quick', 'quick']);
  });

  test.for(['failing', 'slow', 'full'])(
    'with the first model %s for a third of 1,000 runs, all complete and traffic returns',
    { timeout: 120_000 },
    async (trouble) => {
      let isTroubled = false;
      const troubled = {
        failing: after(20, failure('model_overloaded')),
        slow: after(15_000, 'first'),
        full: after(5, failure('rate_limited', 2000)),
      };
      const first = (clock) => (isTroubled ? troubled[trouble] : after(200, 'first'))(clock);
      const { clock, run } = await open({
        first: [first, { concurrency: 8 }],
        second: [after(300, 'second'), { concurrency: 8 }],
      });
      // Ten runs arrive each second.
      const runs = await clock.until(
        many(1000, async (index) => {
          await clock.sleep(100 * index);
          isTroubled = index >= 333 && index < 666;
          return run({ user: { id: `u${index % 20}` } });
        }),
      );
      const byFirst = (from, to) => runs.slice(from, to).filter(({ text }) => text === 'first').length / (to - from);

      expect(runs.filter(({ status }) => status === 'completed')).toHaveLength(1000);
      expect(byFirst(0, 333)).toBe(1);
      expect(byFirst(333, 666)).toBeLessThan(0.15);
      expect(byFirst(900, 1000)).toBe(1);
    },
  );
});

describe('capacity', () => {
  test('the rate and the concurrency hold, and onRateLimit hears of each wait for the rate', async () => {
    const [starts, onRateLimit] = [[], vi.fn()];
    const script = (clock) => (starts.push(clock.nowMs()), after(100, 'ok')(clock));
    const { clock, run } = await open(
      { only: [script, { rateLimit: '2/minute', concurrency: 1 }] },
      { hooks: { onRateLimit } },
    );
    await clock.until(many(4, () => run()));

    expect(starts.map((ms) => ms - starts[0])).toEqual([0, 100, 30_000, 60_000]);
    expect(onRateLimit.mock.calls.map(([{ delayMs }]) => delayMs)).toEqual([30_000, 60_000]);
  });

  test('a full queue means the next model, and then `busy`, from which a run can be resumed', async () => {
    const [narrow, onRateLimit] = [{ concurrency: 1, queue: 1 }, vi.fn()];
    const { harness, clock, run } = await open(
      { first: [after(100, 'first'), narrow], second: [after(100, 'second'), narrow] },
      { hooks: { onRateLimit } },
    );
    const runs = await clock.until(many(5, () => run()));

    expect(runs.map(({ text, error }) => error?.code ?? text).toSorted()).toEqual([
      'busy',
      'first',
      'first',
      'second',
      'second',
    ]);
    expect(onRateLimit).toHaveBeenCalled();
    expect((await clock.until(harness.resume(runs.find(({ error }) => error).id))).status).toBe('completed');
  });

  test("one user's flood does not starve another", async () => {
    const { clock, run, asked } = await open({ only: [after(100, 'ok'), { concurrency: 1 }] });
    const flood = many(20, () => run({ user: { id: 'flood' } }));
    await clock.advance(10);
    await clock.until(Promise.all([flood, run({ user: { id: 'other' }, input: 'Mine' })]));
    expect(asked('only').findIndex(({ messages }) => messages[0].content.includes('Mine'))).toBe(2);
  });

  test('a run that is cancelled or refused in the queue frees its place', async () => {
    const onRateLimit = ({ run }) => (run.user.id === 'no' ? { refuse: 'Not now.' } : undefined);
    const { clock, run, asked } = await open(
      { only: [after(100, 'ok'), { concurrency: 1, rateLimit: '1/s' }] },
      { hooks: { onRateLimit } },
    );
    const stop = new AbortController();
    const first = run();
    await clock.advance(10);
    const others = [run({ signal: stop.signal }), run({ user: { id: 'no' } })];
    await clock.advance(10);
    stop.abort();
    const runs = await clock.until(Promise.all([first, ...others, run()]));

    expect(runs.map(({ status }) => status)).toEqual(['completed', 'cancelled', 'stopped', 'completed']);
    expect(asked('only')).toHaveLength(2);
  });
});

describe('windows', () => {
  const longSession = (harness) =>
    harness.sessions.import({
      session: 's',
      messages: Array.from({ length: 120 }, (_, index) => ({
        role: index % 2 ? 'assistant' : 'user',
        content: `Turn ${index}. ${'word '.repeat(500)}`,
      })),
    });
  const DOWN = [() => failure('model_unreachable'), { contextWindow: 128_000 }];

  test('a 60k thread is fitted to a 32k fallback when the 128k first choice is down', async () => {
    const { harness, clock, run, asked } = await open({
      first: DOWN,
      small: [() => 'small', { contextWindow: 32_000 }],
    });
    await longSession(harness);

    // The clock would race ahead while the compactor is being imported.
    expect(await clock.until(run({ session: 's', limits: { time: Infinity } }))).toMatchObject({
      status: 'completed',
      text: 'small',
    });
    expect(asked('first')[0].inputTokens).toBeGreaterThan(55_000);
    expect(Math.max(...asked('small').map(({ inputTokens }) => inputTokens))).toBeLessThan(32_000);
  });

  test('a fallback that is too small is skipped for one with room', async () => {
    const { harness, clock, run, asked } = await open({
      first: DOWN,
      small: [() => 'small', { contextWindow: 32_000 }],
      large: [() => 'large'],
    });
    await longSession(harness);
    expect([(await clock.until(run({ session: 's' }))).text, asked('small').length]).toEqual(['large', 0]);
  });
});

test("vLLM's window is read from its list of models, and the config can only lower it", async () => {
  const server = await chatServer((_, response) => void response.end('{"data":[{"id":"mock","max_model_len":8192}]}'));
  const windowWith = async (contextWindow) => {
    const route = (await deploy({ models: { main: { ...server.model, provider: 'vllm', contextWindow } } })).routes.get(
      'main',
    );
    await route.lookUpWindow();
    return route.contextWindow;
  };
  expect(await Promise.all([undefined, 4000, 32_000].map(windowWith))).toEqual([8192, 4000, 8192]);
});

describe('Ollama', () => {
  const agents = { main: { model: 'main', instructions: 'Help.' } };
  async function ollama({ window = 2048, isPulled = true } = {}) {
    let isLoaded = false;
    const server = await chatServer(async (_, response, __, { url }) => {
      if (url === '/api/ps')
        return void response.end(
          JSON.stringify({ models: isLoaded ? [{ name: 'qwen3:latest', context_length: window }] : [] }),
        );
      if (!isPulled) return void response.writeHead(404).end('{"error":"model \'qwen3\' not found"}');
      if (url !== '/api/generate') return streamOf({ content: 'Hi' });
      await new Promise((resolve) => setTimeout(resolve, 300));
      isLoaded = true;
      return void response.end('{"done_reason":"load"}');
    });
    vi.stubEnv('OLLAMA_HOST', new URL(server.baseUrl).host);
    return {
      ...server,
      ...(await openTestHarness({
        models: { main: { provider: 'ollama', model: 'qwen3', idleTimeout: 100 } },
        agents,
      })),
    };
  }

  test('is asked once for its window, and may take longer than `idleTimeout` to load', async () => {
    const { harness, requests } = await ollama();
    for (const _ of [1, 2]) expect((await harness.execute({ input: 'Go' })).text).toBe('Hi');
    expect(requests.map(({ url }) => url)).toEqual([
      '/api/ps',
      '/api/generate',
      '/api/ps',
      ...Array(2).fill('/v1/chat/completions'),
    ]);
  });

  test.for([2048, 'unknown'])(
    'is never sent more than its window (%s), which it would cut silently',
    async (window) => {
      const { harness, requests } = await ollama({ window: Number(window) || null });
      for (let turn = 0; turn < 12; turn++) await harness.execute({ session: 's', input: 'word '.repeat(400) });
      const words = requests.map(({ raw }) => raw.split('word').length);
      expect(Math.max(...words)).toBeLessThan(Number(window) || 4096);
      expect(Math.max(...words)).toBeGreaterThan(400);
    },
  );

  test('errors name `ollama pull` and `ollama serve`', async () => {
    const { harness } = await ollama({ isPulled: false });
    expect((await harness.execute({ input: 'Go' })).error.hint).toContain('ollama pull qwen3');

    vi.stubEnv('OLLAMA_HOST', `127.0.0.1:${await freePort()}`);
    const stopped = await openTestHarness({ models: { main: 'ollama/qwen3' }, retry: { attempts: 0 }, agents });
    expect((await stopped.harness.execute({ input: 'Go' })).error.hint).toContain('ollama serve');
  });
});

test.for([
  [{ inputTokens: 7, outputTokens: 2.5 }, [7, 3, 0]],
  [{ inputTokens: 7, outputTokens: null, cachedTokens: NaN, cost: NaN }, [7, 0, 0]],
  [undefined, [0, 0, 0]],
] as const)('a model of your own may give the usage %j', async ([usage, [inputTokens, outputTokens, cachedTokens]]) => {
  const main = { generate: async () => ({ text: 'Hi', calls: [], usage }) };
  const agents = { main: { model: 'main', instructions: 'Help.' } };
  const { harness } = await openTestHarness({ models: { main }, agents });
  const run = await harness.execute({ input: 'Go' });
  expect([run.status, run.usage]).toEqual(['completed', { inputTokens, outputTokens, cachedTokens }]);
});
