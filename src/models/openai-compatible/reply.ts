import { StringDecoder } from 'node:string_decoder';
import { createParser, type EventSourceParser } from 'eventsource-parser';
import type { Dispatcher } from 'undici';
import type { Clock } from '../../base/clock.ts';
import { findRounded, isRecord, parseJson, parseVerbatim } from '../../base/json.ts';
import { retryAfterMsOf } from '../../base/resilience/retry.ts';
import { type Endpoint, originOf } from '../endpoint.ts';
import { fault, replyFault, unreachable } from '../faults.ts';
import { realName } from '../fit/calls.ts';
import { IdleWatch } from '../idle.ts';
import { type Delta, type ModelAnswer, type ModelCall, ModelError, type ModelRequest } from '../model.ts';
import { AnswerAssembler, type WireChunk } from './answer.ts';

const LARGEST_REPLY_BYTES = 128 * 2 ** 20;

const CONTENT_FIELDS = ['content', 'tool_calls', 'reasoning', 'reasoning_content', 'reasoning_details', 'refusal'];

function hasContent({ choices }: WireChunk): boolean {
  const delta = choices?.[0]?.delta as Record<string, { length?: number } | null> | undefined;
  return CONTENT_FIELDS.some((field) => delta?.[field]?.length);
}

/** Reads one HTTP reply, streamed or plain, straight from undici's callbacks. */
export class ReplyReader implements Dispatcher.DispatchHandler {
  readonly #endpoint: Endpoint;
  readonly #clock: Clock;
  readonly #request: ModelRequest;
  readonly #signal: AbortSignal;
  readonly #call: ModelCall;
  readonly #outcome = Promise.withResolvers<ModelAnswer>();
  readonly #assembler: AnswerAssembler;
  readonly #idle: IdleWatch;
  readonly #decoder = new StringDecoder();
  #controller: Dispatcher.DispatchController | undefined;
  #events: EventSourceParser | undefined;
  #headers: Record<string, unknown> = {};
  #status = 0;
  #bytes = 0;
  #body = '';
  #sawDone = false;
  #failure: Error | undefined;
  #unsent: Delta | undefined;

  constructor(endpoint: Endpoint, clock: Clock, request: ModelRequest, call: ModelCall) {
    this.#request = request;
    this.#endpoint = endpoint;
    this.#clock = clock;
    this.#signal = call.signal;
    this.#call = call;
    this.#assembler = new AnswerAssembler((delta) => this.#gather(delta));
    this.#idle = new IdleWatch(endpoint, (error) => this.#fail(error));
    call.signal.addEventListener('abort', this.#onAbort);
  }

  get answer(): Promise<ModelAnswer> {
    return this.#outcome.promise;
  }

  readonly #onAbort = (): void => {
    this.#idle.stop();
    this.#outcome.reject(this.#signal.reason);
    this.#controller?.abort(new Error('The call was interrupted.'));
  };

  /** Deltas that came in one read of the socket go on as one, since each costs a scan and perhaps a write. */
  #gather(delta: Delta): void {
    if (this.#unsent?.type === delta.type) return void (this.#unsent.text += delta.text);
    this.#send();
    this.#unsent = delta;
    queueMicrotask(this.#send);
  }

  readonly #send = (): void => {
    const delta = this.#unsent;
    this.#unsent = undefined;
    try {
      if (delta) this.#call.onDelta(delta);
    } catch (error) {
      this.#fail(error as Error);
    }
  };

  #fail(error: Error): void {
    this.#failure = error;
    this.onResponseError(undefined, error);
    this.#controller?.abort(error);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#signal.aborted) this.#onAbort();
    else if (this.#failure) controller.abort(this.#failure);
  }

  onResponseStart(_: Dispatcher.DispatchController, status: number, headers: Record<string, unknown>): void {
    this.#idle.heard(false);
    this.#status = status;
    this.#headers = headers;
    if (status === 200 && String(headers['content-type']).includes('event-stream')) {
      this.#events = createParser({ onEvent: ({ data }) => this.#read(data) });
    }
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    try {
      this.#idle.heard(false);
      this.#bytes += chunk.length;
      if (this.#bytes > LARGEST_REPLY_BYTES) throw fault('bad_model_request', this.#endpoint, 'sent over 128 MB');
      const text = this.#decoder.write(chunk);
      if (this.#events) this.#events.feed(text);
      else this.#body += text;
    } catch (error) {
      controller.abort(error as Error);
    }
  }

  onResponseEnd(): void {
    this.#idle.stop();
    try {
      const answer = this.#finish();
      this.#send();
      this.#outcome.resolve(answer);
      this.#signal.removeEventListener('abort', this.#onAbort);
    } catch (error) {
      this.onResponseError(undefined, error);
    }
  }

  onResponseError(_: unknown, error: unknown): void {
    this.#idle.stop();
    this.#signal.removeEventListener('abort', this.#onAbort);
    this.#outcome.reject(error instanceof ModelError ? error : unreachable(this.#endpoint, error));
  }

  #read(data: string): void {
    if (data === '[DONE]') this.#sawDone = true;
    if (this.#sawDone || data === '') return;
    // Some servers send a call's arguments as an object, which must be printed again with the same numbers.
    const parsed = /"arguments"\s*:\s*\{/.test(data) && findRounded(data) ? parseVerbatim(data) : parseJson(data);
    if (!isRecord(parsed)) {
      throw fault(
        this.#events ? 'model_unreachable' : 'bad_model_request',
        this.#endpoint,
        'sent a reply that is not JSON',
      );
    }
    const chunk: WireChunk = parsed;
    const error = chunk.error ?? chunk.choices?.[0]?.error;
    if (error) throw replyFault(this.#endpoint, 200, JSON.stringify({ error }));
    if (!this.#events && !chunk.choices?.length) throw fault('model_overloaded', this.#endpoint, 'sent no answer');
    if (hasContent(chunk)) this.#idle.heard(true);
    this.#assembler.add(chunk);
  }

  #finish(): ModelAnswer {
    const endpoint = this.#endpoint;
    if (this.#status !== 200) {
      throw replyFault(endpoint, this.#status, this.#body, retryAfterMsOf(this.#headers, this.#clock.nowMs()));
    }
    // Some servers end their last event with no blank line.
    if (this.#events) this.#events.feed('\n\n');
    else this.#read(this.#body || 'null');
    const reason = this.#assembler.finishReason;
    if (this.#events && !reason && !this.#sawDone) throw fault('model_unreachable', endpoint, 'broke off its answer');
    if (reason === 'content_filter') throw fault('content_refused', endpoint, "was stopped by the provider's filter");
    if (reason === 'error' || reason === 'insufficient_system_resource') {
      throw fault('model_overloaded', endpoint, `ended its answer with "${reason}"`);
    }
    return this.#assembler.answer(originOf(endpoint), (name) => realName(name, this.#request));
  }
}
