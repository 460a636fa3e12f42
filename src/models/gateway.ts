import { type Clock, sleep } from '../base/clock.ts';
import { unlessAborted } from '../base/resilience/deadline.ts';
import { pauseBeforeRetry } from '../base/resilience/retry.ts';
import type { FittedHistory, Mask } from './fit/history.ts';
import { type ModelAnswer, type ModelCall, ModelError, type ModelRequest, wholeUsage } from './model.ts';
import type { Route } from './route.ts';
import { chooseRoute, type Decision } from './routing.ts';
import { LONGEST_RETRY_AFTER_MS } from './traffic.ts';

export type { Route };

export type SizedRequest = ModelRequest & { inputTokens: number };
export type RoutedAnswer = ModelAnswer & { model: string };

/** Around one try. It may lower the request's output limit, or throw instead of sending it. */
export type Meter = (
  route: Route,
  request: SizedRequest,
  call: ModelCall,
  send: (request: ModelRequest, call: ModelCall) => Promise<RoutedAnswer>,
) => Promise<RoutedAnswer>;

export type GatewayCall = ModelCall & {
  /** Who waits, so that queues are fair. */
  user: string;
  meter?: Meter;
  mask: Mask;
  /** Not called where there is only one model. */
  onDecision(decision: Decision): void;
  /** A try failed, and its deltas are void. `retryInMs` is absent when this model is given up. */
  onFailure(route: Route, error: ModelError, retryInMs: number | undefined): void;
  /** May lengthen the pause before the next try. */
  onRateLimit(route: Route, retryInMs: number): Promise<number>;
};

function requireRoom({ name, contextWindow, windowIsAssumed }: Route, { inputTokens }: SizedRequest): void {
  // Ollama would not refuse it, but silently drop the oldest messages.
  if (windowIsAssumed || inputTokens < contextWindow) return;
  const problem = `The request has about ${inputTokens} tokens, and the window of "${name}" is ${contextWindow}.`;
  const hint =
    'Use a model with a larger window. For Ollama, start `ollama serve` with a larger OLLAMA_CONTEXT_LENGTH.';
  throw new ModelError('context_too_long', problem, hint);
}

/** Waits in the route's queue. Unless it throws, the caller has a place that it must leave. */
async function queueFor(route: Route, call: GatewayCall, clock: Clock): Promise<void> {
  const { limiter } = route.traffic;
  const { rateWaitMs, isFull } = limiter;
  // Joined before anything is awaited, so that the next request's routing sees this one.
  const entering = limiter.enter(call.user, call.signal);
  entering.catch(() => {});
  try {
    const askedMs = rateWaitMs > 0 || isFull ? await call.onRateLimit(route, rateWaitMs) : 0;
    if (askedMs > rateWaitMs) await sleep(clock, askedMs, call.signal);
  } catch (error) {
    entering.then((admitted) => admitted && limiter.leave()).catch(() => {});
    throw error;
  }
  if (await entering) return;
  const hint = `Resume the run later, raise \`concurrency\`, \`rateLimit\` or \`queue\` of models.${route.name}, or add a fallback.`;
  throw new ModelError('busy', `The model "${route.name}" is busy: its queue is full.`, hint);
}

/** Gives nothing if other nodes turn out to have used up the route's rate. */
async function tryRoute(
  route: Route,
  history: FittedHistory,
  request: ModelRequest,
  call: GatewayCall,
  clock: Clock,
): Promise<RoutedAnswer | undefined> {
  const { traffic, model, price } = route;
  for (const pending of [route.lookUpWindow?.(), history.update(request, call.mask)]) {
    if (pending) await unlessAborted(pending, call.signal);
  }
  const fitted = history.fit(request);
  requireRoom(route, fitted);

  async function send(sent: ModelRequest, listener: ModelCall): Promise<RoutedAnswer> {
    call.signal.throwIfAborted();
    const startedAtMs = clock.nowMs();
    const answer = await model.generate(sent, listener);
    traffic.answered(clock.nowMs() - startedAtMs);
    const usage = wholeUsage(answer.usage);
    if (price) usage.cost = price(usage, answer.cacheWriteTokens);
    return { ...answer, reasoning: history.bind(answer), usage, model: route.name };
  }

  const fleet = traffic.limiter.bucket?.shared && { isLastResort: traffic.trouble !== undefined };
  if (!traffic.limiter.tryEnter()) await queueFor(route, call, clock);
  try {
    if (fleet && !(await traffic.awaitFleet(fleet.isLastResort, (ms) => call.onRateLimit(route, ms), call.signal)))
      return undefined;
    return await (call.meter ? call.meter(route, fitted, call, send) : send(fitted, call));
  } finally {
    traffic.limiter.leave();
  }
}

/** How a route has fared with one request. */
type Tries = { failures: number; notBeforeMs: number };

/** The pause before this route's next try, or nothing when it is given up. */
async function noteFailure(route: Route, error: ModelError, record: Tries, call: GatewayCall, clock: Clock) {
  const { retryable, retryAfterMs = 0, code } = error;
  route.traffic.failed(error);
  const worthRetrying = retryable && retryAfterMs <= LONGEST_RETRY_AFTER_MS;
  const pauseMs = worthRetrying ? pauseBeforeRetry(route.retry, ++record.failures, clock, retryAfterMs) : undefined;
  call.onFailure(route, error, pauseMs);
  const askedMs = code === 'rate_limited' ? await call.onRateLimit(route, pauseMs ?? retryAfterMs) : 0;
  return pauseMs === undefined ? undefined : Math.max(pauseMs, askedMs);
}

/**
 * Retries and falls back: a route is retried while it is healthy, then the best of the others is tried. Throws the
 * last error, or `context_too_long` if a route could have answered a shorter request.
 */
export async function askModels(
  routes: readonly Route[],
  request: ModelRequest,
  call: GatewayCall,
  clock: Clock,
): Promise<RoutedAnswer> {
  let open = routes;
  let decision = routes[0] && chooseRoute(routes, routes[0]);
  let records: Map<Route, Tries> | undefined;
  let lastError: ModelError | undefined;
  let tooLong: ModelError | undefined;
  for (let previous: Route | undefined; decision;) {
    const { route } = decision;
    if (routes.length > 1 && route !== previous) call.onDecision(decision);
    previous = route;
    const record = records?.get(route) ?? { failures: 0, notBeforeMs: 0 };
    if (record.notBeforeMs > 0) await sleep(clock, record.notBeforeMs - clock.nowMs(), call.signal);
    call.signal.throwIfAborted();

    const history = route.historyOf(request.messages);
    try {
      const answer = await tryRoute(route, history, request, call, clock);
      if (answer) return answer;
      decision = chooseRoute(open, route);
      continue;
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      lastError = error;
    }
    if (history.simplify(lastError, request)) {
      call.onFailure(route, lastError, 0);
      continue;
    }

    const pauseMs = await noteFailure(route, lastError, record, call, clock);
    if (pauseMs === undefined) open = open.filter((other) => other !== route);
    else (records ??= new Map()).set(route, { ...record, notBeforeMs: clock.nowMs() + pauseMs });
    if (lastError.code === 'context_too_long') {
      tooLong = Object.assign(lastError, { contextWindow: route.windowIsAssumed ? undefined : route.contextWindow });
      // Shortening the request is the mend, unless another model has more room. A fallback's refusal rules out no other.
      if (route === routes[0]) open = open.filter((other) => other.contextWindow > route.contextWindow);
    }
    decision = chooseRoute(open, route, pauseMs === undefined ? lastError.code : undefined);
  }
  throw tooLong ?? lastError;
}
