import type { Clock } from '../clock.ts';
import { Breaker } from '../resilience/breaker.ts';
import { type Capacity, Limiter } from '../resilience/limiter.ts';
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

/** One model's limits and health, as this process has seen them. */
export class Traffic {
  readonly limiter: Limiter;
  readonly breaker: Breaker;
  // Moving averages.
  successRate = 1;
  latencyMs: number | undefined;
  queueDepth = 0;

  constructor(capacity: Capacity, clock: Clock) {
    this.limiter = new Limiter(capacity, clock);
    this.breaker = new Breaker(clock, { longestRestMs: LONGEST_PROBE_GAP_MS });
  }

  /** Why a request had better go elsewhere. A breaker that is due for a probe is no reason. */
  get trouble(): Trouble | undefined {
    const { breaker, limiter } = this;
    if (breaker.waitMs > 0) return 'breaker_open';
    const isLong = limiter.queued > LONGEST_HEALTHY_QUEUE || limiter.rateWaitMs > LONGEST_HEALTHY_RATE_WAIT_MS;
    return isLong ? 'queue_long' : undefined;
  }

  /** Success rate over the time that an answer is likely to take. */
  score(assumedLatencyMs: number): number {
    const depth = Math.max(this.queueDepth, this.limiter.queued);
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

  #sample(success: number): void {
    this.successRate = moved(this.successRate, success);
    this.queueDepth = moved(this.queueDepth, this.limiter.queued);
  }
}
