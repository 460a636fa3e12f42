import { ToolError } from '../../../base/errors.ts';
import type { Caller } from '../../../tools/arguments.ts';
import { MissingCredential } from '../../../tools/outcomes.ts';
import type { CallContext } from '../../../tools/tool.ts';
import type { CallState } from '../events.ts';
import type { RunScope } from '../scope.ts';
import { idempotencyKeyOf } from '../state.ts';
import { callbackToken } from './parking.ts';

async function credentialFor({ services, context }: RunScope, tool: string, name: string): Promise<string> {
  let token: unknown;
  try {
    token = await services.credentials?.({ user: context.user, name, tool });
  } catch (cause) {
    // Nothing has been sent yet, so this is no unknown outcome.
    throw new ToolError(`The token for "${name}" could not be fetched.`, { cause, retryable: true });
  }
  if (typeof token === 'string' && token !== '') return token;
  throw new MissingCredential(name);
}

export const callerOf = ({ run }: RunScope): Caller => ({ user: run.task.user, session: run.task.session });

export function callContext(
  scope: RunScope,
  call: CallState,
  controller: { readonly signal: AbortSignal },
): CallContext {
  const run = scope.context;
  const attempt = call.attempts;
  const context = {
    get signal() {
      return controller.signal;
    },
    callId: call.id,
    deadlineMs: call.deadlineMs,
    idempotencyKey: idempotencyKeyOf(scope.run, call),
    get callbackToken() {
      return callbackToken(scope.services.journal.keyring, {
        sessionId: scope.session.id,
        runId: run.id,
        attempt,
        callId: call.id,
      });
    },
    credential: (name: string) => credentialFor(scope, call.tool, name),
    reply: call.reply?.tool === call.tool ? structuredClone(call.reply) : undefined,
    get harness() {
      return scope.services.harnessFor(run.user);
    },
    user: run.user,
    runId: run.id,
    session: run.session,
    run,
  };
  for (const handler of scope.services.middleware.callFields) Object.assign(context, handler(scope, call));
  return context as CallContext;
}
