import { createServer } from 'node:http';
import express from 'express';
import { Hono } from 'hono';
import { expect, onTestFinished, test } from 'vitest';
import { openAgent } from '../support/harness.ts';
import { listen } from '../support/ports.ts';
import { allEvents, textOf } from './support.ts';

const post = (headers = {}) => ({
  method: 'POST',
  body: '{"input":"Hi"}',
  headers: { 'content-type': 'application/json', ...headers },
});

test.for([true, false])('in Express, with its sign-in (body parser: %s)', async (parses) => {
  const { harness } = await openAgent(() => 'Hello there.');
  const app = express();
  if (parses) app.use(express.json());
  app.use(
    (request, _, next) => ((request.user = request.headers['x-who'] && { id: request.headers['x-who'] }), next()),
  );
  app.use('/agents', harness.handler({ basePath: '/agents', authenticate: (_, request) => request.user }).node);
  const server = createServer(app);
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${await listen(server)}/agents/v1/runs`;

  expect((await fetch(url, post())).status).toBe(401);
  const response = await fetch(url, post({ 'x-who': 'ann', accept: 'text/event-stream' }));
  expect(response.headers.get('location')).toMatch(/^\/agents\/v1\/runs\/run_/);
  expect(textOf(await allEvents(response))).toBe('Hello there.');
  expect(await harness.runs.list()).toMatchObject([{ user: { id: 'ann' } }]);
});

test("in Hono, a signed-in browser's request from another site is refused unless that site is listed", async () => {
  const { harness } = await openAgent(() => 'Hello.', { server: { cors: 'https://shop.example' } });
  const handler = harness.handler({ basePath: '/agents/', authenticate: (_, context) => context.get('user') });
  const app = new Hono()
    .use((context, next) => (context.set('user', { id: 'ann' }), next()))
    .all('/agents/*', (context) => handler(context.req.raw, context));
  const send = (headers) => app.request('/agents/v1/runs', post(headers));

  expect(await (await send()).json()).toMatchObject({ text: 'Hello.', user: { id: 'ann' } });
  expect((await send({ origin: 'http://localhost' })).status).toBe(200);
  expect((await send({ origin: 'https://other.example' })).status).toBe(403);
  expect((await send({ origin: 'https://other.example', 'sec-fetch-site': 'cross-site' })).status).toBe(403);
  const listed = await send({ origin: 'https://shop.example', 'sec-fetch-site': 'cross-site' });
  expect([listed.status, listed.headers.get('access-control-allow-origin')]).toEqual([200, 'https://shop.example']);
});
