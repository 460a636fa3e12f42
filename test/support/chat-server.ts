import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { listen } from './ports.ts';

export const sse = (...chunks: unknown[]) =>
  chunks.map((chunk) => `data: ${typeof chunk === 'string' ? chunk : JSON.stringify(chunk)}\n\n`).join('');

export const delta = (fields: object, finish: string | null = null) => ({
  choices: [{ index: 0, delta: fields, finish_reason: finish }],
});

/** An assistant message as a whole stream. */
export function streamOf({ content, tool_calls: calls, ...rest }: { content?: string | null; tool_calls?: object[] }) {
  return sse(
    delta({ ...rest, role: 'assistant', content }),
    ...(calls ?? []).map((call, index) => delta({ tool_calls: [{ index, ...call }] })),
    delta({}, calls ? 'tool_calls' : 'stop'),
    { choices: [], usage: { prompt_tokens: 100, completion_tokens: 10 } },
    '[DONE]',
  );
}

export const wireCall = (name: string, args: unknown = {}, id = 'x') => ({
  id,
  type: 'function',
  function: { name, arguments: JSON.stringify(args) },
});

/** A model server on loopback. `reply` returns a stream's text, or answers on `response` itself. */
export async function chatServer(
  reply: (body, response: ServerResponse, count: number, request: IncomingMessage) => unknown,
) {
  const requests = [];
  async function answer(request: IncomingMessage, response: ServerResponse) {
    const raw = await text(request);
    const body = JSON.parse(raw || 'null');
    requests.push({ body, raw, headers: request.headers, url: request.url });
    const stream = await reply(body, response, requests.length, request);
    if (typeof stream === 'string') response.writeHead(200, { 'content-type': 'text/event-stream' }).end(stream);
  }
  const server = createServer((request, response) => void answer(request, response).catch(() => response.destroy()));
  const baseUrl = `http://127.0.0.1:${await listen(server)}/v1`;
  onTestFinished(() => server.close().closeAllConnections());
  return { baseUrl, requests, model: { provider: 'openai-compatible', model: 'mock', baseUrl } };
}
