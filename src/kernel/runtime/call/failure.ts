import { messageOf, ToolError } from '../../../base/errors.ts';
import { pauseBeforeRetry } from '../../../base/resilience/retry.ts';
import type { Tool } from '../../../tools/tool.ts';
import type { CallState } from '../events.ts';
import { effectIdOf } from '../fold/ledger.ts';
import { Refusal } from '../hooks.ts';
import type { RunScope } from '../scope.ts';

export type Failure = {
  error: unknown;
  /** Another try may work. */
  retryable: boolean;
  /** This or an earlier try of an idempotent call may have taken effect. */
  inDoubt?: boolean;
};

const LONGEST_CAUSE = 4000;
// A call is not left asleep for longer than this; it falls back or fails instead.
const LONGEST_RETRY_AFTER_MS = 60_000;

export const causeOf = (error: unknown): string => messageOf(error).slice(0, LONGEST_CAUSE).toWellFormed();

/** Whether the store has given the call all the keys that its last start asked for. */
async function holdsKeys({ services, run }: RunScope, call: CallState): Promise<boolean> {
  const ids = call.entry?.keys.map(({ id }) => id) ?? [];
  const rows = await services.journal.store.readEffectKeys(ids);
  const effect = effectIdOf(run, call);
  return rows.filter((row) => row.effect === effect && (row.freeInMs ?? Infinity) > 0).length === ids.length;
}

/** If another call got one of its keys first, this try never ran, and the call goes back to the ledger. */
export async function isOutrun(scope: RunScope, call: CallState): Promise<boolean> {
  const holds = await holdsKeys(scope, call).catch((error: unknown) => {
    // The next owner asks again. To end the run here would leave a person a write that never ran.
    scope.session.writer.failed(error);
    throw error;
  });
  if (holds || call.phase !== 'started') return !holds;
  const [cause, inDoubt] = ['Another call took its key first.', call.inDoubt || undefined];
  scope.append({ type: 'tool.failed', callId: call.id, cause, retryAtMs: 0, inDoubt, recovered: true, outrun: true });
  return true;
}

/** A call that may safely be tried again is retried, then goes to its fallback, and at last fails or escalates. */
export async function retryOrFallBack(scope: RunScope, tool: Tool, call: CallState, failure: Failure): Promise<void> {
  const { clock, hooks } = scope.services;
  const { error, retryable, inDoubt } = failure;
  const callId = call.id;
  const cause = causeOf(error);

  const retryAfterMs = (error instanceof ToolError && error.retryAfterMs) || 0;
  const mayRetry = retryable && retryAfterMs <= LONGEST_RETRY_AFTER_MS;
  const pauseMs = mayRetry ? pauseBeforeRetry(tool.retry, call.failures + 1, clock, retryAfterMs) : undefined;
  if (pauseMs !== undefined) {
    return scope.append({
      type: 'tool.failed',
      callId,
      cause,
      retryAtMs: clock.nowMs() + pauseMs,
      inDoubt: inDoubt || undefined,
    });
  }
  if (inDoubt)
    return scope.append({ type: 'tool.doubted', callId, cause, threw: error instanceof TimedOut ? undefined : true });
  if (tool.fallback) return scope.append({ type: 'tool.rerouted', callId, tool: tool.fallback, cause });

  let message = cause;
  if (hooks.has('onToolError')) {
    const subject = { tool: tool.name, callId, args: structuredClone(call.input), error, message };
    // If the run stops meanwhile, the verdict is still recorded: it is all that proves that nothing happened.
    const guarded = await hooks.guard('onToolError', subject, scope.context, scope.halted).catch(() => undefined);
    if (!guarded) message = `${tool.name} failed.`;
    else message = guarded instanceof Refusal ? `${tool.name} failed: ${guarded.reason}` : causeOf(guarded.message);
  }
  if (call.phase === 'settled') return;
  if (scope.run.task.kind === 'agent' || tool.escalates === false)
    return scope.append({ type: 'tool.finished', callId, result: { outcome: 'failed', content: message } });
  scope.openWait({ kind: 'escalation', message: `Step "${call.name}" failed: ${message}`, callId, tool: call.tool });
}

export class TimedOut extends Error {
  override readonly name = 'TimeoutError';

  constructor(tool: Tool) {
    super(`${tool.name} gave no result within ${tool.timeoutMs / 1000} s.`);
  }
}
