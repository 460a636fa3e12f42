// A fetch handler inside Express or `node:http`.
import type { IncomingMessage } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import type { Handler } from './api.ts';

type ExpressRequest = IncomingMessage & { originalUrl?: string; body?: unknown; rawBody?: Buffer };

export function nodeListener<Context>(
  handle: (request: Request, context: Context) => Promise<Response>,
): Handler['node'] {
  // The globals belong to the host app.
  const listener = getRequestListener((request, { incoming }) => handle(request, incoming as Context), {
    overrideGlobalObjects: false,
  });
  return (request: ExpressRequest, response) => {
    // Express cuts the mount path off `url`, and its body parsers leave nothing to read.
    request.url = request.originalUrl ?? request.url;
    const { body } = request;
    if (request.readableEnded && body !== undefined && !Buffer.isBuffer(request.rawBody))
      request.rawBody = Buffer.isBuffer(body)
        ? body
        : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
    return listener(request, response);
  };
}
