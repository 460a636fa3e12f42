import { problemOf } from '../../base/errors.ts';
import { uiStream } from '../../base/sse.ts';
import { isLastEvent, lastEventsOf, type LiveEvent, type Run } from './run.ts';

/** A run's live events. Ceasing to read them does not cancel the run. */
export class RunStream<Output = unknown> implements AsyncIterable<LiveEvent> {
  readonly runId: string;
  /** Resolves when the run ends or waits. */
  readonly result: Promise<Run<Output>>;
  #unread: LiveEvent[] | undefined = [];
  #ended = false;
  #wake: (() => void) | undefined;
  #forward: ((event: LiveEvent) => void) | undefined;
  #sawText = false;
  /** The last step that was seen to end, and whether text has come since. */
  #step = 0;
  #isAnswering = false;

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
    if (event.type === 'text.delta') this.#sawText = this.#isAnswering = true;
    else if (event.type === 'text.reset') this.#isAnswering = false;
    else if (event.type === 'step.finished') [this.#step, this.#isAnswering] = [event.step, false];
    if (this.#forward) return this.#forward(event);
    this.#unread?.push(event);
    this.#wake?.();
  }

  #finish(run: Run): Run {
    // A run that another process drove, or that had ended before, sent no deltas here. Nor did the rest of one that moved.
    const hasMoved = run.status === 'completed' && run.steps > this.#step && !this.#isAnswering;
    if ((!this.#sawText || hasMoved) && run.text) this.#push({ type: 'text.delta', text: run.text });
    for (const event of lastEventsOf(run)) this.#push(event);
    return run;
  }

  /** A stream that takes this one's place, with each event and the outcome changed. */
  static through<Output>(
    inner: RunStream,
    live: (event: LiveEvent) => LiveEvent,
    outcome: (run: Promise<Run>) => Promise<Run>,
  ): RunStream<Output> {
    return new RunStream(inner.runId, (onEvent) => {
      // The new stream makes the last events from the run that it ends with.
      inner.#forward = (event) => !isLastEvent(event) && onEvent(live(event));
      inner.#unread?.splice(0).forEach(inner.#forward);
      return outcome(inner.result);
    });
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
        if (this.#unread.length > 0) for (const event of this.#unread.splice(0)) yield event;
        else await new Promise<void>((resolve) => (this.#wake = resolve));
      }
      await this.result;
    } finally {
      this.#unread = undefined;
    }
  }
}
