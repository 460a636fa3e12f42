import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { TestClock } from '../../../test/support/clock.ts';
import { calling, never, openTestHarness, testTool } from '../../../test/support/harness.ts';
import { onEachStore } from '../../../test/support/stores.ts';
import { deploy } from '../../app/harness.ts';
import { scriptedModel } from '../../testing/index.ts';

// A token of output costs a tenth of a cent.
const price = { input: 0, output: 1000 };
const using = (outputTokens, reply = { text: 'Done.' }) => ({ ...reply, usage: { outputTokens } });

async function open(script, { agent = {}, clock, ...config } = {}) {
  const model = scriptedModel(script);
  const main = { model: 'main', instructions: 'Help.', tools: ['look'], ...agent };
  let looks = 0;
  const tools = [testTool('look', 'read', () => `look ${looks++}`)];
  return {
    model,
    ...(await openTestHarness(
      { models: { main: { model, price } }, tools, agents: { main, other: main }, ...config },
      clock,
    )),
  };
}

describe('prices', () => {
  const routeOf = async (model) => (await deploy({ models: { main: { apiKey: 'key', ...model } } })).routes.get('main');
  const usage = (inputTokens, cachedTokens, outputTokens) => ({ inputTokens, cachedTokens, outputTokens });

  test('come from the list, with its cached rate, its long-context tier and its window', async () => {
    const [mini, pro] = [
      await routeOf({ provider: 'openai', model: 'gpt-5-mini' }),
      await routeOf({ provider: 'gemini', model: 'gemini-2.5-pro' }),
    ];
    expect(mini.price(usage(1e5, 4e4, 1e3))).toBeCloseTo(0.06 * 0.25 + 0.04 * 0.025 + 0.001 * 2, 9);
    expect([1e5, 3e5].map((tokens) => pro.price(usage(tokens, 0, 0)))).toEqual([0.125, 0.75]);
    expect(mini).toMatchObject({ contextWindow: 400_000, windowIsAssumed: false });
  });

  test('in the config come first', async () => {
    const route = await routeOf({
      provider: 'openai',
      model: 'gpt-5-mini',
      price: { input: 10, output: 20, cachedInput: 1 },
    });
    expect(route.price(usage(2e6, 1e6, 1e6))).toBe(31);
  });

  test.for([{ limits: { cost: 1 } }, { budgets: [{ per: 'user', cost: 1, every: 'day' }] }])(
    'are needed by %j',
    async (config) => {
      const models = { main: { provider: 'openai', model: 'unlisted', apiKey: 'key' } };
      await expect(
        deploy({ models, agents: { main: { model: 'main', instructions: 'Help.' } }, ...config }),
      ).rejects.toThrow('has no price');
    },
  );
});

describe("a run's limits", () => {
  const spendAll = ({ settings }) => {
    const tokens = Math.min(300, settings.maxOutputTokens ?? 300);
    return { ...using(tokens, calling('look')), cutOff: tokens < 300 };
  };

  test('no call starts whose worst case would pass the cost limit, and a higher one lets the run go on', async () => {
    const { harness, model } = await open(spendAll, { agent: { settings: { maxOutputTokens: 300 } } });
    const run = await harness.execute({ agent: 'main', input: 'Go', limits: { cost: 1 } });
    expect([run.status, run.error.code, model.requests.length]).toEqual(['stopped', 'cost_limit', 3]);
    expect(run.usage.cost).toBeCloseTo(0.9);
    expect((await harness.resume(run.id, { limits: { cost: 1.3 } })).usage.cost).toBeCloseTo(1.2);
  });

  test.for([{ cost: 1 }, { tokens: 1500 }])(
    'with no output limit, the answer is capped to what %j leaves',
    async (limits) => {
      const { harness, model } = await open(spendAll);
      const { usage, error } = await harness.execute({ agent: 'main', input: 'Go', limits });

      expect(error.code).toBe(`${Object.keys(limits)[0]}_limit`);
      expect(limits.cost ? usage.cost : usage.inputTokens + usage.outputTokens).toBeLessThanOrEqual(
        limits.cost ?? limits.tokens,
      );
      expect(model.requests.length).toBeGreaterThan(2);
    },
  );

  test('an answer that the limit cut off does not pass for a whole one', async () => {
    const { harness } = await open(({ settings }) => ({ ...using(settings.maxOutputTokens), cutOff: true }));
    const run = await harness.execute({ agent: 'main', input: 'Go', limits: { cost: 0.1 } });
    expect(run).toMatchObject({ status: 'stopped', text: '', usage: { cost: expect.closeTo(0.1, 2) } });
  });

  test('a limit that is far off changes no request', async () => {
    const { harness, model } = await open(['Done.']);
    await harness.execute({ agent: 'main', input: 'Go', limits: { cost: 1000 } });
    expect(model.requests[0].settings.maxOutputTokens).toBeUndefined();
  });

  test('a server that reports no usage is not free', async () => {
    const { harness } = await open(() => ({ text: 'word '.repeat(100), usage: { inputTokens: 0, outputTokens: 0 } }));
    expect((await harness.execute({ agent: 'main', input: 'Go', limits: { cost: 1000 } })).usage.cost).toBeCloseTo(
      0.1,
      1,
    );
  });
});

const agent = { settings: { maxOutputTokens: 400 } };
const budget = (per, every = 'day') => [{ per, cost: 1, every }];

onEachStore('budgets', (newStore) => {
  test('two processes together never overspend, and calls wait for what others only hold', async () => {
    const config = { store: await newStore(), agent, budgets: budget('tenant') };
    const script = () => setTimeout(20, using(100));
    const nodes = [await open(script, config), await open(script, config)];
    const tasks = Array.from({ length: 16 }, (_, index) =>
      nodes[index % 2].harness.execute({ agent: 'main', input: 'Go', user: { id: `u${index}`, tenant: 't' } }),
    );
    const runs = await Promise.all(tasks);

    // Each costs $0.10 and reserves $0.40, so the last can start at $0.60.
    expect(runs.map(({ error }) => error?.code ?? 'ok').toSorted()).toEqual([
      ...Array(9).fill('budget_exceeded'),
      ...Array(7).fill('ok'),
    ]);
    expect(nodes.flatMap(({ logged }) => logged)).toContainEqual(
      expect.objectContaining({ code: 'budget_exceeded', alert: true }),
    );
  });

  test.for([
    ['user', { user: { id: 'a', tenant: 'other' } }],
    ['tenant', { user: { id: 'a', tenant: 'other' } }],
    ['agent', { agent: 'other' }],
  ])('each %s has its own', async ([per, elsewhere]) => {
    const { harness } = await open(() => using(400), { store: await newStore(), agent, budgets: budget(per) });
    const statuses = [];
    for (const change of [{}, {}, {}, elsewhere])
      statuses.push(
        (await harness.execute({ agent: 'main', input: 'Go', user: { id: 'a', tenant: 't' }, ...change })).status,
      );
    expect(statuses).toEqual(['completed', 'completed', 'stopped', 'completed']);
  });
});

test.for([
  ['day', 1],
  ['month', 31],
])('a budget starts anew each %s', async ([every, days]) => {
  const clock = new TestClock();
  const later = clock.nowMs.bind(clock);
  const { harness } = await open(() => using(700), { clock, agent, budgets: budget('user', every) });
  await clock.until(harness.execute({ agent: 'main', input: 'Go' }));
  const { id } = await clock.until(harness.execute({ agent: 'main', input: 'Go' }));
  const statusAfter = async (hours) => {
    clock.nowMs = () => later() + hours * 3_600_000;
    return (await harness.resume(id)).status;
  };
  expect([await statusAfter(days * 24 - 1), await statusAfter(days * 24)]).toEqual(['stopped', 'completed']);
});

test('a cancelled call gives back what it did not use', async () => {
  const { harness, model } = await open([never, using(1)], {
    agent: { settings: { maxOutputTokens: 900 } },
    budgets: budget('user'),
  });
  const stop = new AbortController();
  const cancelled = harness.execute({ agent: 'main', input: 'Go', signal: stop.signal });
  await expect.poll(() => model.requests.length).toBe(1);
  stop.abort();
  await cancelled;
  expect((await harness.execute({ agent: 'main', input: 'Go' })).status).toBe('completed');
});
