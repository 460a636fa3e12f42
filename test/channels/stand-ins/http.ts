import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** Serves on loopback until the test ends. What `answer` returns is sent as JSON. */
export async function listen(answer: (request: IncomingMessage, body: Buffer, response: ServerResponse) => unknown) {
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    const result = body && (await answer(request, body, response));
    if (result) response.setHeader('content-type', 'application/json').end(JSON.stringify(result));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}
