// For libraries that parse a reply's JSON themselves, and would round its numbers before we see them.
import { createParser } from 'eventsource-parser';

type Rewrite = (json: string) => string;

function inEvents(rewrite: Rewrite): TransformStream<string, string> {
  let send: (text: string) => void;
  const parser = createParser({
    onEvent({ id, event, data }) {
      const head = (id === undefined ? '' : `id: ${id}\n`) + (event === undefined ? '' : `event: ${event}\n`);
      send(`${head}data: ${rewrite(data).replaceAll('\n', '\ndata: ')}\n\n`);
    },
    onRetry: (ms) => send(`retry: ${ms}\n`),
    onComment: (comment) => send(`: ${comment}\n`),
  });
  return new TransformStream({
    start: (controller) => void (send = (text) => controller.enqueue(text)),
    transform: (text) => parser.feed(text),
  });
}

function asWhole(rewrite: Rewrite): TransformStream<string, string> {
  let body = '';
  return new TransformStream({
    transform: (text) => void (body += text),
    flush: (controller) => controller.enqueue(rewrite(body)),
  });
}

/** The same response, with its JSON body, or the data of each of its events, rewritten as it is read. */
export function rewriteReply(response: Response, rewrite: Rewrite): Response {
  const type = response.headers.get('content-type') ?? '';
  const transform = /text\/event-stream/i.test(type) ? inEvents : /application\/json/i.test(type) ? asWhole : undefined;
  if (!response.ok || !response.body || !transform) return response;
  const body = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(transform(rewrite))
    .pipeThrough(new TextEncoderStream());
  return Object.defineProperty(new Response(body, response), 'url', { value: response.url });
}
