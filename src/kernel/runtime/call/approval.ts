import { messageOf } from '../../../base/errors.ts';
import { digestValue, isRecord, toStorable } from '../../../base/json.ts';
import { unlessAborted } from '../../../base/resilience/deadline.ts';
import { DEFAULT_APPROVAL_MS } from '../../../tools/tool.ts';
import { askStaff, askToConfirm, countFor } from '../approval-policy.ts';
import type { CallResult, CallState, OpenedWait } from '../events.ts';
import { pendingResult } from '../fold/waits.ts';
import { onceKeysOf } from '../ledger/keys.ts';
import type { Admitted } from '../middleware.ts';
import { reasonOf } from '../reason.ts';
import type { RunScope } from '../scope.ts';
import { callContext } from './context.ts';
import { mayGoOnWithout } from './parking.ts';
import { inputFieldsOfKey, replaceByInput, replaceByKeys } from './replacing.ts';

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

function withoutWording(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withoutWording);
  if (!isRecord(schema)) return schema;
  const isWording = (key: string): boolean =>
    (key === 'description' || key === 'title') && typeof schema[key] === 'string';
  return Object.entries(schema)
    .filter(([key]) => !isWording(key))
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, value]) => [key, withoutWording(value)]);
}

const termsOf = ({ tool, input }: Admitted, name = tool.name): string =>
  digestValue([name, withoutWording(tool.spec.inputSchema), tool.effect, tool.revision, input]);

/** Terms hold under a tool's earlier names. Those of format 1 cover its wording too. */
function fitsTerms(admitted: Admitted, terms: string | undefined): boolean {
  const { tool, input } = admitted;
  const fits = (name: string): boolean =>
    terms === termsOf(admitted, name) ||
    terms === digestValue([{ ...tool.spec, name }, tool.effect, tool.revision, input]);
  return terms !== undefined && [tool.name, ...(tool.aliases ?? [])].some(fits);
}

/** A model that asks again for what is pending must not get a second chance at a yes. */
function findPending({ session: { state } }: RunScope, admitted: Admitted): CallResult | undefined {
  if (state.waits.size === 0 && state.queue.length === 0) return undefined;
  const waiting = [...state.waits.values()].flatMap((wait) =>
    wait.pendingCall ? [{ wait, call: wait.pendingCall }] : [],
  );
  const pending = [...waiting, ...state.queue.flatMap((task) => task.followUp ?? [])];
  const same = pending.find(
    ({ wait, call }) => call.fingerprint === admitted.fingerprint || fitsTerms(admitted, wait.terms),
  );
  return same && !admitted.tool.repeatable ? pendingResult(same.wait, same.call) : undefined;
}

/** What must be asked next, if anything: a confirmation comes first. */
function nextQuestion(
  scope: RunScope,
  call: CallState,
  admitted: Admitted,
  { isDue, isOutdated, count }: { isDue: boolean; isOutdated: boolean; count: number | undefined },
): Omit<OpenedWait, 'id' | 'runId'> | undefined {
  const { tool, ask, confirm } = admitted;
  const policy = tool.approval ?? {};
  const { confirm: asksUser, by } = tool.approval ?? {};
  if ((confirm || (isDue && asksUser)) && !fitsTerms(admitted, call.confirmedTerms)) {
    const message = confirm?.message ?? `${tool.name} needs confirmation before it runs.`;
    return { kind: 'approval', message, details: toStorable(confirm?.details), ...askToConfirm(scope, policy) };
  }
  if (!(isOutdated || ask || (isDue && (!asksUser || by || count)))) return undefined;
  const again = isOutdated ? ' It has changed since it was last approved.' : '';
  const message = (ask?.message ?? `${tool.name} needs approval before it runs.`) + again;
  return { kind: ask?.kind ?? 'approval', message, ...askStaff(scope, policy, count) };
}

/** Whether `passApproval` would let a new call through. It asks nobody. */
export async function needsNoYes(scope: RunScope, call: CallState, admitted: Admitted): Promise<boolean> {
  const { tool, args, ask, confirm } = admitted;
  if (ask || confirm || findPending(scope, admitted)) return false;
  if (!tool.approval) return true;
  // It throws if the call is to be refused.
  countFor(tool.approval, args);
  return !(await needsApproval(scope, call, admitted));
}

/** Lets the call through if it needs no yes or has one for these very terms. Returns nothing when it now waits. */
export async function passApproval(
  scope: RunScope,
  call: CallState,
  admitted: Admitted,
): Promise<Admitted | CallResult | undefined> {
  const { tool, input, args } = admitted;
  let count: number | undefined;
  try {
    count = tool.approval && countFor(tool.approval, args);
  } catch (error) {
    const message = `It is not known how many must approve ${tool.name}: ${messageOf(error)}`;
    scope.services.log({ level: 'error', code: 'hook_failed', message, runId: scope.context.id, error });
    return { outcome: 'refused', content: 'Not run: it is not known who must approve this call.' };
  }
  const isOutdated =
    (call.approvedTerms !== undefined && !fitsTerms(admitted, call.approvedTerms)) ||
    (call.approved !== undefined && (count ?? 1) > (call.approvals ?? 1));
  if (call.approved && !isOutdated) return admitted;
  // A workflow's code would take "pending" for the step's result, so it asks for itself.
  const pending = scope.run.task.kind === 'agent' ? findPending(scope, admitted) : undefined;
  if (pending) return pending;

  const { kind, parent } = scope.run.task;
  const keys = tool.once && (kind === 'agent' || parent) ? await onceKeysOf(scope, call, admitted) : [];
  if ('outcome' in keys) return keys;
  const onceKeys = keys.length > 0 ? keys.map(({ id }) => id) : undefined;
  const isFirstAsked = !call.approved && call.confirmedTerms === undefined;
  if (onceKeys && isFirstAsked && !call.screened) await replaceByKeys(scope, onceKeys);

  const isDue = tool.approval !== undefined && (await needsApproval(scope, call, admitted));
  const question = nextQuestion(scope, call, admitted, { isDue, isOutdated, count });
  if (!question) return admitted;
  if (tool.workflow && isFirstAsked) await replaceByInput(scope, admitted);
  const keyedBy = onceKeys && (await inputFieldsOfKey(scope, call, admitted));
  scope.stopping.throwIfAborted();
  const { background, expiresMs = DEFAULT_APPROVAL_MS } = tool.approval ?? {};
  scope.openWait({
    ...question,
    callId: call.id,
    tool: tool.name,
    args: toStorable(args),
    input,
    terms: termsOf(admitted),
    onceKeys,
    keyedBy,
    reason: reasonOf(scope),
    background: (background && mayGoOnWithout(scope, call)) || undefined,
    expiresAtMs: Number.isFinite(expiresMs) ? scope.services.clock.nowMs() + expiresMs : undefined,
  });
  return undefined;
}
