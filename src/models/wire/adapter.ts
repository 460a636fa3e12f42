// The everyday requests of Anthropic and OpenAI, over the same core as Chat Completions. Their packages write the whole
// history again for each step, and read a reply through `fetch`, web streams and a schema for each event, which doubles
// a step's CPU. Whatever is not everyday, in a request or in a reply, still goes through the package.
import type { Clock } from '../../base/clock.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import type { SdkAdapter } from '../ai-sdk/adapter.ts';
import { isContent, SdkAnswerAssembler } from '../ai-sdk/answer.ts';
import { type Endpoint, originOf } from '../endpoint.ts';
import { newDispatcher } from '../http.ts';
import { type Listener, type Model, type ModelAnswer, ModelError, type ModelRequest } from '../model.ts';
import type { SdkName } from '../vendors.ts';
import { anthropicProtocol } from './anthropic.ts';
import { Bodies } from './body.ts';
import { frontsOf } from './front.ts';
import type { Protocol } from './protocol.ts';
import { ReplyReader, type Reading, statusFault, type WholeReply } from './reply.ts';
import { responsesProtocol } from './responses.ts';

const PROTOCOLS: Partial<Record<SdkName, (origin: string) => Protocol>> = {
  anthropic: anthropicProtocol,
  openai: responsesProtocol,
};

/** Has the package read a whole reply, and tell `listener` of it. */
type HandOver = (reply: WholeReply, listener: Listener) => Promise<ModelAnswer>;

/** Reads a stream up to the first event that the protocol does not know. The package then reads it from its start. */
function reading(
  endpoint: Endpoint,
  protocol: Protocol,
  request: ModelRequest,
  listener: Listener,
  handOver: HandOver,
): Reading {
  const told = { 'text.delta': 0, 'reasoning.delta': 0 };
  const assembler = new SdkAnswerAssembler(endpoint, request, {
    ...listener,
    onDelta(delta) {
      told[delta.type] += delta.text.length;
      listener.onDelta(delta);
    },
  });
  let [isKnown, hasContent, isFinished] = [true, false, false];
  const readEvent = protocol.reader((part) => {
    if ('delta' in part && typeof part.delta !== 'string') throw new TypeError('A delta is not text.');
    assembler.add(part);
    hasContent ||= isContent(part);
    isFinished = part.type === 'finish';
  });

  const onRest: Listener['onDelta'] = ({ type, text }) => {
    const rest = text.slice(told[type]);
    told[type] -= text.length - rest.length;
    if (rest) listener.onDelta({ type, text: rest });
  };

  return {
    isOver: false,
    read(data, name) {
      if (protocol.skipped.has(name) || data === '[DONE]') return false;
      hasContent = false;
      try {
        const event = JSON.parse(data) as { type: string };
        if (protocol.skipped.has(event.type)) return false;
        this.isOver ||= event.type === 'error';
        isKnown &&= !isFinished && readEvent(event as never);
      } catch (error) {
        if (error instanceof ModelError) throw error;
        isKnown = false;
      }
      return hasContent || !isKnown;
    },
    finish: (reply) => (isKnown && isFinished ? assembler.answer() : handOver(reply, { onDelta: onRest })),
  };
}

export function overOwnWire(sdk: SdkName, endpoint: Endpoint, library: SdkAdapter, clock: Clock): Model {
  const protocol = PROTOCOLS[sdk]?.(originOf(endpoint));
  if (!protocol) return library;
  const [frontOf, bodies] = [frontsOf(library, protocol), new Bodies()];
  let dispatcher: ReturnType<typeof newDispatcher> | undefined;
  const end = `${protocol.end}}`;

  return {
    async generate(request, call) {
      const { messages, providerTools } = request;
      const { signal } = call;
      const isEveryday =
        !providerTools?.length && messages[0]?.role === 'user' && messages.at(-1)?.role !== 'assistant';
      const [http, front] = isEveryday
        ? await unlessAborted(Promise.all([(dispatcher ??= newDispatcher()), frontOf(request)]), signal)
        : [];
      const body = front && bodies.write(front.bytes, messages, protocol.write, end);
      if (!http || !front || !body) return library.generate(request, call);

      const handOver: HandOver = (reply, listener) => {
        if (reply.status >= 400) throw statusFault(endpoint, reply, clock);
        // `fetch` follows a redirect.
        if (reply.status >= 300) return library.generate(request, call);
        const headers = { 'content-type': String(reply.headers['content-type']) };
        const text = reply.isStream ? `${reply.body}\n\n` : reply.body;
        return library.generate(request, { ...listener, signal }, async () => new Response(text, { headers }));
      };
      const reader = new ReplyReader(endpoint, call, (listener) =>
        reading(endpoint, protocol, request, listener, handOver),
      );
      http.dispatch({ origin: front.origin, path: front.path, method: 'POST', headers: front.headers, body }, reader);
      return reader.answer;
    },
    close: async () => (await dispatcher)?.destroy(),
  };
}
