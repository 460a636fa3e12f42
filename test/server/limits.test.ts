import { describe, expect, test, vi } from 'vitest';
import { project } from '../support/cli.ts';
import { chatServer, streamOf } from '../support/chat-server.ts';
import { allEvents, AS_EVENTS, pausingModel, serveAgent } from './support.ts';

const ANN = { id: 'ann' };
const HI = { input: 'Hi' };
const refusal = async (response) => [response.status, (await response.json()).code];

test('each user has a rate of their own', async () => {
  const { signIn } = await serveAgent([], { server: { rateLimit: '2/hour' } });
  const [ann, bob] = [await signIn(ANN), await signIn({ id: 'bob' })];
  const answers = [
    await ann.send('/v1/me'),
    await ann.send('/v1/me'),
    await ann.send('/v1/me'),
    await bob.send('/v1/me'),
  ];
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 429, 200]);
  expect(Number(answers[2].headers.get('retry-after'))).toBeGreaterThan(1700);
});

test('a body that is too large, too deep or not JSON is refused', async () => {
  const { signIn } = await serveAgent(['Hello.'], { server: { bodyBytes: 1000 } });
  const { send } = await signIn(ANN);
  const large = JSON.stringify({ input: 'x'.repeat(1000) });
  const raw = (body) => send('/v1/runs', undefined, { method: 'POST', body, duplex: 'half' });
  expect(await refusal(await raw(large))).toEqual([413, 'body_too_large']);
  expect(await refusal(await raw(new Blob([large]).stream()))).toEqual([413, 'body_too_large']);
  expect(await refusal(await raw(`{"input":${'['.repeat(70)}${']'.repeat(70)}}`))).toEqual([413, 'body_too_deep']);
  for (const body of ['{"input":', 'null', Buffer.from('{"input":"\xff"}', 'latin1')])
    expect(await refusal(await raw(body))).toEqual([400, 'invalid_request']);
  expect((await raw('\uFEFF{"input":"Hi"}')).status).toBe(200);
});

test('a full queue and a full server refuse new runs, and still let old ones be cancelled', async () => {
  const crowded = await serveAgent(['Hello.'], { server: { queue: 2 } });
  const queueing = await crowded.signIn(ANN);
  const later = () => queueing.send('/v1/runs', { ...HI, delay: '1h' }, { headers: { prefer: 'respond-async' } });
  expect([(await later()).status, (await later()).status, await refusal(await later())]).toEqual([
    202,
    202,
    [503, 'overloaded'],
  ]);
  await vi.waitFor(async () => expect((await queueing.send('/v1/runs', {})).status).toBe(503), {
    timeout: 5000,
    interval: 200,
  });
  expect((await (await crowded.signIn({ id: 'bob' })).send('/v1/runs', HI)).status).toBe(200);

  const { signIn } = await serveAgent([], { models: pausingModel('a', 'b').models, server: { concurrency: 1 } });
  const { send } = await signIn(ANN);
  const first = await send('/v1/runs', HI, AS_EVENTS);
  expect(await refusal(await send('/v1/runs', HI))).toEqual([503, 'overloaded']);
  await send(`${first.headers.get('location')}/cancel`, {});
  await first.text();
  const second = await send('/v1/runs', HI, AS_EVENTS);
  expect(second.status).toBe(200);
  await second.body.cancel();
});

describe('longrein serve', () => {
  test('takes the tokens of `longrein token`, and on SIGTERM ends what it has begun', { timeout: 60_000 }, async () => {
    const released = Promise.withResolvers();
    const { baseUrl, requests } = await chatServer(() => released.promise.then(() => streamOf({ content: 'Hello.' })));
    const yaml = `models: { m: { provider: openai-compatible, model: mock, base_url: "${baseUrl}" } }
agents: { main: { model: m, instructions: Help. } }
server: { rate_limit: 1000/s, drain: 30s }`;
    const { cli, start } = project({ 'longrein.yaml': yaml });
    const token = (await cli(['token', '--user', 'ann'])).stdout.trim();
    const { child, output, ended } = start(['serve', '--port', '0']);
    const url = await vi.waitFor(() => /http:\/\/[\d.:]+/.exec(output.stdout)[0], 20_000);
    const headers = { authorization: `Bearer ${token}`, accept: 'text/event-stream' };
    const post = () => fetch(`${url}/v1/runs`, { method: 'POST', headers, body: JSON.stringify(HI) });
    const response = await post();
    await vi.waitFor(() => expect(requests).toHaveLength(1), 20_000);
    expect((await cli(['serve', '--port', new URL(url).port])).stderr).toContain('--port');

    child.kill('SIGTERM');
    await vi.waitFor(async () => expect((await fetch(`${url}/readyz`)).status).toBe(503), 5000);
    expect(await refusal(await post())).toEqual([503, 'draining']);
    released.resolve();
    expect((await allEvents(response)).at(-1).run).toMatchObject({ status: 'completed', text: 'Hello.' });
    expect((await ended).code).toBe(0);
  });
});
