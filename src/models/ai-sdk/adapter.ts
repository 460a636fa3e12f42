import type { LanguageModelV4, SharedV4Warning } from '@ai-sdk/provider';
import type { Clock } from '../../base/clock.ts';
import type { Log } from '../../base/log.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import { type Endpoint, originOf } from '../endpoint.ts';
import { modelFetch } from '../http.ts';
import { IdleWatch } from '../idle.ts';
import type { ModelAnswer, ModelCall, ModelRequest } from '../model.ts';
import { isContent, SdkAnswerAssembler } from './answer.ts';
import { sdkFault } from './faults.ts';
import { markNumbers } from './numbers.ts';
import { callOptions } from './prompt.ts';
import { warningLog } from './warnings.ts';

/** Gives the SDK's model. One that we make ourselves sends its requests through `send`. */
export type SdkModelSource = (send: typeof fetch) => LanguageModelV4 | Promise<LanguageModelV4>;

/** `send` stands in for the network. It is of no use with a user's own model, which has its own `fetch`. */
export type SdkAdapter = {
  generate(request: ModelRequest, call: ModelCall, send?: typeof fetch): Promise<ModelAnswer>;
};

type Reading = {
  send: typeof fetch;
  assembler: SdkAnswerAssembler;
  signal: AbortSignal;
  heard(isContent: boolean): void;
  warn(warning: SharedV4Warning): void;
};

/** Packages hold back keep-alives, so signs of life are taken from the bytes. */
function watched(response: Response, onBytes: () => void): Response {
  const tap = new TransformStream({ transform: (bytes, to) => (onBytes(), to.enqueue(bytes)) });
  return response.body ? new Response(response.body.pipeThrough(tap), response) : response;
}

async function read(source: SdkModelSource, request: ModelRequest, origin: string, reading: Reading): Promise<void> {
  const { assembler, signal: abortSignal } = reading;
  // Some proxies answer a request for a stream with plain JSON. The SDK can read that only as the reply to another call.
  let plainReply: Response | undefined;
  const model = await source(async (url, init) => {
    if (plainReply) return plainReply;
    const response = markNumbers(watched(await reading.send(url, init), () => reading.heard(false)));
    if (!response.ok || !response.headers.get('content-type')?.includes('application/json')) return response;
    plainReply = response;
    throw new Error('The reply is not a stream.');
  });
  const { provider, modelId, specificationVersion } = model;
  const { unread, ...given } = callOptions(request, { origin, provider, modelId, specificationVersion });
  const options = { ...given, abortSignal };
  function warnOf(warnings: readonly SharedV4Warning[] = []): void {
    for (const warning of warnings) reading.warn(warning);
    for (const key of unread) reading.warn({ type: 'unsupported', feature: `The provider option "${key}"` });
  }
  try {
    // Raw chunks are the only signs of life from a user's own model, whose bytes we do not see.
    const { stream } = await model.doStream({ ...options, includeRawChunks: true });
    for await (const part of stream) {
      abortSignal.throwIfAborted();
      reading.heard(isContent(part));
      if (part.type === 'stream-start') warnOf(part.warnings);
      assembler.add(part);
    }
  } catch (error) {
    if (!plainReply) throw error;
    const result = await model.doGenerate(options);
    warnOf(result.warnings);
    assembler.addResult(result);
  }
}

/** Any language model of the AI SDK. Only its provider interface is used, which never retries. */
export function aiSdkModel(
  endpoint: Endpoint,
  source: SdkModelSource,
  { clock, log }: { clock: Clock; log: Log },
): SdkAdapter {
  const warn = warningLog(originOf(endpoint), log);
  return {
    async generate(request, call, send = modelFetch) {
      const assembler = new SdkAnswerAssembler(endpoint, request, call);
      const ending = new AbortController();
      const signal = AbortSignal.any([call.signal, ending.signal]);
      let idle: IdleWatch | undefined;
      const heard = (isNews: boolean) => idle?.heard(isNews);
      // The wait starts once the provider's package is loaded.
      const timedSource: SdkModelSource = async (watchedSend) => {
        const model = await source(watchedSend);
        signal.throwIfAborted();
        idle = new IdleWatch(endpoint, (error) => ending.abort(error));
        return model;
      };

      try {
        await unlessAborted(
          read(timedSource, request, originOf(endpoint), { send, assembler, signal, heard, warn }),
          signal,
        );
      } catch (error) {
        signal.throwIfAborted();
        ending.abort();
        throw sdkFault(endpoint, error, clock);
      } finally {
        idle?.stop();
      }
      return assembler.answer();
    },
  };
}
