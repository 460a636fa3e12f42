import { type Clock, sleep, steadyMs } from '../clock.ts';
import { toMs } from '../units.ts';

export type Rate = { count: number; perMs: number };

/** Reads `'10/minute'`, `'5/s'` or `'100/15m'`. Returns nothing for what is not a rate. */
export function parseRate(value: unknown): Rate | undefined {
  const [, count, amount, unit] =
    (typeof value === 'string' && /^(\d+) ?\/ ?([\d.]*) ?([a-z]+)$/i.exec(value.trim())) || [];
  const perMs = unit && toMs(`${amount || 1}${unit}`);
  return perMs && Number(count) > 0 ? { count: Number(count), perMs } : undefined;
}

/**
 * A fleet's bucket. It takes `tokens`, on credit if need be, unless they would come after more than `longestWaitMs`.
 * `owedMs` is how long it then takes to be full. It resolves to nothing when it cannot be reached.
 */
export type SharedRate = (
  rate: Rate,
  tokens: 1 | -1,
  longestWaitMs: number,
) => Promise<{ waitMs: number; owedMs: number } | undefined>;

/** Holds `rate.count` tokens at most, starts full, and refills evenly. */
export class TokenBucket {
  /** This bucket goes on beside it, and so holds alone during an outage. */
  shared: SharedRate | undefined;
  readonly #rate: Rate;
  readonly #clock: Clock;
  readonly #msPerToken: number;
  #fullAtMs = -Infinity;

  constructor(rate: Rate, clock: Clock) {
    this.#rate = rate;
    this.#clock = clock;
    this.#msPerToken = rate.perMs / rate.count;
  }

  /** How long until `tokens` more can be had. Takes nothing. */
  waitMs(tokens = 1): number {
    const nowMs = steadyMs(this.#clock);
    const owedMs = Math.max(0, this.#fullAtMs - nowMs) + tokens * this.#msPerToken;
    // Rounded, since the sum of many fractions may overshoot by a hair.
    return Math.max(0, Math.round(owedMs - this.#rate.perMs));
  }

  /** Takes a token, on credit if need be, and returns how long to wait before using it. */
  reserve(): number {
    const waitMs = this.waitMs();
    this.#fullAtMs = Math.max(this.#fullAtMs, steadyMs(this.#clock)) + this.#msPerToken;
    return waitMs;
  }

  /** Gives back a token that was reserved and not used. */
  refund(): void {
    this.#fullAtMs -= this.#msPerToken;
  }

  /**
   * After `reserve`, takes the same token from the fleet's bucket, and returns how long to wait before using it. If
   * that is over `longestWaitMs`, it is taken from neither. This bucket is left no fuller than the fleet's.
   */
  async reserveShared(longestWaitMs: number): Promise<number> {
    const fleet = await this.shared?.(this.#rate, 1, longestWaitMs);
    if (!fleet) return 0;
    if (fleet.waitMs > longestWaitMs) this.refund();
    this.#fullAtMs = Math.max(this.#fullAtMs, steadyMs(this.#clock) + fleet.owedMs);
    return fleet.waitMs;
  }

  /** Waits for a token that `reserveShared` took on credit. `announce` may ask for longer. A throw gives it back. */
  async awaitShared(waitMs: number, announce: () => Promise<number>, signal: AbortSignal): Promise<void> {
    try {
      await sleep(this.#clock, Math.max(waitMs, await announce()), signal);
      signal.throwIfAborted();
    } catch (error) {
      this.refund();
      void this.shared?.(this.#rate, -1, Infinity);
      throw error;
    }
  }
}
