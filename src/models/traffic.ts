import type { Clock } from '../base/clock.ts';
import { Breaker } from '../base/resilience/breaker.ts';
import { type Capacity, Limiter } from '../base/resilience/limiter.ts';
import type { ModelError } from './model.ts';

const LONGEST_HEALTHY_QUEUE = 5;
const LONGEST_HEALTHY_RATE_WAIT_MS = 5000;
/** Beyond this, the next model or a clear failure serves the caller better than waiting. */
export const LONGEST_RETRY_AFTER_MS = 60_000;
const LONGEST_PROBE_GAP_MS = 10_000;
const NO_QUOTA_REST_MS = 30_000;
// So that a wrong or unlucky hint does not keep a model out for a day.
const LONGEST_REST_MS = 600_000;
const NEWEST_WEIGHT = 0.2;

const moved = (average: number, sample: number): number => average + NEWEST_WEIGHT * (sample - average);

export type Trouble = 'breaker_open' | 'queue_long';

/** What a node tells the others. `last` is its latest try, with the breaker's rest if that failed and it is open. */
export type Health = {
  queued: number;
  successRate: number;
  latencyMs?: number;
  last?: { agoMs: number; wasAnswered: boolean; restMs: number };
};

/** One model's limits and health, as this process has seen them and heard of them. */
export class Traffic {
  readonly limiter: Limiter;
  readonly breaker: Breaker;
  // Moving averages.
  successRate = 1;
  latencyMs: number | undefined;
  queueDepth = 0;
  readonly #clock: Clock;
  #last: { atMs: number; wasAnswered: boolean } | undefined;
  /** The mean of the fleet's queues. */
  #fleetQueued = 0;
  #isOpenOnHearsay = false;

  constructor(capacity: Capacity, clock: Clock) {
    this.#clock = clock;
    this.limiter = new Limiter(capacity, clock);
    this.breaker = new Breaker(clock, { longestRestMs: LONGEST_PROBE_GAP_MS });
  }

  get #queued(): number {
    return Math.max(this.limiter.queued, this.#fleetQueued);
  }

  /** Why a request had better go elsewhere. A breaker that is due for a probe is no reason. */
  get trouble(): Trouble | undefined {
    const { breaker, limiter } = this;
    if (breaker.waitMs > 0) return 'breaker_open';
    const isLong = this.#queued > LONGEST_HEALTHY_QUEUE || limiter.rateWaitMs > LONGEST_HEALTHY_RATE_WAIT_MS;
    return isLong ? 'queue_long' : undefined;
  }

  /** Success rate over the time that an answer is likely to take. */
  score(assumedLatencyMs: number): number {
    const depth = Math.max(this.queueDepth, this.#queued);
    return this.successRate / ((1 + (this.latencyMs ?? assumedLatencyMs)) * (1 + depth) + this.limiter.rateWaitMs);
  }

  answered(latencyMs: number): void {
    this.breaker.succeeded();
    this.latencyMs = moved(this.latencyMs ?? latencyMs, latencyMs);
    this.#sample(1);
  }

  failed({ code, retryable, retryAfterMs = 0 }: ModelError): void {
    // A request's own fault says nothing of the model, and must not let one user close it to all.
    if (!retryable && code !== 'no_quota' && code !== 'bad_api_key') return;
    if (retryAfterMs > LONGEST_RETRY_AFTER_MS) this.breaker.open(Math.min(retryAfterMs, LONGEST_REST_MS));
    else if (code === 'no_quota') this.breaker.open(NO_QUOTA_REST_MS);
    else this.breaker.failed();
    this.#sample(0);
  }

  /** Takes the request's token from the fleet's rate. False if the wait is news that should route it anew. */
  async awaitFleet(isLastResort: boolean, announce: (waitMs: number) => Promise<number>, signal: AbortSignal) {
    const { bucket } = this.limiter;
    const longestWaitMs = isLastResort ? Infinity : LONGEST_HEALTHY_RATE_WAIT_MS;
    const waitMs = (await bucket?.reserveShared(longestWaitMs)) ?? 0;
    if (waitMs > longestWaitMs) return false;
    if (waitMs > 0) await bucket?.awaitShared(waitMs, () => announce(waitMs), signal);
    return true;
  }

  get health(): Health {
    const { limiter, breaker, successRate, latencyMs } = this;
    const last = this.#last && {
      agoMs: this.#clock.nowMs() - this.#last.atMs,
      wasAnswered: this.#last.wasAnswered,
      restMs: this.#isOpenOnHearsay ? 0 : breaker.waitMs,
    };
    return { queued: limiter.queued, successRate, latencyMs, last };
  }

  /**
   * Takes the other nodes' reports. Only the fleet's latest try counts, and this node goes on probing by itself. So one
   * node that cannot reach the model does not close it to those that can.
   */
  hear(others: readonly (Health & { ageMs: number })[]): void {
    const queued = others.reduce((sum, other) => sum + other.queued, this.limiter.queued);
    this.#fleetQueued = others.length > 0 ? queued / (others.length + 1) : 0;
    const agoMsOf = ({ last, ageMs = 0 }: Health & { ageMs?: number }): number => (last?.agoMs ?? Infinity) + ageMs;
    const [latest] = others.filter(({ last }) => last).toSorted((a, b) => agoMsOf(a) - agoMsOf(b));
    const ownAgoMs = agoMsOf(this.health);
    if (!latest?.last || agoMsOf(latest) >= ownAgoMs) return;
    if (ownAgoMs > LONGEST_PROBE_GAP_MS) [this.successRate, this.latencyMs] = [latest.successRate, latest.latencyMs];
    const { wasAnswered, restMs } = latest.last;
    if (wasAnswered && this.#isOpenOnHearsay) this.breaker.succeeded();
    if (wasAnswered || restMs <= latest.ageMs || this.breaker.isOpen) return;
    this.breaker.open(Math.min(restMs - latest.ageMs, LONGEST_PROBE_GAP_MS));
    this.#isOpenOnHearsay = true;
  }

  #sample(success: number): void {
    this.#last = { atMs: this.#clock.nowMs(), wasAnswered: success === 1 };
    this.#isOpenOnHearsay = false;
    this.successRate = moved(this.successRate, success);
    this.queueDepth = moved(this.queueDepth, this.limiter.queued);
  }
}
