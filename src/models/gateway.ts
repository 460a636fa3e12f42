import { type Clock, sleep } from '../clock.ts';
import { pauseBeforeRetry } from '../resilience/retry.ts';
import { type ModelAnswer, type ModelCall, ModelError, type ModelRequest } from './model.ts';
import type { Route } from './route.ts';

export type { Route };

export type GatewayCall = ModelCall & {
  /** A try failed, and its deltas are void. `retryInMs` is absent when this model is given up. */
  onFailure(route: Route, error: ModelError, retryInMs: number | undefined): void;
  /** May lengthen the pause before the next try. */
  onRateLimit(route: Route, retryInMs: number): Promise<number>;
};

// Beyond this, the next model or a clear failure serves the caller better than waiting.
const LONGEST_RETRY_AFTER_MS = 60_000;

/** Climbs the failure ladder: each route is retried, then the next is tried. Throws the last route's error. */
export async function askModels(
  routes: readonly Route[],
  request: ModelRequest,
  call: GatewayCall,
  clock: Clock,
): Promise<ModelAnswer & { model: string }> {
  let lastError: ModelError | undefined;
  for (const route of routes) {
    for (let failures = 1; ; failures++) {
      call.signal.throwIfAborted();
      try {
        const answer = await route.model.generate(request, call);
        return {
          ...answer,
          usage: route.price
            ? { ...answer.usage, cost: route.price(answer.usage, answer.cacheWriteTokens) }
            : answer.usage,
          model: route.name,
        };
      } catch (error) {
        if (!(error instanceof ModelError)) throw error;
        lastError = error;
      }
      const { retryable, retryAfterMs = 0, code } = lastError;
      const worthRetrying = retryable && retryAfterMs <= LONGEST_RETRY_AFTER_MS;
      const pauseMs = worthRetrying ? pauseBeforeRetry(route.retry, failures, clock, retryAfterMs) : undefined;
      call.onFailure(route, lastError, pauseMs);
      const askedMs = code === 'rate_limited' ? await call.onRateLimit(route, pauseMs ?? retryAfterMs) : 0;
      if (pauseMs === undefined) break;
      await sleep(clock, Math.max(pauseMs, askedMs), call.signal);
    }
  }
  throw lastError;
}
