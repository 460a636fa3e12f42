import type { Clock } from '../clock.ts';
import { toMs } from '../units.ts';

export type Rate = { count: number; perMs: number };

/** Reads `'10/minute'`, `'5/s'` or `'100/15m'`. Returns nothing for what is not a rate. */
export function parseRate(value: unknown): Rate | undefined {
  const [, count, amount, unit] =
    (typeof value === 'string' && /^(\d+) ?\/ ?([\d.]*) ?([a-z]+)$/i.exec(value.trim())) || [];
  const perMs = unit && toMs(`${amount || 1}${unit}`);
  return perMs && Number(count) > 0 ? { count: Number(count), perMs } : undefined;
}

/** Holds `rate.count` tokens at most, starts full, and refills evenly. */
export class TokenBucket {
  readonly #clock: Clock;
  readonly #msPerToken: number;
  readonly #perMs: number;
  #fullAtMs = -Infinity;

  constructor({ count, perMs }: Rate, clock: Clock) {
    this.#clock = clock;
    this.#msPerToken = perMs / count;
    this.#perMs = perMs;
  }

  /** How long until `tokens` more can be had. Takes nothing. */
  waitMs(tokens = 1): number {
    const nowMs = this.#clock.nowMs();
    const owedMs = Math.max(0, this.#fullAtMs - nowMs) + tokens * this.#msPerToken;
    // Rounded, since the sum of many fractions may overshoot by a hair.
    return Math.max(0, Math.round(owedMs - this.#perMs));
  }

  /** Takes a token, on credit if need be, and returns how long to wait before using it. */
  reserve(): number {
    const waitMs = this.waitMs();
    this.#fullAtMs = Math.max(this.#fullAtMs, this.#clock.nowMs()) + this.#msPerToken;
    return waitMs;
  }

  /** Gives back a token that was reserved and not used. */
  refund(): void {
    this.#fullAtMs -= this.#msPerToken;
  }
}
