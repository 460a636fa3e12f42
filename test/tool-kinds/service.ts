import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { calling, openAgent, resultsSeen } from '../support/harness.ts';
import { listen } from '../support/ports.ts';

export const json = (response, status, body, headers = {}) =>
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));

/** A loopback HTTP server that keeps what it is sent. */
export async function startService(answer = (_request, response) => json(response, 200, { ok: true })) {
  const requests = [];
  const server = createServer((incoming, response) => void serve(incoming, response));
  async function serve(incoming, response) {
    const bytes = await buffer(incoming);
    const request = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      bytes,
      body: String(bytes),
    };
    requests.push(request);
    answer(request, response, requests.length);
  }
  const url = `http://127.0.0.1:${await listen(server)}`;
  onTestFinished(() => server.close().closeAllConnections());
  return { url, requests };
}

export const schemaOf = (properties, required = []) => ({
  type: 'object',
  properties: Object.fromEntries(
    Object.entries(properties).map(([name, type]) => [name, typeof type === 'string' ? { type } : type]),
  ),
  required,
});

/** A run in which a scripted model makes one call, and what the model was then told. */
export async function runCall(tools, name, args = {}, config = {}, task = {}) {
  const opened = await openAgent([calling([name, args]), 'Done.'], {
    tools,
    retry: { attempts: 2, delay: 1 },
    ...config,
  });
  const run = await opened.harness.execute({ input: 'Go.', ...task });
  return { ...opened, run, told: resultsSeen(opened.model)[0], waits: run.waits.map(({ kind }) => kind) };
}
