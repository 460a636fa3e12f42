import { EventSourceParserStream } from 'eventsource-parser/stream';
import { ModelError } from '../../src/models/model.ts';
import { openAgent } from '../support/harness.ts';

/** One agent, `main`, served on a free port of loopback. */
export async function serveAgent(script, config = {}) {
  const opened = await openAgent(script, config);
  const serving = await opened.harness.serve({ port: 0 });

  /** Sends requests as this user. A body makes it a POST. */
  async function signIn(user) {
    const token = await opened.harness.token(user);
    const send = (path: string, body?: unknown, { headers = {}, ...init } = {}) =>
      fetch(serving.url + path, {
        ...(body !== undefined && { method: 'POST', body: typeof body === 'string' ? body : JSON.stringify(body) }),
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
        ...init,
      });
    return { token, send, json: async (...given) => (await send(...given)).json() };
  }
  return { ...opened, serving, url: serving.url, signIn };
}

export const AS_EVENTS = { headers: { accept: 'text/event-stream' } };

export async function* eventsOf(response: Response) {
  for await (const { id, data } of response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream()))
    yield { id, ...JSON.parse(data) };
}

export const allEvents = async (response) => Array.fromAsync(eventsOf(await response));

export const textOf = (events) => events.flatMap((event) => (event.type === 'text.delta' ? event.text : [])).join('');

/** A scripted model that streams `start`, and streams `rest` only once it is released. */
export function pausingModel(start: string, rest: string) {
  const released = Promise.withResolvers();
  const usage = { inputTokens: 1, outputTokens: 1, cachedTokens: 0 };
  async function generate(_request, { onDelta, signal }) {
    onDelta({ type: 'text.delta', text: start });
    await new Promise((resolve, reject) => {
      released.promise.then(resolve);
      signal.addEventListener('abort', () => reject(signal.reason));
    });
    onDelta({ type: 'text.delta', text: rest });
    return { text: start + rest, calls: [], usage };
  }
  return { models: { scripted: { generate } }, release: released.resolve };
}

/** The config of a scripted model that fails after streaming `start`, and answers `whole` when it is tried again. */
export function breakingModel(start: string, whole: string) {
  let tries = 0;
  async function generate(_request, { onDelta }) {
    onDelta({ type: 'reasoning.delta', text: 'Hm.' });
    onDelta({ type: 'text.delta', text: tries++ === 0 ? start : whole });
    if (tries === 1) throw new ModelError('model_unreachable', 'The connection broke.', 'Try again.');
    return { text: whole, calls: [], usage: { inputTokens: 1, outputTokens: 1, cachedTokens: 0 } };
  }
  return { models: { scripted: { generate } }, retry: { delay: 1 } };
}
