// All of a request but its conversation, as the vendor's package writes it. The package knows each model's limits and
// each option, so it is asked once for every set of instructions, tools and settings.
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import type { Message } from '../../base/messages/message.ts';
import type { SdkAdapter } from '../ai-sdk/adapter.ts';
import { digestFront } from '../fit/digests.ts';
import type { ModelRequest } from '../model.ts';
import type { Protocol } from './protocol.ts';

export type Front = { origin: string; path: string; headers: string[]; bytes: Buffer };

const MOST_FRONTS = 100;

const sampleOf = ({ sampleState: state }: Protocol): Message[] => [
  { role: 'user', content: 'Look.' },
  {
    role: 'assistant',
    content: 'I will.',
    calls: [{ id: 'call_1', name: 'look', arguments: '{"id":7}' }],
    reasoning: { origin: '', state },
  },
  { role: 'tool', callId: 'call_1', name: 'look', content: 'Not found.', isError: true },
  { role: 'user', content: 'Again.' },
];

/** What the package would send. Nothing is sent. */
async function capture(library: SdkAdapter, request: ModelRequest): Promise<Request | undefined> {
  let captured: Request | undefined;
  const send: typeof fetch = async (url, init) => {
    captured = new Request(url, { ...init, signal: null });
    // It gives its warnings at the start of a stream.
    return new Response('', { headers: { 'content-type': 'text/event-stream' } });
  };
  await library.generate(request, { signal: new AbortController().signal, onDelta() {} }, send).catch(() => {});
  return captured;
}

/** Gives nothing unless the package writes a sample conversation just as we do: an option, or its next version, may differ. */
async function askPackage(library: SdkAdapter, protocol: Protocol, request: ModelRequest): Promise<Front | undefined> {
  const messages = sampleOf(protocol);
  const captured = await capture(library, { ...request, messages });
  if (!captured) return undefined;
  const { [protocol.field]: conversation, ...fields } = (await captured.json()) as Record<string, unknown>;
  const written = messages.map((message, at) => protocol.write(message, messages[at - 1]));
  const ours = JSON.parse(`[${written.join('')}${protocol.end}`) as unknown[];
  const theirs = conversation as unknown[];
  if (!protocol.isEveryday(fields) || !isDeepStrictEqual(theirs.slice(-ours.length), ours)) return undefined;
  const leading = theirs.slice(0, -ours.length).map((item) => `${JSON.stringify(item)},`);
  const { origin, pathname, search } = new URL(captured.url);
  return {
    origin,
    path: pathname + search,
    headers: [...captured.headers].flat(),
    bytes: Buffer.from(`${JSON.stringify(fields).slice(0, -1)},"${protocol.field}":[${leading.join('')}`),
  };
}

export function frontsOf(
  library: SdkAdapter,
  protocol: Protocol,
): (request: ModelRequest) => Promise<Front | undefined> {
  const fronts = new LRUCache<string, Promise<Front | undefined>>({ max: MOST_FRONTS });
  return (request) => {
    const key = digestFront(request) + JSON.stringify([request.settings, request.outputSchema]);
    const front = fronts.get(key) ?? askPackage(library, protocol, request);
    fronts.set(key, front);
    return front;
  };
}
