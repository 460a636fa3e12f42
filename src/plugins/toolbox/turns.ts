// A call waits for its turn before it is started, so that the wait does not use up its deadline.
import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import { type RunScope, unlessRefused, type Middleware } from '../../kernel/runtime/scope.ts';
import type { CallContext } from '../../tools/tool.ts';
import { type Traffic, turnOf } from '../../tools/traffic.ts';

const LONGEST_RATE_WAIT_MS = 60_000;

const turnedAway = (why: string): CallResult => ({ outcome: 'failed', content: `Not run: ${why}` });

async function awaitTurn(scope: RunScope, tool: string, traffic: Traffic<CallContext>, key: string) {
  const atLimit = (delayMs: number): CallResult =>
    turnedAway(`${tool} is at its rate limit for another ${Math.ceil(delayMs / 60_000)} minutes.`);
  async function announce(delayMs: number): Promise<number> {
    unlessRefused(await scope.services.hooks.guard('onRateLimit', { tool, delayMs }, scope.context, scope.stopping));
    return delayMs;
  }
  const { rateWaitMs, bucket } = traffic;
  if (rateWaitMs > LONGEST_RATE_WAIT_MS) return atLimit(rateWaitMs);
  if (rateWaitMs > 0) await announce(rateWaitMs);
  if (!(await traffic.enter(key, scope.run.task.user, scope.stopping)))
    return turnedAway(`too many calls are waiting for ${tool}. Try again later.`);
  const fleetWaitMs = bucket?.shared ? await bucket.reserveShared(LONGEST_RATE_WAIT_MS) : 0;
  if (fleetWaitMs > LONGEST_RATE_WAIT_MS) return atLimit(fleetWaitMs);
  if (fleetWaitMs > 0) await bucket?.awaitShared(fleetWaitMs, () => announce(fleetWaitMs), scope.stopping);
  return undefined;
}

export function takingTurns(): Pick<Middleware, 'beforeStart' | 'afterTry'> {
  const leavers = new WeakMap<CallState, () => void>();
  return {
    beforeStart(scope, call, { tool: { name, traffic }, args }) {
      if (!traffic) return undefined;
      const key = turnOf(scope.context.id, call.id);
      leavers.set(call, () => traffic.leave(key));
      return traffic.isSpared(args, scope.context.user) ? undefined : awaitTurn(scope, name, traffic, key);
    },
    afterTry(_scope, call) {
      leavers.get(call)?.();
      leavers.delete(call);
    },
  };
}
