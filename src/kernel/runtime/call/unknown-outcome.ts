// Calls that may or may not have taken effect.
import { sleep, systemClock } from '../../../base/clock.ts';
import { isRecord } from '../../../base/json.ts';
import { attempt } from '../../../base/resilience/deadline.ts';
import { checkArguments } from '../../../tools/arguments.ts';
import type { Reconciliation, Tool } from '../../../tools/tool.ts';
import type { CallState } from '../events.ts';
import type { RunScope } from '../scope.ts';
import { idempotencyKeyOf } from '../state.ts';
import { callContext, callerOf } from './context.ts';
import { causeOf, isOutrun, retryOrFallBack } from './failure.ts';
import { shapeResult } from './result.ts';

export const INTERRUPTED = 'Its process stopped before a result was recorded.';
// A call that kills its process every time must not do so for ever.
const MOST_RECOVERIES = 3;
/** Longer than the old owner's try to connect may hang. */
const OUTAGE_GRACE_MS = 15_000;
const GRACE_POLL_MS = 100;

/** Leaves the call to a person. The model is told nothing, since "failed" would make it try again. */
export function askPerson(scope: RunScope, call: CallState): void {
  // While a try is under way, `cause` still speaks of the one before.
  const cause = (call.phase !== 'started' && call.cause) || INTERRUPTED;
  scope.openWait({
    kind: 'unknown-outcome',
    message: `It is not known whether ${call.tool} took effect. ${call.awaitsCallback ? 'Its run ended before its callback came.' : cause}`,
    callId: call.id,
    tool: call.tool,
    args: call.input,
    idempotencyKey: idempotencyKeyOf(scope.run, call),
  });
}

/** Whether the call, which is not in flight, may have had an effect that the journal does not show. */
export function isOutcomeUnknown({ effect, phase, inDoubt, awaitsCallback }: CallState): boolean {
  if (effect === 'read') return false;
  return (
    phase === 'started' ||
    phase === 'doubted' ||
    (phase === 'ready' && !!inDoubt) ||
    (phase === 'held' && !!awaitsCallback)
  );
}

/** Takes up a call that an earlier owner started and never finished. */
export async function recover(scope: RunScope, tool: Tool, call: CallState): Promise<void> {
  const callId = call.id;
  if (call.entry?.keys.length && ((await isOutrun(scope, call)) || call.phase !== 'started')) return;
  // The stricter of the journal's word and today's config holds.
  if (call.effect === 'write' || tool.effect === 'write')
    return scope.append({ type: 'tool.doubted', callId, cause: INTERRUPTED });
  const inDoubt = call.effect === 'idempotent' || undefined;
  if (tool.delegates || call.attempts - call.failures <= MOST_RECOVERIES) {
    return scope.append({ type: 'tool.failed', callId, cause: INTERRUPTED, retryAtMs: 0, inDoubt, recovered: true });
  }
  if (inDoubt) return scope.append({ type: 'tool.doubted', callId, cause: INTERRUPTED });
  return retryOrFallBack(scope, tool, call, { error: new Error(INTERRUPTED), retryable: false });
}

async function askTool(scope: RunScope, tool: Tool, call: CallState): Promise<Reconciliation | undefined> {
  const checked = tool.reconcile && (await checkArguments(tool, call.input, callerOf(scope)));
  if (!checked || 'problem' in checked) return undefined;
  const { clock, leaseKeeper } = scope.services;
  const outcome = await leaseKeeper.during(clock.nowMs() + tool.timeoutMs, () =>
    attempt<unknown>(
      (controller) => tool.reconcile?.(checked.args, callContext(scope, call, controller)),
      clock,
      tool.timeoutMs,
      scope.halted,
    ),
  );
  if (outcome.ended === 'returned' && isRecord(outcome.value) && typeof outcome.value.happened === 'boolean') {
    return outcome.value as Reconciliation;
  }
  const why = outcome.ended === 'threw' ? causeOf(outcome.error) : 'it gave no { happened: true or false }';
  const message = `reconcile of ${tool.name} failed, so a person is asked: ${why}`;
  scope.services.log({ level: 'warn', code: 'reconcile_failed', message, runId: scope.context.id });
  return undefined;
}

/** An outage ends every lease. So the call's old owner is probably alive, and about to say what came of it. */
async function awaitOldOwner({ services, stopping }: RunScope, call: CallState): Promise<void> {
  const untilMs = performance.now() + OUTAGE_GRACE_MS - (services.sinceOutageMs?.() ?? Infinity);
  while (call.phase === 'doubted' && !stopping.aborted && performance.now() < untilMs)
    await sleep(systemClock, GRACE_POLL_MS, stopping);
}

/** Asks the tool's own check, else a person. */
export async function reconcile(scope: RunScope, tool: Tool, call: CallState): Promise<void> {
  const { clock } = scope.services;
  // Taken before the check: until its deadline the original try may still land, so an earlier "no" proves nothing.
  const stillRunsForMs = call.threw ? 0 : call.deadlineMs - clock.nowMs();
  const answer = await askTool(scope, tool, call);
  if (!answer && call.cause === INTERRUPTED) await awaitOldOwner(scope, call);
  if (call.phase !== 'doubted') return;
  if (!answer) return askPerson(scope, call);
  if (answer.happened) {
    const result = await shapeResult(scope, call, tool, answer.result);
    return call.phase === 'doubted' ? scope.append({ type: 'tool.finished', callId: call.id, result }) : undefined;
  }
  if (stillRunsForMs > 0) return sleep(clock, call.deadlineMs - clock.nowMs(), scope.stopping);
  return retryOrFallBack(scope, tool, call, {
    error: new Error(`${call.cause} It did not take effect.`),
    retryable: true,
  });
}
