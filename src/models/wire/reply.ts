import { StringDecoder } from 'node:string_decoder';
import { createParser, type EventSourceParser } from 'eventsource-parser';
import type { Dispatcher } from 'undici';
import type { Clock } from '../../base/clock.ts';
import { retryAfterMsOf } from '../../base/resilience/retry.ts';
import type { Endpoint } from '../endpoint.ts';
import { fault, replyFault, unreachable } from '../faults.ts';
import { IdleWatch } from '../idle.ts';
import { type Delta, type Listener, type ModelAnswer, type ModelCall, ModelError } from '../model.ts';

const LARGEST_REPLY_BYTES = 128 * 2 ** 20;

/** A reply that has ended. */
export type WholeReply = { status: number; headers: Record<string, unknown>; body: string; isStream: boolean };

/** What a protocol makes of one reply. */
export interface Reading {
  /** The rest of the stream is not to be waited for. */
  isOver?: boolean;
  /** Takes one event of a stream, and returns whether it added to the answer. */
  read(data: string, name: string | undefined): boolean;
  finish(reply: WholeReply): ModelAnswer | Promise<ModelAnswer>;
}

export const statusFault = (endpoint: Endpoint, { status, headers, body }: WholeReply, clock: Clock): ModelError =>
  replyFault(endpoint, status, body, retryAfterMsOf(headers, clock.nowMs()));

/** Reads one HTTP reply, streamed or plain, straight from undici's callbacks. */
export class ReplyReader implements Dispatcher.DispatchHandler {
  readonly #endpoint: Endpoint;
  readonly #signal: AbortSignal;
  readonly #call: ModelCall;
  readonly #outcome = Promise.withResolvers<ModelAnswer>();
  readonly #reading: Reading;
  readonly #idle: IdleWatch;
  readonly #decoder = new StringDecoder();
  #controller: Dispatcher.DispatchController | undefined;
  #events: EventSourceParser | undefined;
  #headers: Record<string, unknown> = {};
  #status = 0;
  #bytes = 0;
  #body = '';
  #failure: Error | undefined;
  #unsent: Delta | undefined;

  constructor(endpoint: Endpoint, call: ModelCall, begin: (listener: Listener) => Reading) {
    this.#endpoint = endpoint;
    this.#signal = call.signal;
    this.#call = call;
    this.#reading = begin({ onDelta: (delta) => this.#gather(delta), onCall: (whole) => call.onCall?.(whole) });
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
      this.#events = createParser({
        onEvent: ({ data, event }) => this.#reading.read(data, event) && this.#idle.heard(true),
      });
    }
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    try {
      this.#idle.heard(false);
      this.#bytes += chunk.length;
      if (this.#bytes > LARGEST_REPLY_BYTES) throw fault('bad_model_request', this.#endpoint, 'sent over 128 MB');
      const text = this.#decoder.write(chunk);
      this.#body += text;
      this.#events?.feed(text);
      if (!this.#reading.isOver) return;
      this.onResponseEnd();
      controller.abort(new Error('The reply has been read.'));
    } catch (error) {
      controller.abort(error as Error);
    }
  }

  onResponseEnd(): void {
    this.#idle.stop();
    try {
      // Some servers end their last event with no blank line.
      this.#events?.feed('\n\n');
      const isStream = this.#events !== undefined;
      const answer = this.#reading.finish({ status: this.#status, headers: this.#headers, body: this.#body, isStream });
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
}
