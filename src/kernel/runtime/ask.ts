// Every request to a model goes through the middleware, and then the gateway.
import { problemOf } from '../../base/errors.ts';
import { digestValue } from '../../base/json.ts';
import { askModels, type GatewayCall, type Meter, type Route } from '../../models/gateway.ts';
import type { ModelRequest } from '../../models/model.ts';
import type { Answer, Question } from './middleware.ts';
import { type RunScope, unlessRefused } from './scope.ts';

/** The innermost middleware adds these. */
export type GatewayQuestion = Question & Partial<Pick<GatewayCall, 'meter' | 'mask'>>;

const WAITING_EVERY_MS = 10_000;

/** Confirms a request at the last moment, when it has been paid for. */
const confirming =
  (confirm: () => Promise<void>, meter: Meter | undefined): Meter =>
  (route, request, call, send) => {
    const confirmed: typeof send = (sent, listener) => confirm().then(() => send(sent, listener));
    return meter ? meter(route, request, call, confirmed) : confirmed(request, call);
  };

async function askGateway(
  scope: RunScope,
  { purpose, routes, request, onDelta, early, meter, mask = String, confirm }: GatewayQuestion,
): Promise<Answer> {
  const { tenant = '', id } = scope.run.task.user;
  const { hooks, clock } = scope.services;
  let [model, silentMs] = [routes[0]?.name ?? '', 0];
  const waiting = setInterval(() => {
    silentMs += WAITING_EVERY_MS;
    scope.emit({ type: 'model.waiting', model, silentMs });
  }, WAITING_EVERY_MS).unref();
  function restartWaiting(): void {
    silentMs = 0;
    waiting.refresh();
  }
  const answer = askModels(
    routes,
    request,
    {
      signal: scope.stopping,
      user: `${tenant}\0${id}`,
      meter: confirm ? confirming(confirm, meter) : meter,
      mask,
      onDelta(delta) {
        restartWaiting();
        onDelta(delta);
      },
      onCall: early && ((call) => early.onCall(call)),
      onDecision({ route, reason, from }) {
        model = route.name;
        restartWaiting();
        scope.append({ type: 'model.routed', model, reason, from });
      },
      onFailure(route, error, retryInMs) {
        early?.onFailure();
        onDelta({ type: 'text.reset' });
        scope.append({
          type: 'model.failed',
          model: route.name,
          error: problemOf(error),
          retryInMs,
          ...(purpose !== 'step' && { purpose }),
        });
      },
      async onRateLimit(route, delayMs) {
        const guarded = await hooks.guard('onRateLimit', { model: route.name, delayMs }, scope.context, scope.stopping);
        return unlessRefused(guarded).delayMs;
      },
    },
    clock,
  );
  try {
    return await answer;
  } finally {
    clearInterval(waiting);
  }
}

export function ask(scope: RunScope, question: Question, depth = 0): Promise<Answer> {
  const handler = scope.services.middleware.ask[depth];
  return handler ? handler(scope, question, (inner) => ask(scope, inner, depth + 1)) : askGateway(scope, question);
}

export const digestOfRequest = ({ instructions, messages }: ModelRequest): string =>
  digestValue([instructions, messages]);

/** Asks on the side, as for a summary or a judge's verdict. It counts against the run's tokens and cost, not its steps. */
export async function consult(
  scope: RunScope,
  purpose: string,
  routes: readonly Route[],
  request: ModelRequest,
): Promise<Answer> {
  const answer = await ask(scope, { purpose, routes, request, onDelta() {} });
  const reply = { to: digestOfRequest(request), text: answer.text.toWellFormed(), cutOff: answer.cutOff || undefined };
  scope.append({ type: 'model.consulted', purpose, model: answer.model, usage: answer.usage, reply });
  return answer;
}
