import { type Clock, steadyMs } from '../clock.ts';

/** It opens after `failures` in a row. Each failed probe doubles the rest, up to `longestRestMs`. */
export type BreakerPolicy = { failures: number; restMs: number; longestRestMs: number };

export const DEFAULT_BREAKER: BreakerPolicy = { failures: 5, restMs: 1000, longestRestMs: 30_000 };

/** Keeps work away from something that keeps failing, and lets one probe through after each rest. */
export class Breaker {
  readonly #clock: Clock;
  readonly #policy: BreakerPolicy;
  #failures = 0;
  #restMs = 0;
  #probeAtMs: number | undefined;
  #isProbing = false;

  constructor(clock: Clock, policy: Partial<BreakerPolicy> = {}) {
    this.#clock = clock;
    this.#policy = { ...DEFAULT_BREAKER, ...policy };
  }

  get isOpen(): boolean {
    return this.#probeAtMs !== undefined;
  }

  /** How long until `allows` says yes. */
  get waitMs(): number {
    return this.#probeAtMs === undefined ? 0 : Math.max(0, this.#probeAtMs - steadyMs(this.#clock));
  }

  /** Whether to try now. While it is open, a yes makes the caller the probe; one that never reports blocks nothing. */
  allows(): boolean {
    if (this.#probeAtMs === undefined) return true;
    if (this.waitMs > 0) return false;
    this.#isProbing = true;
    this.#probeAtMs = steadyMs(this.#clock) + this.#restMs;
    return true;
  }

  succeeded(): void {
    this.#failures = 0;
    this.#probeAtMs = undefined;
    this.#isProbing = false;
  }

  failed(): void {
    if (this.#isProbing) this.#rest(Math.min(2 * this.#restMs, this.#policy.longestRestMs));
    else if (++this.#failures >= this.#policy.failures && !this.isOpen) this.open();
  }

  /** Opens it at once, as when the other side has said how long to stay away. */
  open(restMs = this.#policy.restMs): void {
    this.#rest(Math.max(restMs, this.#policy.restMs));
  }

  #rest(restMs: number): void {
    this.#isProbing = false;
    this.#restMs = Math.min(restMs, this.#policy.longestRestMs);
    this.#probeAtMs = steadyMs(this.#clock) + restMs;
  }
}
