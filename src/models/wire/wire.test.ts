// Our own wire code against the vendors' packages: the same requests, and the same answers.
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { chatServer, sse } from '../../../test/support/chat-server.ts';
import { describeWithData, readJsonLines } from '../../../test/support/needs.ts';
import { anthropicEvents, providerStream } from '../../../test/support/provider-streams.ts';
import { systemClock as clock } from '../../base/clock.ts';
import { aiSdkModel } from '../ai-sdk/adapter.ts';
import { loadProvider } from '../ai-sdk/providers.ts';
import { overOwnWire } from './adapter.ts';

const MODELS = { anthropic: 'claude-sonnet-4-5', openai: 'gpt-5-mini' };
const STREAM = { 'content-type': 'text/event-stream' };
const TOOLS = ['look', 'orders.find'].map((name) => ({ name, description: 'Looks.', inputSchema: { type: 'object' } }));
const HELLO = { instructions: 'Help.', messages: [{ role: 'user', content: 'Hi' }], tools: TOOLS, settings: {} };

async function open(provider, reply) {
  const server = await chatServer(reply);
  const endpoint = { provider, model: MODELS[provider], baseUrl: server.baseUrl, apiKey: 'key-1', idleTimeoutMs: 9000 };
  const source = async (send) => (await loadProvider(provider, endpoint, send)).languageModel(endpoint.model);
  const library = aiSdkModel(endpoint, source, { clock, log() {} });
  const used = vi.fn(library.generate);
  const own = overOwnWire(provider, endpoint, { generate: used }, clock);
  onTestFinished(() => own.close());
  return { ...server, library, own, used };
}

async function ask(model, request) {
  const streamed = { 'text.delta': '', 'reasoning.delta': '' };
  const onDelta = ({ type, text }) => void (streamed[type] += text);
  const answer = await model
    .generate(request, { signal: new AbortController().signal, onDelta })
    .catch((error) => error);
  return answer instanceof Error ? { error: [answer.code, answer.message] } : { ...answer, streamed };
}

/** The conversation after `answer`, with a result for each call. */
function goneOn(request, { text, calls, reasoning, providerCalls }) {
  const made = calls.map((call, at) => ({ ...call, id: `call_${request.messages.length}_${at}` }));
  const results = made.map(({ id, name }, at) => ({ role: 'tool', callId: id, name, content: ['"7"', ' '][at % 2] }));
  const answer = { role: 'assistant', content: text, calls: made, reasoning, providerCalls };
  return { ...request, messages: [...request.messages, answer, ...results, { role: 'user', content: 'And “then”?' }] };
}

function expectSameRequests([ours, theirs]) {
  const namedBy = ({ headers }) => Object.keys(headers).filter((name) => /anthropic|key|auth|agent|type/.test(name));
  expect([ours.url, ours.body]).toEqual([theirs.url, theirs.body]);
  for (const name of namedBy(theirs)) expect(ours.headers[name]).toBe(theirs.headers[name]);
}

describe.for(Object.keys(MODELS))('%s', (provider) => {
  const turn = { text: 'I will.', call: ['look', { id: 7 }], signature: 'SIG-1' };

  test.for([
    [{}],
    [{ instructions: '', tools: [] }],
    [{ settings: { reasoning: 'high', maxOutputTokens: 2000, toolChoice: { name: 'orders.find' } } }],
    [{ settings: { providerOptions: { openai: { user: 'u-1' }, anthropic: { metadata: { userId: 'u-1' } } } } }],
    [{ outputSchema: { type: 'object', properties: {}, additionalProperties: false } }],
  ])('a growing conversation with %j is sent as the package sends it, without the package', async ([changes]) => {
    const { own, library, used, requests } = await open(provider, () => providerStream(provider, turn));
    const request = { ...HELLO, messages: [...HELLO.messages], ...changes };
    const failed = { role: 'tool', callId: 'a.b', name: 'orders.find', content: 'No "such".', isError: true };
    const more = [
      { role: 'assistant', content: 'Hello.' },
      {
        role: 'assistant',
        content: '',
        calls: [{ id: 'a.b', name: 'orders.find', arguments: '{"id":12345678901234567890' }],
      },
      failed,
    ];
    for (let step = 0; step < 3; step++) {
      const answer = await ask(own, request);
      expect(answer).toEqual(await ask(library, request));
      expectSameRequests(requests.slice(-2));
      request.messages.push(...(step === 1 ? more : goneOn(request, answer).messages.slice(request.messages.length)));
    }
    // It wrote the front, and no more.
    expect(used).toHaveBeenCalledTimes(1);
  });

  test.for([
    [{ settings: { providerOptions: { openai: { store: true }, anthropic: { sendReasoning: false } } } }],
    [{ messages: [{ role: 'user', content: 'See.', files: [{ mediaType: 'application/pdf', data: 'AAAA' }] }] }],
    [{ messages: [{ role: 'assistant', content: 'Welcome.' }, ...HELLO.messages] }],
  ])('a request with %j is left to the package', async ([changes]) => {
    const { own, library, requests } = await open(provider, () => providerStream(provider, turn));
    const request = goneOn({ ...HELLO, ...changes }, await ask(library, HELLO));
    expect(await ask(own, request)).toEqual(await ask(library, request));
    expectSameRequests(requests.slice(-2));
  });

  test('a redirect is followed', async () => {
    const { own } = await open(provider, (_, response, __, { url }) =>
      url === '/moved' ? providerStream(provider, turn) : void response.writeHead(307, { location: '/moved' }).end(),
    );
    expect((await ask(own, HELLO)).text).toBe('I will.');
  });
});

test('an error in a stream counts at once, though the stream stays open', async () => {
  const error = { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } };
  const events = sse(...anthropicEvents({ text: 'Half' }).slice(0, 3), error);
  const { own } = await open('anthropic', (_, response) => void response.writeHead(200, STREAM).write(events));
  expect((await ask(own, HELLO)).error[0]).toBe('model_overloaded');
});

/** The text and calls that the vendor's own SDK reads from a stream. */
const VENDORS = {
  async anthropic(baseUrl) {
    const client = new Anthropic({ baseURL: baseUrl.replace(/\/v1$/, ''), apiKey: 'key-1' });
    const { content } = await client.messages.stream({ model: 'claude', max_tokens: 9, messages: [] }).finalMessage();
    const calls = content.filter(({ type }) => type === 'tool_use').map(({ name, input }) => [name, input]);
    return [content.map(({ text }) => text ?? '').join(''), calls];
  },
  async openai(baseURL) {
    const stream = await new OpenAI({ baseURL, apiKey: 'key-1' }).responses.create({ model: 'gpt', stream: true });
    const events = await Array.fromAsync(stream);
    const items = events.filter(({ type }) => type === 'response.output_item.done').map(({ item }) => item);
    const calls = items.filter(({ type }) => type === 'function_call');
    const deltas = events.filter(({ type }) => type === 'response.output_text.delta');
    return [deltas.map(({ delta }) => delta).join(''), calls.map((call) => [call.name, JSON.parse(call.arguments)])];
  },
};

describeWithData('providers', 'recorded streams', () => {
  test.for([
    ['anthropic', 'anthropic-messages'],
    ['openai', 'openai-responses'],
  ])('%s: each is read and sent back as the packages do', { timeout: 120_000 }, async ([provider, protocol]) => {
    const recordings = readJsonLines('providers/responses.jsonl.gz').filter((each) => each.protocol === protocol);
    let served = providerStream(provider, { text: 'Done.' });
    const { own, library, used, requests, baseUrl } = await open(provider, () => served);
    let readByUs = 0;
    await ask(own, HELLO);
    for (const { id, body } of recordings.filter(({ stream, status }) => stream && status === 200)) {
      // The package makes up a random id for each of these.
      if (body.includes('mcp_approval_request')) continue;
      served = body;
      used.mockClear();
      const [ours, theirs] = [await ask(own, HELLO), await ask(library, HELLO)];
      expect.soft({ ...ours, reasoning: undefined }, id).toEqual({ ...theirs, reasoning: undefined });
      if (used.mock.calls.length === 0) {
        readByUs++;
        const calls = ours.calls.map((call) => [call.name, JSON.parse(call.arguments)]);
        expect.soft([ours.text, calls], id).toEqual(await VENDORS[provider](baseUrl));
      }
      if (ours.error) continue;
      served = providerStream(provider, { text: 'Done.' });
      await ask(own, goneOn(HELLO, ours));
      await ask(library, goneOn(HELLO, theirs));
      expectSameRequests(requests.slice(-2));
    }
    expect(readByUs).toBeGreaterThan(10);
  });
});
