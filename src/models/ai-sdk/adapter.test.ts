import { crc32 } from 'node:zlib';
import { createAnthropic } from '@ai-sdk/anthropic';
import { describe, expect, test } from 'vitest';
import { chatServer, sse, streamOf, wireCall } from '../../../test/support/chat-server.ts';
import { openTestHarness, testTool } from '../../../test/support/harness.ts';
import { anthropicEvents, EVENTS, providerStream } from '../../../test/support/provider-streams.ts';
import { newSqlite } from '../../../test/support/stores.ts';

const MODELS = {
  anthropic: 'claude-sonnet-4-5',
  google: 'gemini-3-pro-preview',
  openai: 'gpt-5-mini',
  azure: 'gpt-5-mini',
};
const STREAM = { 'content-type': 'text/event-stream' };

async function serve(provider, replies) {
  const server = await chatServer((body, response, count) => {
    const reply = replies[Math.min(count, replies.length) - 1];
    return typeof reply === 'function' ? reply(response, body) : providerStream(provider, reply);
  });
  return { ...server, model: { provider, model: MODELS[provider], baseUrl: server.baseUrl, apiKey: 'key-1' } };
}

async function open(models, { agent = {}, look = testTool('look', 'read'), ...config } = {}) {
  const main = { model: Object.keys(models), instructions: 'Help.', tools: ['*'], ...agent };
  return {
    look,
    ...(await openTestHarness({ models, tools: [look], retry: { delay: 1 }, agents: { main }, ...config })),
  };
}

async function oneTurn(model, config, input = 'Go') {
  const { harness } = await open({ main: model }, config);
  const run = await harness.execute({ session: 's', input });
  await harness.close();
  return run;
}

const SIGNED = [{ call: ['look', { id: '7' }], signature: 'SIG-1' }, { text: 'Done.' }];

describe.for(Object.keys(MODELS))('%s', (provider) => {
  test('calls a tool, answers, and gets its signature back after a restart', async () => {
    const { model, requests } = await serve(provider, SIGNED);
    const [store, look] = [await newSqlite(), testTool('look', 'read')];
    const run = await oneTurn(model, { store, look });
    await oneTurn(model, { store }, 'Again');

    expect(run).toMatchObject({
      status: 'completed',
      text: 'Done.',
      usage: { outputTokens: 20, cost: expect.any(Number) },
    });
    expect(look.execute.mock.calls[0][0]).toEqual({ id: '7' });
    expect(requests.map(({ raw }) => raw.includes('"SIG-1"'))).toEqual([false, true, true]);
    expect(JSON.stringify(requests[0].headers)).toContain('key-1');
  });

  test.for(['ends', 'stalls'])('a stream that %s early runs no write and is tried again', async (how) => {
    const half = sse(
      ...EVENTS[provider]({ text: 'Half', call: ['look', {}] }).slice(0, -1 - Number(provider === 'anthropic')),
    );
    const broken = (response) => (how === 'ends' ? half : void response.writeHead(200, STREAM).write(half));
    const { model } = await serve(provider, [broken, { text: 'Done.' }]);
    const { harness, look } = await open({ main: { ...model, idleTimeout: 500 } }, { look: testTool('look', 'write') });

    expect(await harness.execute({ input: 'Go' })).toMatchObject({ status: 'completed', text: 'Done.' });
    expect(look.execute).not.toHaveBeenCalled();
  });

  test('only the gateway retries, and reads the error', async () => {
    const down = (response) =>
      void response.writeHead(529).end('{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}');
    const { model, requests } = await serve(provider, [down]);
    const run = await oneTurn({ ...model, retry: { attempts: 1 } });
    expect([run.error.code, requests.length]).toEqual(['model_overloaded', 2]);
  });
});

test("a session moves between providers, each of which gets the turns and none of another's state", async () => {
  const store = await newSqlite();
  const chat = await chatServer((_, __, count) =>
    streamOf(
      count === 1
        ? { reasoning_content: 'SIG-chat', tool_calls: [wireCall('look', {}, 'functions.look:0')] }
        : { content: 'Done.' },
    ),
  );
  await oneTurn(chat.model, { store });
  for (const provider of ['google', 'anthropic', 'openai']) {
    const { model, requests } = await serve(provider, [
      { call: ['look', {}], signature: `SIG-${provider}` },
      { text: 'Done.' },
    ]);
    expect((await oneTurn(model, { store })).status).toBe('completed');
    expect(requests[0].raw).toMatch(/look.*done.*Done\./);
    expect(requests[0].raw).not.toMatch(/SIG-|functions\./);
    if (provider === 'google') expect(requests[0].raw).toContain('skip_thought_signature_validator');
  }
  await oneTurn(chat.model, { store });
  expect(chat.requests.at(-1).raw.match(/SIG-\w+/g)).toEqual(['SIG-chat']);
});

describe('Anthropic', () => {
  test('thinking made under other instructions is dropped, and new thinking is kept', async () => {
    const { model, requests } = await serve('anthropic', [...SIGNED, { ...SIGNED[0], signature: 'SIG-2' }, SIGNED[1]]);
    const store = await newSqlite();
    await oneTurn(model, { store });
    await oneTurn(model, { store, agent: { instructions: 'Be brief.' } });
    expect(requests.map(({ raw }) => raw.match(/SIG-\d/g))).toEqual([null, ['SIG-1'], null, ['SIG-2']]);
  });

  test('a signature that is refused all the same is left out, and the run goes on', async () => {
    const picky = (response, body) =>
      JSON.stringify(body).includes('SIG-1')
        ? void response
            .writeHead(400)
            .end(
              '{"type":"error","error":{"type":"invalid_request_error","message":"Invalid `signature` in `thinking` block"}}',
            )
        : providerStream('anthropic', SIGNED[1]);
    const { model } = await serve('anthropic', [SIGNED[0], picky]);
    expect((await oneTurn(model)).text).toBe('Done.');
  });

  test('the prefix is marked for its cache, and cached tokens are counted and priced', async () => {
    const { model, requests } = await serve('anthropic', [SIGNED[1]]);
    const { usage } = await oneTurn(model);
    const { system, messages } = requests[0].body;

    expect([system.at(-1).cache_control, messages.at(-1).content.at(-1).cache_control]).toEqual(
      Array(2).fill({ type: 'ephemeral' }),
    );
    expect(usage).toMatchObject({ inputTokens: 1300, cachedTokens: 1000, outputTokens: 10 });
    expect(usage.cost).toBeCloseTo((100 * 3 + 1000 * 0.3 + 200 * 3.75 + 10 * 15) / 1e6, 9);
  });

  test('an error inside a 200 is tried again, and a call cut off by the output limit never runs', async () => {
    const events = anthropicEvents({ call: ['look', { id: '7' }] });
    const failed = sse(events[0], { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } });
    const cut = sse(...events)
      .replace('7\\"}', '')
      .replace('"stop_reason":"tool_use"', '"stop_reason":"max_tokens"');
    const { model, requests } = await serve('anthropic', [() => failed, () => cut, SIGNED[1]]);
    const { harness, look } = await open({ main: model });

    expect([(await harness.execute({ input: 'Go' })).text, requests.length]).toEqual(['Done.', 3]);
    expect(look.execute).not.toHaveBeenCalled();
  });

  test("a user's own AI SDK model works, bare or with options", async () => {
    const { baseUrl } = await serve('anthropic', [SIGNED[1]]);
    const model = createAnthropic({ baseURL: baseUrl, apiKey: 'key-1' })('claude-sonnet-4-5');

    expect(await oneTurn(model)).toMatchObject({ text: 'Done.', usage: { cost: expect.closeTo(0.0015, 6) } });
    expect((await oneTurn({ model, price: { input: 0, output: 1e5 } })).usage.cost).toBe(1);
  });
});

test('a model that no price list knows works, and one of an old interface is refused with the mend', async () => {
  const { baseUrl } = await serve('anthropic', [SIGNED[1]]);
  const model = createAnthropic({ name: 'acme', baseURL: baseUrl, apiKey: 'key-1' })('house-model');

  expect((await oneTurn(model)).usage).toEqual({ inputTokens: 1300, cachedTokens: 1000, outputTokens: 10 });
  await expect(oneTurn({ specificationVersion: 'v2', doStream() {} })).rejects.toThrow('AI SDK 6');
});

test('Responses stores nothing, asks for encrypted reasoning, and is not strict with tools', async () => {
  const { model, requests } = await serve('openai', SIGNED);
  await oneTurn(model);
  const { body } = requests[1];

  expect(body).toMatchObject({ store: false, include: ['reasoning.encrypted_content'] });
  expect(body.tools[0].strict).toBe(false);
  expect(body.input.slice(-3).map((item) => item.type)).toEqual(['reasoning', 'function_call', 'function_call_output']);
});

/** One frame of AWS's event stream. */
function frame(type, payload) {
  const headers = Object.entries({ ':event-type': type, ':message-type': 'event' }).map(([name, value]) =>
    Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]),
  );
  const [head, body] = [Buffer.concat(headers), Buffer.from(JSON.stringify(payload))];
  const bytes = Buffer.concat([Buffer.alloc(12), head, body, Buffer.alloc(4)]);
  bytes.writeUInt32BE(bytes.length, 0);
  bytes.writeUInt32BE(head.length, 4);
  bytes.writeUInt32BE(crc32(bytes.subarray(0, 8)), 8);
  bytes.writeUInt32BE(crc32(bytes.subarray(0, -4)), bytes.length - 4);
  return bytes;
}

test('Bedrock streams a call with signed reasoning, and then an answer', async () => {
  const block = (contentBlockIndex, ...deltas) => [
    ...deltas.map((delta) => frame('contentBlockDelta', { contentBlockIndex, delta })),
    frame('contentBlockStop', { contentBlockIndex }),
  ];
  const reply =
    (stopReason, ...frames) =>
    (response) => {
      const usage = { inputTokens: 100, outputTokens: 10, totalTokens: 110 };
      response.end(Buffer.concat([...frames, frame('messageStop', { stopReason }), frame('metadata', { usage })]));
    };
  const start = frame('contentBlockStart', {
    contentBlockIndex: 1,
    start: { toolUse: { toolUseId: 't', name: 'look' } },
  });
  const thought = block(0, { reasoningContent: { text: 'Hm.' } }, { reasoningContent: { signature: 'SIG-1' } });
  const { model, requests } = await serve('bedrock', [
    reply('tool_use', ...thought, start, ...block(1, { toolUse: { input: '{"id":"7"}' } })),
    reply('end_turn', ...block(0, { text: 'Done.' })),
  ]);
  const run = await oneTurn({ ...model, model: 'us.anthropic.claude-sonnet-4-5-20250929-v1:0' });

  expect(run).toMatchObject({ text: 'Done.', usage: { inputTokens: 200, cost: expect.closeTo(0.00099, 6) } });
  expect(requests[1].raw).toMatch(/"SIG-1".*"toolUse".*"id":"7".*"toolResult".*"cachePoint"/);
});

test('a session that `openai` began over Chat Completions goes on over Responses', async () => {
  const store = await newSqlite();
  const reasoning = { origin: `openai/${MODELS.openai}`, state: { message: { reasoning_content: 'Hm.' } } };
  const usage = { inputTokens: 1, outputTokens: 1, cachedTokens: 0 };
  const answers = [
    { text: '', calls: [{ name: 'look', arguments: '{}' }] },
    { text: 'Seen.', calls: [] },
  ];
  await oneTurn({ generate: async () => ({ ...answers.shift(), reasoning, usage }) }, { store });
  const { model, requests } = await serve('openai', [{ text: 'Done.' }]);

  expect((await oneTurn(model, { store }, 'Again')).text).toBe('Done.');
  expect(requests[0].url).toBe('/v1/responses');
  expect(requests[0].raw).toMatch(/"function_call".*"function_call_output".*Seen\..*Again/);
});
