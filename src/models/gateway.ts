import { type Clock, sleep } from '../clock.ts';
import { pauseBeforeRetry, type RetryPolicy } from '../resilience/retry.ts';
import { type Model, type ModelAnswer, type ModelCall, ModelError, type ModelRequest, type Usage } from './model.ts';

/** USD for a million tokens. */
export type Price = { input: number; output: number; cachedInput?: number };

/** A configured model. */
export type Route = { name: string; model: Model; retry: RetryPolicy; price?: Price; contextWindow?: number };

export type GatewayCall = ModelCall & {
  /** A try failed, and its deltas are void. `retryInMs` is absent when this model is given up. */
  onFailure(route: Route, error: ModelError, retryInMs: number | undefined): void;
  /** May lengthen the pause before the next try. */
  onRateLimit(route: Route, retryInMs: number): Promise<number>;
};

// Beyond this, the next model or a clear failure serves the caller better than waiting.
const LONGEST_RETRY_AFTER_MS = 60_000;

function priced(usage: Usage, price: Price | undefined): Usage {
  if (!price) return usage;
  const { inputTokens, cachedTokens, outputTokens } = usage;
  const input = (inputTokens - cachedTokens) * price.input + cachedTokens * (price.cachedInput ?? price.input);
  return { ...usage, cost: (input + outputTokens * price.output) / 1e6 };
}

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
        return { ...answer, usage: priced(answer.usage, route.price), model: route.name };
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
