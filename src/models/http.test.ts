import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { chatServer, delta, sse, streamOf } from '../../test/support/chat-server.ts';
import { openTestHarness } from '../../test/support/harness.ts';
import { anthropicEvents, providerStream } from '../../test/support/provider-streams.ts';
import { usesEnvProxy } from './http.ts';

const STREAM = { 'content-type': 'text/event-stream' };

async function open(reply, model) {
  const server = await chatServer(reply);
  const models = { main: { ...server.model, apiKey: 'key-1', retry: { attempts: 0 }, ...model } };
  return {
    ...server,
    ...(await openTestHarness({ models, agents: { main: { model: 'main', instructions: 'Help.' } } })),
  };
}

test.for([
  [{}, [], false],
  [{ NODE_USE_ENV_PROXY: '1' }, [], true],
  [{}, ['--use-env-proxy'], true],
  [{ NODE_OPTIONS: '--enable-source-maps --use-env-proxy' }, [], true],
  [{ NODE_USE_ENV_PROXY: '1' }, ['--no-use-env-proxy'], false],
])('with the variables %j and the flags %j, the proxy is used: %s', ([env, execArgv, isUsed]) => {
  expect(usesEnvProxy({ env, execArgv })).toBe(isUsed);
});

test('a request goes to the proxy that the environment names', async () => {
  const proxy = await chatServer(() => 'proxied');
  const model = await chatServer(() => 'direct');
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('NODE_USE_ENV_PROXY', '1').stubEnv('http_proxy', new URL(proxy.baseUrl).origin).stubEnv('no_proxy', '');
  const { harness } = await open(() => 'unused', { baseUrl: model.baseUrl });
  await harness.execute({ input: 'Go' });
  expect([proxy.requests.map(({ url }) => url), model.requests]).toEqual([[`${model.baseUrl}/chat/completions`], []]);
});

describe.for([
  ['openai-compatible', sse(delta({ content: 'Half' })), sse(delta({})), streamOf({ content: 'Done.' })],
  [
    'anthropic',
    sse(...anthropicEvents({ text: 'Half' }).slice(0, 3)),
    sse({ type: 'ping' }),
    providerStream('anthropic', { text: 'Done.' }),
  ],
])('keep-alives from %s', ([provider, half, ping, whole]) => {
  function keepAlive(response) {
    const timer = setInterval(() => response.write(ping), 20);
    response.writeHead(200, STREAM).on('close', () => clearInterval(timer));
    return timer;
  }

  test('do not hold a stalled answer open', async () => {
    const stalls = (_, response) => void (keepAlive(response), response.write(half));
    const { harness } = await open(stalls, { provider, idleTimeout: 700 });
    expect((await harness.execute({ input: 'Go' })).error.message).toContain('added nothing to its answer for 0.7 s');
  });

  test('count before the answer begins', async () => {
    function queues(_, response) {
      const timer = keepAlive(response);
      setTimeout(() => (clearInterval(timer), response.end(whole)), 1300);
    }
    const { harness } = await open(queues, { provider, idleTimeout: 1000 });
    expect((await harness.execute({ input: 'Go' })).text).toBe('Done.');
  });
});

test('a running Ollama that is too slow is not said to need starting', async () => {
  const slow = (body, response) => (body?.messages ? undefined : void response.writeHead(404).end());
  const { harness } = await open(slow, { provider: 'ollama', idleTimeout: 100 });
  const { error } = await harness.execute({ input: 'Go' });
  expect(error).toMatchObject({ code: 'model_unreachable', hint: expect.stringContaining('raise its `idleTimeout`') });
});

test('listeners hear every ten seconds of a model that shows nothing', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const { harness } = await open(() => (vi.advanceTimersByTime(25_000), streamOf({ content: 'Done.' })));
  const events = await Array.fromAsync(harness.stream({ input: 'Go' }));
  expect(events.filter(({ type }) => type === 'model.waiting')).toEqual(
    [10_000, 20_000].map((silentMs) => ({ type: 'model.waiting', model: 'main', silentMs })),
  );
});
