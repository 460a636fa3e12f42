import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { definePlugin, ModelError, ToolError } from '../../src/index.ts';
import { chatServer, streamOf, wireCall } from '../support/chat-server.ts';
import { never, openTestHarness, testTool } from '../support/harness.ts';
import { providerStream } from '../support/provider-streams.ts';

const usage = { inputTokens: 1, outputTokens: 1, cachedTokens: 0 };
const BROKEN = new ModelError('model_unreachable', 'Broken off.', 'Wait.');
const callOf = (written) => ({ name: written.split(' ')[0], arguments: JSON.stringify({ id: written.split(' ')[1] }) });

/**
 * Each answer streams its calls, stays open until `starts` have run and it `isDue`, and then ends or throws its `error`.
 * `early` is what had run by then.
 */
async function open(answers, { tools = {}, agent = {}, ...config } = {}) {
  const [ran, early, requests] = [[], [], []];
  const all = Object.entries({ look: {}, pay: { effect: 'write' }, ...tools }).map(([name, { execute, ...more }]) =>
    testTool(
      name,
      'read',
      (args, call) => (ran.push(`${name} ${args.id}`), execute?.(args, call) ?? `saw ${args.id}`),
      more,
    ),
  );
  async function generate({ messages }, call) {
    const {
      calls = [],
      starts = 0,
      isDue = () => true,
      error,
      ...rest
    } = answers[requests.push(structuredClone(messages)) - 1] ?? {};
    if (calls.length === 0) return { text: 'Done.', calls: [], usage };
    const before = ran.length;
    for (const written of calls) call.onCall?.(callOf(written));
    await vi.waitUntil(() => ran.length >= before + starts && isDue(), { timeout: 20_000, interval: 5 });
    await sleep(60);
    early.push(ran.slice(before));
    if (error) throw error;
    return { text: '', calls: calls.map(callOf), usage, ...rest };
  }
  const main = { model: 'main', instructions: 'Help.', tools: ['*'], ...agent };
  const settings = { models: { main: { generate } }, tools: all, retry: { delay: 1 }, agents: { main }, ...config };
  const { harness } = await openTestHarness(settings);
  const run = await harness.execute({ session: 's', input: 'Go' });
  const results = requests.at(-1).flatMap(({ role, content }) => (role === 'tool' ? content : []));
  const audit = async () =>
    (await Array.fromAsync(harness.audit.records()))
      .filter(({ action }) => action.startsWith('tool.'))
      .map(({ action, callId, verdict }) => `${action} ${callId} ${verdict}`);
  return { harness, run, ran, early, results, requests, audit };
}

test('reads start while the answer is written, up to its first write, and each runs and is checked once', async () => {
  const onToolCall = vi.fn();
  const answers = [{ calls: ['look 1', 'look 2', 'pay 3', 'look 4'], starts: 2 }];
  const { harness, run, ran, early, results, audit } = await open(answers, { hooks: { onToolCall } });

  expect([early, ran]).toEqual([[['look 1', 'look 2']], ['look 1', 'look 2', 'pay 3', 'look 4']]);
  expect(results).toEqual(['saw 1', 'saw 2', 'saw 3', 'saw 4']);
  expect(onToolCall.mock.calls.map(([{ callId }]) => callId)).toEqual(['call_1', 'call_2', 'call_3', 'call_4']);
  expect((await audit()).filter((line) => line.includes('call_1'))).toEqual([
    'tool.call call_1 allowed',
    'tool.result call_1 done',
  ]);
  expect(await harness.replay(run.id)).toMatchObject({ same: true });
});

test('its start is committed before it runs', async () => {
  let stored;
  const execute = async (_, { harness, runId }) => (stored = (await harness.runs.events(runId)).at(-1).type);
  await open([{ calls: ['look 1'], starts: 1 }], { tools: { look: { execute } } });
  expect(stored).toBe('tool.startedEarly');
});

test('when the stream fails, its reads are aborted and audited, and nothing of them is kept', async () => {
  const signals = [];
  async function execute({ id }, call) {
    call.state.set(`seen ${id}`, true);
    await call.artifacts.put({ name: `${id}.txt`, data: id });
    signals.push(call.signal);
    return id === '2' ? never() : `saw ${id}, ${Object.keys(call.state.all())}`;
  }
  const answers = [
    { calls: ['look 1', 'look 2'], isDue: () => signals.length === 2, error: BROKEN },
    { calls: ['look 3'], starts: 1 },
    { calls: ['pay 4'] },
  ];
  const { harness, run, results, requests, audit } = await open(answers, { tools: { look: { execute } } });

  expect([results, run.artifacts.map(({ name }) => name)]).toEqual([['saw 3, seen 3', 'saw 4'], ['3.txt']]);
  expect(JSON.stringify(requests).match(/seen \d/g)).toEqual(Array(4).fill('seen 3'));
  expect(signals.filter(({ aborted }) => aborted)).toHaveLength(1);
  expect(await audit()).toEqual([
    ...[1, 2, 3].map((number) => `tool.call call_${number} allowed`),
    ...[1, 2].map((number) => `tool.result call_${number} dropped`),
    'tool.result call_3 done',
    'tool.call call_4 allowed',
    'tool.result call_4 done',
  ]);
  expect(await harness.replay(run.id)).toMatchObject({ same: true });
});

const passing = definePlugin({ name: 'passing', start: () => ({ middleware: { ask: (_, it, next) => next(it) } }) });
const approval = (when) => ({ tools: { look: { approval: { when } } } });

test.for([
  ['needs approval', approval(() => true), []],
  ['is refused by a hook', { hooks: { onToolCall: () => ({ refuse: 'No.' }) } }, []],
  ['is blocked by a guardrail', { agent: { guardrails: { calls: [{ field: 'id', allow: ['7'] }] } } }, []],
  ['is held by a guardrail', { agent: { guardrails: { calls: [{ check: () => ({ ask: 'Sure?' }) }] } } }, []],
  ['has wrong arguments', { tools: { look: { inputSchema: z.object({ day: z.string() }) } } }, []],
  ['is not permitted', { agent: { tools: ['pay'] } }, []],
  ['is not allowed by toolChoice', { agent: { settings: { toolChoice: 'none' } } }, []],
  ['is outgoing', { tools: { look: { outgoing: true } } }, ['look 1']],
  ['may be dropped by afterModelOutput', { hooks: { afterModelOutput() {} } }, ['look 1']],
  ['may be dropped by beforeResponseRender', { hooks: { beforeResponseRender() {} } }, ['look 1']],
  ['may be dropped by a guardrail', { agent: { guardrails: { output: [{ forbid: ['secret'] }] } } }, ['look 1']],
  ['may be dropped by a plug-in', { plugins: [passing] }, ['look 1']],
])('a read that %s does not start early', async ([, config, later]) => {
  const { early, ran } = await open([{ calls: ['look 1'] }], config);
  expect([early, ran]).toEqual([[[]], later]);
});

test.for([
  ['whose approval rule lets it pass', approval(() => false)],
  ['that passes a guardrail', { agent: { guardrails: { calls: [{ field: 'id', allow: ['1'] }] } } }],
  ['under a budget', { limits: { tokens: 1e6 } }],
])('a read %s starts early', async ([, config]) => {
  const { early, ran } = await open([{ calls: ['look 1'], starts: 1 }], config);
  expect([early, ran]).toEqual([[['look 1']], ['look 1']]);
});

test('a read after a call of an unknown tool does not start early, nor does one over the limit of calls', async () => {
  expect((await open([{ calls: ['pey 1', 'look 2'] }])).early).toEqual([[]]);
  const { early, run } = await open([{ calls: ['look 1', 'look 2'], starts: 1 }], { limits: { toolCalls: 1 } });
  expect([early, run.status]).toEqual([[['look 1']], 'waiting']);
});

test('an early read that fails is tried again as any other', async () => {
  const execute = vi.fn().mockRejectedValueOnce(new ToolError('Busy.', { retryable: true }));
  const look = { execute, retry: { attempts: 1, delay: 1 } };
  const { ran, results } = await open([{ calls: ['look 1'], starts: 1 }], { tools: { look } });
  expect([ran, results]).toEqual([['look 1', 'look 1'], ['saw 1']]);
});

test('an answer that ends at once journals nothing more', async () => {
  const { baseUrl } = await chatServer((_, __, count) =>
    streamOf(count === 1 ? { tool_calls: [wireCall('look')] } : { content: 'Done.' }),
  );
  const { harness } = await openTestHarness({
    models: { main: { provider: 'openai-compatible', model: 'mock', baseUrl } },
    tools: [testTool('look', 'read')],
    agents: { main: { model: 'main', instructions: 'Help.', tools: ['*'] } },
  });
  const events = await harness.runs.events((await harness.execute({ input: 'Go' })).id);
  expect(events.map(({ type }) => type).filter((type) => type.startsWith('tool.'))).toEqual([
    'tool.started',
    'tool.finished',
  ]);
});

describe.for([
  ['openai-compatible', streamOf({ tool_calls: [wireCall('look', { id: '7' })] }), streamOf({ content: 'Done.' }), 3],
  ...Object.entries({ anthropic: 2, openai: 1, google: 1 }).map(([provider, closing]) => [
    provider,
    providerStream(provider, { call: ['look', { id: '7' }] }),
    providerStream(provider, { text: 'Done.' }),
    closing,
  ]),
])('%s', ([provider, calling, done, closing]) => {
  test('a read runs before the stream ends', async () => {
    const look = testTool('look', 'read');
    const events = calling.split(/(?<=\n\n)/);
    const ending = events.splice(-Number(closing));
    const { baseUrl } = await chatServer(async (_, response, count) => {
      if (count > 1) return done;
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(events.join(''));
      await vi.waitUntil(() => look.execute.mock.calls.length > 0, { timeout: 20_000, interval: 5 });
      return void response.end(ending.join(''));
    });
    const { harness } = await openTestHarness({
      models: { main: { provider, model: 'mock', baseUrl, apiKey: 'key-1', retry: { attempts: 0 } } },
      tools: [look],
      agents: { main: { model: 'main', instructions: 'Help.', tools: ['*'] } },
    });
    expect((await harness.execute({ input: 'Go' })).text).toBe('Done.');
    expect(look.execute.mock.calls.map(([args]) => args)).toEqual([{ id: '7' }]);
  });
});
