import type { LiveEvent } from '../../../kernel/runtime/run.ts';
import { type Position, positionAfter } from './positions.ts';

/** Deltas are joined up to this length, so that a long answer is neither many small objects nor one that is recopied. */
const BLOCK_CHARS = 1024;

type End = { error?: unknown; hasMoved?: true };
type Delta = Extract<LiveEvent, { text: string }>;

const isDelta = (event: LiveEvent | undefined): event is Delta =>
  event?.type === 'text.delta' || event?.type === 'reasoning.delta';

/** A run's live events, kept once. A reader is only a place in them, so a slow one costs no memory. */
export class Feed {
  readonly #events: LiveEvent[] = [];
  #end: End | undefined;
  #change: PromiseWithResolvers<void> | undefined;

  push(event: LiveEvent): void {
    if (this.#end) return;
    const last = this.#events.at(-1);
    if (!isDelta(event)) this.#events.push(event);
    else if (isDelta(last) && last.type === event.type && last.text.length < BLOCK_CHARS) last.text += event.text;
    else this.#events.push({ ...event });
    this.#wake();
  }

  end(outcome: End = {}): void {
    this.#end ??= outcome;
    this.#wake();
  }

  #wake(): void {
    this.#change?.resolve();
    this.#change = undefined;
  }

  /** The place of the next event, if that is no delta. */
  get length(): number {
    return this.#events.length;
  }

  /** Returns how far it has come if the run has moved to another node. */
  async *read(from = 0): AsyncGenerator<LiveEvent, Position | undefined> {
    let [index, offset] = [from, 0];
    for (;;) {
      const event = this.#events[index];
      if (isDelta(event) && offset < event.text.length) {
        const text = event.text.slice(offset);
        offset = event.text.length;
        yield { type: event.type, text };
      } else if (event && (!isDelta(event) || index + 1 < this.#events.length)) {
        [index, offset] = [index + 1, 0];
        if (!isDelta(event)) yield event;
      } else if (!this.#end) await (this.#change ??= Promise.withResolvers()).promise;
      else if ('error' in this.#end) throw this.#end.error;
      else return this.#end.hasMoved && positionAfter(this.#events);
    }
  }
}
