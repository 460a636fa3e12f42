import type { LanguageModelV4 } from '@ai-sdk/provider';
import type { Clock } from '../../clock.ts';
import { unlessAborted } from '../../resilience/deadline.ts';
import { type Endpoint, originOf } from '../endpoint.ts';
import { fault } from '../faults.ts';
import { realName } from '../fit/calls.ts';
import type { Model, ModelRequest } from '../model.ts';
import { SdkAnswerAssembler } from './answer.ts';
import { sdkFault } from './faults.ts';
import { markNumbers } from './numbers.ts';
import { callOptions } from './prompt.ts';

/** Gives the SDK's model. One that we make ourselves sends its requests through `send`. */
export type SdkModelSource = (send: typeof fetch) => LanguageModelV4 | Promise<LanguageModelV4>;

type Reading = { assembler: SdkAnswerAssembler; signal: AbortSignal; onLife(): void };

async function read(source: SdkModelSource, request: ModelRequest, origin: string, reading: Reading): Promise<void> {
  const { assembler, signal: abortSignal } = reading;
  // Some proxies answer a request for a stream with plain JSON. The SDK can read that only as the reply to another call.
  let plainReply: Response | undefined;
  const model = await source(async (url, init) => {
    if (plainReply) return plainReply;
    const response = markNumbers(await fetch(url, init));
    if (!response.ok || !response.headers.get('content-type')?.includes('application/json')) return response;
    plainReply = response;
    throw new Error('The reply is not a stream.');
  });
  const { provider, modelId, specificationVersion } = model;
  const options = { ...callOptions(request, { origin, provider, modelId, specificationVersion }), abortSignal };
  try {
    // Raw chunks show that the provider is alive while it sends nothing that we use.
    const { stream } = await model.doStream({ ...options, includeRawChunks: true });
    for await (const part of stream) {
      abortSignal.throwIfAborted();
      reading.onLife();
      assembler.add(part);
    }
  } catch (error) {
    if (!plainReply) throw error;
    assembler.addResult(await model.doGenerate(options));
  }
}

/** Any language model of the AI SDK. Only its provider interface is used, which never retries. */
export function aiSdkModel(endpoint: Endpoint, source: SdkModelSource, clock: Clock): Model {
  const { idleTimeoutMs } = endpoint;
  return {
    async generate(request, call) {
      const assembler = new SdkAnswerAssembler(endpoint, (delta) => call.onDelta(delta));
      const ending = new AbortController();
      const signal = AbortSignal.any([call.signal, ending.signal]);
      let cancelTimer: (() => void) | undefined;
      function onLife(): void {
        cancelTimer?.();
        if (!idleTimeoutMs || idleTimeoutMs === Infinity) return;
        const stall = () =>
          ending.abort(fault('model_unreachable', endpoint, `was silent for ${idleTimeoutMs / 1000} s`));
        cancelTimer = clock.after(idleTimeoutMs, stall);
      }
      // The wait starts once the provider's package is loaded.
      const timedSource: SdkModelSource = async (send) => {
        const model = await source(send);
        signal.throwIfAborted();
        onLife();
        return model;
      };

      try {
        await unlessAborted(read(timedSource, request, originOf(endpoint), { assembler, signal, onLife }), signal);
      } catch (error) {
        signal.throwIfAborted();
        ending.abort();
        throw sdkFault(endpoint, error, clock);
      } finally {
        cancelTimer?.();
      }
      const answer = assembler.answer();
      return { ...answer, calls: answer.calls.map((each) => ({ ...each, name: realName(each.name, request) })) };
    },
  };
}
