import type { LongreinError } from './errors.ts';

/** All time comes from here, so that tests move it instead of sleeping. */
export interface Clock {
  nowMs(): number;
  /** Calls `fire` once after `delayMs`. Returns a function that calls it off. */
  after(delayMs: number, fire: () => void): () => void;
  /** A number from 0 up to 1, for jitter. Never for secrets. */
  random(): number;
  /** The same as `nowMs`, with its fraction. */
  exactMs?(): number;
  /** From any origin, and never set. Read it with `steadyMs`. */
  steadyMs?(): number;
  /** Why this node should take no work, while its own clock is far off. */
  fault?(): LongreinError | undefined;
  /** A clock that jumps is given each harness that uses it. */
  drive?(harness: Driven): void;
}

/** What a clock that jumps needs of a harness. */
export type Driven = {
  closing: AbortSignal;
  /** Does all that is due now. */
  settle(): Promise<void>;
  /** The first time after this one at which work falls due, or `Infinity`. */
  nextDueMs(afterMs: number): Promise<number>;
};

/** For the length of an interval within one process, which must not change when the date is set. */
export const steadyMs = (clock: Clock): number =>
  clock === systemClock ? performance.now() : (clock.steadyMs?.() ?? clock.nowMs());

// setTimeout fires at once when given more than this.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  nowMs: () => Date.now(),
  random: Math.random,
  after(delayMs, fire) {
    let timer: NodeJS.Timeout;
    const arm = (leftMs: number): void => {
      timer =
        leftMs > LONGEST_TIMER_MS
          ? setTimeout(arm, LONGEST_TIMER_MS, leftMs - LONGEST_TIMER_MS)
          : setTimeout(fire, Math.max(0, leftMs));
    };
    arm(Math.max(delayMs, 0));
    return () => clearTimeout(timer);
  },
};

/** Resolves after `delayMs`, or early when `signal` aborts. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const cancel = clock.after(delayMs, wake);
    signal?.addEventListener('abort', wake);
    function wake(): void {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    }
  });
}
