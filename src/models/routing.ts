import type { ModelFault } from './model.ts';
import type { Route } from './route.ts';
import type { Trouble } from './traffic.ts';

/** `reason` says why `from` was left, or is `first_choice`, `probe`, or `no_better` for a model in trouble. */
export type Decision = {
  route: Route;
  reason: 'first_choice' | 'probe' | 'no_better' | Trouble | ModelFault;
  from?: string;
};

/** A model that has not answered yet counts as the equal of the quickest, so the config's order decides. */
function bestOf(routes: readonly Route[]): Route | undefined {
  const latencies = routes.flatMap(({ traffic }) => traffic.latencyMs ?? []);
  const assumedMs = latencies.length > 0 ? Math.min(...latencies) : 0;
  return routes.toSorted((a, b) => b.traffic.score(assumedMs) - a.traffic.score(assumedMs))[0];
}

/**
 * Keeps `preferred` while it is healthy, else ranks the others of `open`. `givenUp` is the fault over which it was
 * struck from `open`. A model in trouble is still the last resort: a breaker alone never fails a run.
 */
export function chooseRoute(open: readonly Route[], preferred: Route, givenUp?: ModelFault): Decision | undefined {
  const trouble = givenUp ?? preferred.traffic.trouble;
  if (!trouble) {
    const { breaker } = preferred.traffic;
    return { route: preferred, reason: breaker.isOpen && breaker.allows() ? 'probe' : 'first_choice' };
  }
  const route =
    bestOf(open.filter(({ traffic }) => !traffic.trouble)) ??
    bestOf(open.filter(({ traffic }) => traffic.trouble === 'queue_long')) ??
    bestOf(open);
  // Takes the probe, if one is due.
  route?.traffic.breaker.allows();
  if (route === preferred) return { route, reason: 'no_better' };
  return route && { route, reason: trouble, from: preferred.name };
}
