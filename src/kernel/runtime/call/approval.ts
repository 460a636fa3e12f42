import { messageOf } from '../../../base/errors.ts';
import { digestValue, toStorable } from '../../../base/json.ts';
import { unlessAborted } from '../../../base/resilience/deadline.ts';
import { DEFAULT_APPROVAL_MS } from '../../../tools/tool.ts';
import type { CallResult, CallState } from '../events.ts';
import { pendingResult } from '../fold/waits.ts';
import type { Admitted } from '../middleware.ts';
import type { RunScope } from '../scope.ts';
import { callContext } from './context.ts';
import { mayGoOnWithout } from './parking.ts';

async function needsApproval(scope: RunScope, call: CallState, { tool, args }: Admitted): Promise<boolean> {
  if (!tool.approval?.when) return true;
  try {
    const context = callContext(scope, call, { signal: scope.stopping });
    // Only a plain "no" spares the person: a rule that forgets to answer must not let the call through.
    return (await unlessAborted<unknown>(tool.approval.when(args, context), scope.stopping)) !== false;
  } catch (error) {
    scope.stopping.throwIfAborted();
    const message = `approval.when of ${tool.name} threw, so a person is asked: ${messageOf(error)}`;
    scope.services.log({ level: 'error', code: 'hook_failed', message, runId: scope.context.id, error });
    return true;
  }
}

const termsOf = ({ tool, input }: Admitted): string => digestValue([tool.spec, tool.effect, tool.revision, input]);

/** A model that asks again for what is pending must not get a second chance at a yes. */
function findPending({ session: { state } }: RunScope, admitted: Admitted): CallResult | undefined {
  if (state.waits.size === 0 && state.queue.length === 0) return undefined;
  const waiting = [...state.waits.values()].flatMap((wait) =>
    wait.pendingCall ? [{ wait, call: wait.pendingCall }] : [],
  );
  const pending = [...waiting, ...state.queue.flatMap((task) => task.followUp ?? [])];
  const same = pending.find(
    ({ wait, call }) => call.fingerprint === admitted.fingerprint || wait.terms === termsOf(admitted),
  );
  return same && !admitted.tool.repeatable ? pendingResult(same.wait) : undefined;
}

/** Lets the call through if it needs no yes or has one for these very terms. Returns nothing when it now waits. */
export async function passApproval(
  scope: RunScope,
  call: CallState,
  admitted: Admitted,
): Promise<Admitted | CallResult | undefined> {
  const { tool, input, args, ask } = admitted;
  const isOutdated = call.approvedTerms !== undefined && call.approvedTerms !== termsOf(admitted);
  if (call.approved && !isOutdated) return admitted;
  const pending = findPending(scope, admitted);
  if (pending) return pending;
  const { by, self, confirm, background, expiresMs = DEFAULT_APPROVAL_MS } = tool.approval ?? {};
  const isDue = tool.approval !== undefined && (await needsApproval(scope, call, admitted));
  const mustConfirm = (admitted.confirm || (isDue && confirm)) && call.confirmedTerms !== termsOf(admitted);
  if (!(mustConfirm || isOutdated || ask || (isDue && (!confirm || by)))) return admitted;

  scope.stopping.throwIfAborted();
  const again = isOutdated ? ' It has changed since it was last approved.' : '';
  const question = mustConfirm
    ? ({
        kind: 'approval',
        message: admitted.confirm?.message ?? `${tool.name} needs confirmation before it runs.`,
        details: toStorable(admitted.confirm?.details),
        confirm: scope.run.task.unattended ? 'staff' : 'user',
      } as const)
    : {
        kind: ask?.kind ?? 'approval',
        message: (ask?.message ?? `${tool.name} needs approval before it runs.`) + again,
        by,
      };
  scope.openWait({
    ...question,
    callId: call.id,
    tool: tool.name,
    args: toStorable(args),
    input,
    terms: termsOf(admitted),
    notBySelf: !self || undefined,
    background: (background && mayGoOnWithout(scope, call)) || undefined,
    expiresAtMs: Number.isFinite(expiresMs) ? scope.services.clock.nowMs() + expiresMs : undefined,
  });
  return undefined;
}
