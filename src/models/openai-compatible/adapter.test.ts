import { setTimeout } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { chatServer, delta, sse, streamOf, wireCall } from '../../../test/support/chat-server.ts';
import { openTestHarness, testTool } from '../../../test/support/harness.ts';
import { onEachStore } from '../../../test/support/stores.ts';
import { deploy } from '../../app/harness.ts';

const STREAM = { 'content-type': 'text/event-stream' };
const DONE = streamOf({ content: 'Done.' });
const refuse = (response, status, error, headers = {}) =>
  void response.writeHead(status, headers).end(JSON.stringify({ error }));
const piece = (fields) => delta({ tool_calls: [fields] });

/** The server gives `replies` in turn, and then the last one again. */
async function open(replies, { model = {}, tools = [], agent = {}, ...config } = {}) {
  const server = await chatServer((body, response, count) => {
    const reply = replies[Math.min(count, replies.length) - 1];
    return typeof reply === 'function' ? reply(response, body) : reply;
  });
  const full = {
    models: { main: { ...server.model, ...model } },
    retry: { delay: 1 },
    tools,
    agents: { main: { model: 'main', instructions: 'Help.', tools: tools.length > 0 ? ['*'] : [], ...agent } },
    ...config,
  };
  return { ...server, ...(await openTestHarness(full)), config: full };
}

async function collect(stream) {
  const events = await Array.fromAsync(stream);
  const shown = events.reduce(
    (so, { type, text }) => (type === 'text.reset' ? '' : type === 'text.delta' ? so + text : so),
    '',
  );
  return { events, shown, run: await stream.result };
}

describe('odd streams', () => {
  const whole = (id, index) => piece({ index, ...wireCall('look', { id }, id) });
  test.for([
    ['every call has index 0', [whole('a', 0), whole('b', 0)]],
    ['no call has an index', [whole('a'), whole('b')]],
    ['ids are empty', ['a', 'b'].map((id, index) => piece({ index, ...wireCall('look', { id }, '') }))],
    ['ids are doubled', ['a', 'b'].map((id, index) => piece({ index, ...wireCall('look', { id }, 'x') }))],
    [
      'pieces interleave',
      [
        piece({ index: 0, id: 'a', function: { name: 'look', arguments: '{"id":' } }),
        piece({ index: 1, id: 'b', function: { name: 'look', arguments: '{"id":"b"}' } }),
        piece({ index: 0, function: { arguments: '"a"}' } }),
      ],
    ],
  ] as [string, object[]][])('two calls stay two when %s', async ([, chunks]) => {
    const look = testTool('look', 'read');
    const { harness, requests } = await open([sse(...chunks, delta({}, 'tool_calls')), DONE], { tools: [look] });
    await harness.execute({ input: 'Go' });

    expect(look.execute.mock.calls.map(([args]) => args.id)).toEqual(['a', 'b']);
    expect(requests[1].body.messages.slice(-2).map((message) => message.tool_call_id)).toEqual(['call_1', 'call_2']);
  });

  test('empty arguments with the finish reason "stop" run the tool with {}', async () => {
    const look = testTool('look', 'read');
    const call = piece({ index: 0, id: 'a', function: { name: 'look', arguments: '' } });
    const { harness } = await open([sse(call, delta({}, 'stop')), DONE], { tools: [look] });

    expect(await harness.execute({ input: 'Go' })).toMatchObject({ status: 'completed', text: 'Done.' });
    expect(look.execute.mock.calls[0][0]).toEqual({});
  });

  test('keep-alives, an empty first chunk and a last event with no blank line are read', async () => {
    const stream = `: ping\n\n${sse({ choices: [] }, delta({ content: 'Hi' }))}data: ${JSON.stringify(delta({}, 'stop'))}`;
    const { harness } = await open([stream]);
    expect((await harness.execute({ input: 'Go' })).text).toBe('Hi');
  });

  test.for([1, 3, 100])('reasoning in <think> tags stays out of the text, in pieces of %i', async (size) => {
    const pieces = '\n<think>a < b</think>\n\nUse <think> tags.'.match(new RegExp(`[^]{1,${size}}`, 'g'));
    const { harness } = await open([sse(...pieces.map((content) => delta({ content })), delta({}, 'stop'))]);
    const { shown, run } = await collect(harness.stream({ input: 'Go' }));
    expect([shown, run.text]).toEqual(['Use <think> tags.', 'Use <think> tags.']);
  });

  const HALF = sse(
    delta({ content: 'Deleting ' }),
    piece({ index: 0, id: 'a', function: { name: 'drop', arguments: '{"id":"/data/ol' } }),
  );
  test.for([
    ['ends', () => HALF],
    ['is cut', (response) => void response.writeHead(200, STREAM).write(HALF, () => response.destroy())],
    ['stalls', (response) => void response.writeHead(200, STREAM).write(HALF)],
    ['reports an error', () => HALF + sse({ error: { code: 502, message: 'Upstream died' } })],
    ['runs out of resources', () => HALF + sse(delta({}, 'insufficient_system_resource'))],
  ])('a stream that %s half way runs nothing, is tried again, and its text is dropped', async ([, broken]) => {
    const drop = testTool('drop', 'write');
    const { harness, requests } = await open([broken, DONE], { tools: [drop], model: { idleTimeout: 300 } });
    const { shown, run } = await collect(harness.stream({ input: 'Go' }));

    expect([shown, run.text, requests.length]).toEqual(['Done.', 'Done.', 2]);
    expect(drop.execute).not.toHaveBeenCalled();
  });

  test('a call that the output limit cut off never runs', async () => {
    const drop = testTool('drop', 'write');
    const { harness, requests } = await open([HALF + sse(delta({}, 'length')), DONE], { tools: [drop] });
    await harness.execute({ input: 'Go' });

    expect(drop.execute).not.toHaveBeenCalled();
    expect(requests[1].body.messages.at(-2).tool_calls[0].function.arguments).toBe('{}');
  });

  test('a cancel closes the connection', async () => {
    const closed = Promise.withResolvers();
    const { harness } = await open([
      (response) => void response.on('close', closed.resolve).writeHead(200, STREAM).write(HALF),
    ]);
    const stream = harness.stream({ input: 'Go' });
    for await (const event of stream) if (event.type === 'text.delta') await harness.cancel(await stream.runId);

    expect((await stream.result).status).toBe('cancelled');
    await closed.promise;
  });
});

onEachStore('reasoning state', (newStore) => {
  test('goes back in every later request, after a restart too, and to no other model', async () => {
    const signed = { ...wireCall('look'), extra_content: { google: { thought_signature: 'sig' } } };
    const replies = [streamOf({ reasoning_content: 'r1', tool_calls: [signed] }), DONE];
    const { harness, config, requests } = await open(replies, {
      store: await newStore(),
      tools: [testTool('look', 'read')],
    });
    await harness.execute({ session: 's', input: 'One' });
    await harness.close();
    const again = await openTestHarness(config);
    for (const input of ['Two', 'Three']) await again.harness.execute({ session: 's', input });
    await again.harness.close();
    const other = await openTestHarness({ ...config, models: { main: { ...config.models.main, model: 'other' } } });
    await other.harness.execute({ session: 's', input: 'Four' });

    const turns = requests.slice(1).map(({ body }) => body.messages.find((message) => message.tool_calls));
    expect(turns.map((turn) => turn.reasoning_content)).toEqual(['r1', 'r1', 'r1', undefined]);
    expect(turns.map((turn) => turn.tool_calls[0].extra_content)).toEqual([
      ...Array(3).fill(signed.extra_content),
      undefined,
    ]);
  });
});

describe('failures', () => {
  test('Retry-After is waited for, and onRateLimit hears of it', async () => {
    const times = [];
    const limited = (response) => (
      times.push(Date.now()),
      refuse(response, 429, { message: 'Slow down' }, { 'retry-after': '0.3' })
    );
    const onRateLimit = vi.fn();
    const { harness } = await open([limited, () => (times.push(Date.now()), DONE)], { hooks: { onRateLimit } });

    expect((await harness.execute({ input: 'Go' })).status).toBe('completed');
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(298);
    expect(onRateLimit.mock.calls).toMatchObject([[{ model: 'main', delayMs: 300 }]]);
  });

  test.for([
    [503, { message: 'Down' }, {}, 'model_overloaded', 4],
    [429, { message: 'Slow down' }, {}, 'rate_limited', 4],
    [429, { message: 'Slow down' }, { 'retry-after': '18000' }, 'rate_limited', 1],
    [429, { message: 'You have used up your 5-hour allowance.' }, {}, 'no_quota', 1],
    [429, { type: 'insufficient_quota' }, {}, 'no_quota', 1],
    [401, { message: 'Incorrect API key: sk-secret' }, {}, 'bad_api_key', 1],
    [400, { code: 'content_filter' }, {}, 'content_refused', 1],
    [404, { message: 'No such model' }, {}, 'bad_model_request', 1],
  ])('%i %j %j fails the run as %s after %i tries', async ([status, error, headers, code, tries]) => {
    const { harness, requests } = await open([(response) => refuse(response, status, error, headers)], {
      model: { apiKey: 'sk-secret' },
    });
    const run = await harness.execute({ input: 'Go' });

    expect([run.status, run.error.code, requests.length]).toEqual(['failed', code, tries]);
    expect(JSON.stringify(run)).not.toContain('sk-secret');
  });

  test("a template that wants roles to alternate gets a word between two of the user's messages", async () => {
    const strict = (response, { messages }) =>
      messages.some(({ role }, index) => role === messages[index + 1]?.role)
        ? refuse(response, 500, { message: 'Conversation roles must alternate user/assistant' })
        : DONE;
    const { harness, requests } = await open([(response) => refuse(response, 401, {}), strict]);
    await harness.execute({ session: 's', input: 'Unanswered' });

    expect((await harness.execute({ session: 's', input: 'Again' })).text).toBe('Done.');
    expect(requests[2].body.messages.map(({ role }) => role)).toEqual(['system', 'user', 'assistant', 'user']);
  });

  test('a pause before a retry can be cancelled', async () => {
    const { harness, requests } = await open([(response) => refuse(response, 429, {}, { 'retry-after': '50' })]);
    const stop = new AbortController();
    const running = harness.execute({ input: 'Go', signal: stop.signal });
    await vi.waitUntil(() => requests.length === 1);
    await setTimeout(20);
    stop.abort();
    expect([(await running).status, requests.length]).toEqual(['cancelled', 1]);
  });
});

describe('presets', () => {
  test.for([
    ['deepseek', 'DEEPSEEK_API_KEY'],
    ['qwen', 'DASHSCOPE_API_KEY'],
    ['openrouter', 'OPENROUTER_API_KEY'],
    ['kimi', 'MOONSHOT_API_KEY'],
    ['glm', 'ZAI_API_KEY'],
    ['groq', 'GROQ_API_KEY'],
    ['mistral', 'MISTRAL_API_KEY'],
  ])(
    '%s takes its key from %s, and names it when it is missing',
    async ([provider, variable, limitField = 'max_tokens']) => {
      vi.stubEnv('OPENAI_BASE_URL', '').stubEnv('ZHIPU_API_KEY', '').stubEnv(variable, '');
      await expect(deploy({ models: { main: `${provider}/some-model` } })).rejects.toThrow(`Set ${variable}`);

      vi.stubEnv(variable, 'key-1\n');
      const agent = { settings: { maxOutputTokens: 50 } };
      const { harness, requests } = await open([DONE], { model: { provider, headers: { 'X-Team': 'a' } }, agent });
      await harness.execute({ input: 'Go' });
      vi.unstubAllEnvs();
      expect(requests[0]).toMatchObject({
        url: '/v1/chat/completions',
        headers: { authorization: 'Bearer key-1', 'x-team': 'a' },
        body: { model: 'mock', stream: true, [limitField]: 50 },
      });
    },
  );

  test("another vendor's key is never sent to an openai-compatible server", async () => {
    vi.stubEnv('OPENAI_API_KEY', 'key-1');
    const { harness, requests } = await open([DONE]);
    await harness.execute({ input: 'Go' });
    vi.unstubAllEnvs();
    expect(requests[0].headers.authorization).toBeUndefined();
  });

  test('DeepSeek gets an empty reasoning_content with a call that had none, and Mistral ids of nine characters', async () => {
    const turnFor = async (provider) => {
      const replies = [streamOf({ tool_calls: [wireCall('look')] }), DONE];
      const { harness, requests } = await open(replies, { model: { provider }, tools: [testTool('look', 'read')] });
      await harness.execute({ input: 'Go' });
      return requests[1].body.messages.slice(-2);
    };
    expect((await turnFor('deepseek'))[0].reasoning_content).toBe('');
    const [answer, result] = await turnFor('mistral');
    expect(answer.tool_calls[0].id).toMatch(/^[a-zA-Z\d]{9}$/);
    expect(result.tool_call_id).toBe(answer.tool_calls[0].id);
  });

  test('a misspelt vendor is named with the right one', async () => {
    await expect(deploy({ models: { main: 'antropic/claude' } })).rejects.toThrow('anthropic');
  });
});
