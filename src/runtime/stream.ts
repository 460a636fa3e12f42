import { problemOf } from '../errors.ts';
import { uiStream } from '../sse.ts';
import type { LiveEvent, Run } from './run.ts';

/** A run's live events. Ceasing to read them does not cancel the run. */
export class RunStream<Output = unknown> implements AsyncIterable<LiveEvent> {
  readonly runId: string;
  /** Resolves when the run ends or waits. */
  readonly result: Promise<Run<Output>>;
  #unread: LiveEvent[] | undefined = [];
  #ended = false;
  #wake: (() => void) | undefined;
  #sawText = false;

  constructor(runId: string, start: (onEvent: (event: LiveEvent) => void) => Promise<Run>) {
    this.runId = runId;
    const result = start((event) => this.#push(event)).then((run) => this.#finish(run));
    this.result = result as Promise<Run<Output>>;
    // The error reaches whoever reads the events or the result; it is not unhandled for one of them not looking.
    void result
      .catch(() => {})
      .then(() => {
        this.#ended = true;
        this.#wake?.();
      });
  }

  #push(event: LiveEvent): void {
    if (event.type === 'text.delta') this.#sawText = true;
    this.#unread?.push(event);
    this.#wake?.();
  }

  #finish(run: Run): Run {
    // A run that another process drove, or that had ended before, sent no deltas here.
    if (!this.#sawText && run.text) this.#push({ type: 'text.delta', text: run.text });
    for (const wait of run.waits) this.#push({ type: 'wait.opened', wait });
    this.#push({ type: 'run.finished', run });
    return run;
  }

  /** The events as a response for the AI SDK's `useChat`. */
  toUIResponse(): Response {
    return uiStream(this.#uiFrames(), this.runId);
  }

  async *#uiFrames(): AsyncGenerator<string> {
    const { uiFrames } = await import('./ui-chunks.ts');
    // Only the code: the words of a store's failure may name paths and hosts.
    yield* uiFrames(this.runId, this, (error) => `The run did not go on (${problemOf(error).code}).`);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<LiveEvent, void> {
    try {
      while (this.#unread && (this.#unread.length > 0 || !this.#ended)) {
        if (this.#unread.length > 0) yield* this.#unread.splice(0);
        else await new Promise<void>((resolve) => (this.#wake = resolve));
      }
      await this.result;
    } finally {
      this.#unread = undefined;
    }
  }
}
