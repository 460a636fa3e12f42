import type { Caller } from '../../tools/arguments.ts';
import type { CallContext } from '../../tools/tool.ts';
import type { RunScope } from '../scope.ts';
import type { CallState } from '../state.ts';

/** A fallback is another operation, which may reach the same receiver, so it gets a key of its own. */
export function idempotencyKeyOf({ run }: RunScope, call: CallState): string {
  return `${run.task.runId}-${call.id}${call.tool === call.name ? '' : `-${call.tool}`}`;
}

export const callerOf = ({ run }: RunScope): Caller => ({ user: run.task.user, session: run.task.session });

export function callContext(
  scope: RunScope,
  call: CallState,
  controller: { readonly signal: AbortSignal },
): CallContext {
  const run = scope.context;
  const context = {
    get signal() {
      return controller.signal;
    },
    deadlineMs: call.deadlineMs,
    idempotencyKey: idempotencyKeyOf(scope, call),
    user: run.user,
    runId: run.id,
    session: run.session,
    run,
  };
  for (const layer of scope.services.layers.callFields) Object.assign(context, layer(scope, call));
  return context as CallContext;
}
