import { type Clock, sleep } from '../../base/clock.ts';

/** Pauses between looks for work. A nudge ends a pause, and one that came during the look skips it. */
export class PollTimer {
  nudges = 0;
  readonly #clock: Clock;
  readonly #sleepers = new Set<AbortController>();

  constructor(clock: Clock, closing: AbortSignal) {
    this.#clock = clock;
    closing.addEventListener('abort', () => this.nudge());
  }

  nudge(): void {
    this.nudges++;
    for (const sleeper of this.#sleepers) sleeper.abort();
  }

  /** `seen` is what `nudges` was before the look. */
  async take(pauseMs: number, seen: number): Promise<void> {
    if (seen !== this.nudges) return;
    const sleeper = new AbortController();
    this.#sleepers.add(sleeper);
    await sleep(this.#clock, pauseMs, sleeper.signal);
    this.#sleepers.delete(sleeper);
  }
}
