import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { chatServer, streamOf } from '../support/chat-server.ts';
import { project } from '../support/cli.ts';
import { openAgent } from '../support/harness.ts';
import { newSqlite } from '../support/stores.ts';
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

test('one user cannot take all of the queue or of the server from the others', async () => {
  const { signIn } = await serveAgent(() => 'Hello.', { server: { queue: 10, concurrency: 10 } });
  const [ann, bob] = [await signIn(ANN), await signIn({ id: 'bob' })];
  const later = ({ send }) => send('/v1/runs', { ...HI, delay: '365d' }, { headers: { prefer: 'respond-async' } });
  async function untilRefused(ask) {
    const taken = [];
    for (let response = await ask(); response.ok; response = await ask()) taken.push(response);
    return taken;
  }
  const queued = await untilRefused(() => later(ann));
  const streams = await untilRefused(() => ann.send(`${queued[0].headers.get('location')}/events`));
  expect([queued.length, streams.length]).toEqual([9, 9]);
  expect([(await bob.send('/v1/runs', HI)).status, (await later(bob)).status]).toEqual([200, 202]);
  for (const { body } of streams) await body.cancel();
});

test('a call over MCP holds its place until it has ended', async () => {
  const { models, release } = pausingModel('a', 'b');
  const { signIn, harness } = await serveAgent([], { models, server: { concurrency: 1 } });
  const { send } = await signIn(ANN);
  const body = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'ask_main', arguments: HI } };
  const call = () => send('/mcp', body, { headers: { accept: 'application/json, text/event-stream' } });
  const first = call();
  await expect.poll(() => harness.runs.list({ status: 'running' })).toHaveLength(1);
  expect((await call().finally(release)).status).toBe(503);
  expect(await (await first).text()).toContain('completed');
});

test('a stopping server lets the queued runs that it drives end too, and takes up no more', async () => {
  const [{ models, release }, store] = [pausingModel('a', 'b'), await newSqlite()];
  const { harness, serving } = await serveAgent([], { store, models, server: { drain: '1m' } });
  const { harness: other } = await openAgent([], { store });
  const begun = await other.submit(HI);
  await expect.poll(() => harness.runs.list({ status: 'running' })).toHaveLength(1);
  const closed = serving.close();
  // Time for a worker that had not stopped to look at the queue, and for one that had to hand its run back.
  await sleep(300);
  const late = await other.submit(HI);
  await sleep(600);
  release();
  await closed;
  expect([(await other.runs.get(begun.id)).status, await other.runs.events(late.id)]).toEqual(['completed', []]);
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
