// The answer in progress, for a reader who gets everything else from the journal.
import { type Clock, sleep, steadyMs } from '../../../base/clock.ts';
import type { SessionRow } from '../../../kernel/journal/store.ts';
import { randomHex } from '../../../kernel/runtime/addresses.ts';
import type { LiveEvent } from '../../../kernel/runtime/run.ts';
import type { LiveTextReader, Place } from '../../../plugins/redis/shared.ts';

/** Text gathers for this long, so that a reader costs at most forty messages a second each way. */
const GATHER_MS = 25;
/** The journal is looked at again after this long, since another node may have taken the session over. */
const LONGEST_MS = 1000;

export class UnfinishedAnswer {
  readonly #source: LiveTextReader;
  readonly #clock: Clock;
  readonly #runId: string;
  readonly #reader = randomHex(8);
  #place: Place | undefined;
  #shown = '';

  constructor(source: LiveTextReader, clock: Clock, runId: string) {
    this.#source = source;
    this.#clock = clock;
    this.#runId = runId;
  }

  /** The text that follows the journal as of `row`. It ends once none has come for `patienceMs`. */
  async *listen(row: SessionRow, patienceMs: number): AsyncGenerator<LiveEvent> {
    for (const untilMs = steadyMs(this.#clock) + LONGEST_MS; steadyMs(this.#clock) < untilMs;) {
      const piece = await this.#source.read(row, this.#runId, { reader: this.#reader, place: this.#place }, patienceMs);
      if (!piece) return;
      const { seq, place, text } = piece;
      const isNext = seq === row.seq && text !== undefined;
      if (isNext) {
        if (place.draft !== this.#place?.draft) yield* this.takeBack();
        [this.#place, this.#shown] = [place, this.#shown + text];
        if (text) yield { type: 'text.delta', text };
      }
      await sleep(this.#clock, GATHER_MS);
      if (!isNext) return;
    }
  }

  /** The journal's next events, less the text that was shown ahead of them. */
  *without(events: readonly LiveEvent[]): Generator<LiveEvent> {
    const [first, ...rest] = events;
    if (!first) return;
    if (first.type === 'text.delta' && first.text.startsWith(this.#shown)) {
      const text = first.text.slice(this.#shown.length);
      [this.#place, this.#shown] = [undefined, ''];
      if (text) yield { type: 'text.delta', text };
    } else yield* [...this.takeBack(), first];
    yield* rest;
  }

  *takeBack(): Generator<LiveEvent> {
    if (this.#shown) yield { type: 'text.reset' };
    [this.#place, this.#shown] = [undefined, ''];
  }
}
