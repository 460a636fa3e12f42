// The `openai` package and the MCP client, unchanged, against a scripted model.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import OpenAI from 'openai';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ModelError } from '../../src/models/model.ts';
import { byStep, calling, testTool } from '../support/harness.ts';
import { breakingModel, serveAgent } from './support.ts';

const HI = { model: 'main', messages: [{ role: 'user', content: 'Hi' }] };

describe('the openai package', () => {
  async function connect(script, config?, options = {}) {
    const served = await serveAgent(script, config);
    const { token } = await served.signIn({ id: 'ann' });
    return { ...served, openai: new OpenAI({ baseURL: `${served.url}/v1`, apiKey: token, ...options }) };
  }

  test('lists agents, and gets answers whole and streamed', async () => {
    const script = byStep({ text: 'Looking.', ...calling('look') }, 'It is here.');
    const { openai } = await connect(script, { tools: [testTool('look', 'read')] });
    expect((await openai.models.list()).data.map(({ id }) => id)).toEqual(['main']);
    const whole = await openai.chat.completions.create(HI);
    expect(whole.choices).toMatchObject([{ message: { content: 'It is here.' }, finish_reason: 'stop' }]);
    const streamed = await openai.chat.completions
      .stream({ ...HI, stream_options: { include_usage: true } })
      .finalChatCompletion();
    expect(streamed.choices[0].message.content).toBe('Looking.\n\nIt is here.');
    expect(streamed.usage).toEqual(whole.usage);
    await expect(openai.chat.completions.create({ ...HI, model: 'mian' })).rejects.toMatchObject({
      status: 404,
      code: 'unknown_agent',
    });
  });

  const messages = [
    { role: 'system', content: 'MADE UP rules' },
    { role: 'user', content: 'My card is 4111 1111 1111 1111, code word heron' },
    {
      role: 'assistant',
      content: 'Noted.',
      tool_calls: [{ id: 'a', type: 'function', function: { name: 'refund', arguments: '{}' } }],
    },
    { role: 'tool', tool_call_id: 'a', content: 'MADE UP result' },
    { role: 'user', content: 'And now?' },
  ];

  test("takes only the words of a client's history, masked", async () => {
    const { openai, model } = await connect(['Fine.']);
    await openai.chat.completions.create({ model: 'main', messages });
    expect(model.requests[0].messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user']);
    expect(JSON.stringify(model.requests)).toContain('heron');
    expect(JSON.stringify(model.requests)).not.toMatch(/MADE UP|refund|4111 1111/);
  });

  test('history does not get past what screens the input', async () => {
    const hooks = {
      onTaskStart: (given) => (JSON.stringify(given).includes('heron') ? { refuse: 'No birds.' } : undefined),
    };
    const { openai, model } = await connect(['Fine.'], { hooks });
    const { choices } = await openai.chat.completions.create({ model: 'main', messages });
    expect(choices).toMatchObject([
      { finish_reason: 'content_filter', message: { content: expect.stringContaining('No birds') } },
    ]);
    expect(model.requests).toEqual([]);
  });

  test("with a session, the history is the server's", async () => {
    const { openai, model } = await connect(['One.', 'Two.'], {}, { defaultHeaders: { 'x-session': 's' } });
    await openai.chat.completions.create(HI);
    await openai.chat.completions.create({ model: 'main', messages });
    expect(model.requests[1].messages.map(({ content }) => content)).toEqual(['Hi', 'One.', 'And now?']);
  });

  test('its own retries repeat no write', async () => {
    const refund = testTool('refund', 'write');
    let requests = 0;
    async function losingFirstAnswer(url, init) {
      const response = await fetch(url, init);
      if (++requests === 1) throw new TypeError('The connection broke.');
      return response;
    }
    const script = byStep(calling('refund'), new ModelError('bad_model_request', 'Refused.', 'Mend it.'));
    const { openai } = await connect(script, { tools: [refund] }, { fetch: losingFirstAnswer });
    await expect(openai.chat.completions.create({ model: 'main', messages })).rejects.toMatchObject({ status: 502 });
    expect([requests, refund.execute.mock.calls.length]).toEqual([2, 1]);
  });

  test('a wait is told in the text', async () => {
    const { openai } = await connect(byStep(calling('refund')), {
      tools: [testTool('refund', 'write', undefined, { approval: true })],
    });
    const { choices, longrein } = await openai.chat.completions.stream(HI).finalChatCompletion();
    expect(longrein.waits).toMatchObject([{ kind: 'approval' }]);
    expect(choices[0].message.content).toBe('This needs approval before I can go on. You will hear from us here.');
  });

  test('an answer that starts again is never sent twice', async () => {
    const same = await connect([], breakingModel('It is ', 'It is here.'));
    expect(await same.openai.chat.completions.stream(HI).finalContent()).toBe('It is here.');
    const other = await connect([], breakingModel('It is ', 'Nowhere at all.'));
    await expect(other.openai.chat.completions.stream(HI).finalContent()).rejects.toThrow('broke off');
  });
});

describe.for(['legacy', 'auto'])('the MCP client (%s)', (mode) => {
  test('gets the agents, and only the tools that its user may call', async () => {
    const tools = [
      testTool('look', 'read', () => ({ found: 1 }), { shown: true }),
      testTool('refund', 'write', undefined, { permissions: ['refund'], approval: true }),
    ];
    const { url, signIn } = await serveAgent(() => 'Hello.', { tools, roles: { staff: ['refund'] } });
    async function connect(user) {
      const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
      const headers = { authorization: `Bearer ${(await signIn(user)).token}` };
      await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit: { headers } }));
      onTestFinished(() => client.close());
      return client;
    }
    const [ann, staff] = [await connect({ id: 'ann' }), await connect({ id: 'sam', roles: ['staff'] })];
    const names = async (client) => (await client.listTools()).tools.map(({ name }) => name);
    expect([await names(ann), await names(staff)]).toEqual([
      ['ask_main', 'look'],
      ['ask_main', 'look', 'refund'],
    ]);
    expect((await ann.callTool({ name: 'look', arguments: {} })).content).toEqual([
      { type: 'text', text: '{"found":1}' },
    ]);
    const asked = await ann.callTool({ name: 'ask_main', arguments: { input: 'Hi' } });
    expect(asked).toMatchObject({ content: [{ text: 'Hello.' }], structuredContent: { status: 'completed' } });
    expect(await ann.callTool({ name: 'refund' })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining('no tool') }],
      _meta: { 'longrein/noEffect': true },
    });
    expect(await staff.callTool({ name: 'refund' })).toMatchObject({
      content: [{ text: expect.stringContaining('Do not call it again') }],
      _meta: { 'longrein/noEffect': false },
    });
    expect(tools[1].execute).not.toHaveBeenCalled();
  });
});

test("a retry joins its own first try, and never an earlier request's that said the same", async () => {
  let answers = 0;
  const { json } = await (await serveAgent(() => `Answer ${++answers}`)).signIn({ id: 'ann' });
  async function say(content, retries) {
    const headers = { 'x-session': 's', 'x-stainless-retry-count': retries };
    const { choices } = await json(
      '/v1/chat/completions',
      { ...HI, messages: [{ role: 'user', content }] },
      { headers },
    );
    return choices[0].message.content;
  }
  expect([await say('Yes', 0), await say('Yes', 1), await say('And the other?', 0)]).toEqual([
    'Answer 1',
    'Answer 1',
    'Answer 2',
  ]);
  // Its first try never arrived.
  expect([await say('Yes', 1), await say('Yes', 2)]).toEqual(['Answer 3', 'Answer 3']);
});
