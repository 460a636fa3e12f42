// A new call withdraws the open approvals for its `once` key, so that "make it 50" leaves no 100 to approve.
import { isRecord } from '../../../base/json.ts';
import type { CallState } from '../events.ts';
import { familyOf } from '../fold/ledger.ts';
import type { Admitted } from '../middleware.ts';
import type { RunScope } from '../scope.ts';
import type { WaitState } from '../state.ts';
import { waitsUnder } from '../wait-context.ts';
import { callContext } from './context.ts';

async function withdrawWhere(scope: RunScope, isReplaced: (wait: WaitState) => boolean): Promise<void> {
  const { session, services, run } = scope;
  const load = async (id: string) => (id === session.id ? session.state : services.records.state(id));
  const verdict = { action: 'withdraw', by: 'newer-call' } as const;
  for (const { sessionId, wait } of await waitsUnder(familyOf(run).root ?? session.id, load)) {
    if (!isReplaced(wait)) continue;
    scope.stopping.throwIfAborted();
    const message = { type: 'decision', waitId: wait.id, verdict } as const;
    if (sessionId === session.id) session.deliver(message);
    else await services.send(sessionId, message, session.keyId);
  }
}

export function replaceByKeys(scope: RunScope, onceKeys: readonly string[]): Promise<void> {
  const { kind, parent } = scope.run.task;
  // A workflow's code that asks twice means it, so only what an earlier turn asked for is replaced.
  const isMeant = ({ task }: WaitState): boolean => kind === 'workflow' && task.parent?.turn === parent?.turn;
  return withdrawWhere(
    scope,
    (wait) => !isMeant(wait) && wait.onceKeys?.some((key) => onceKeys.includes(key)) === true,
  );
}

const isScalar = (value: unknown): boolean => typeof value === 'string' || typeof value === 'number';

/** The fields of a workflow's input that this step's key is made of. Nothing if a part of it comes from elsewhere. */
export async function inputFieldsOfKey(
  scope: RunScope,
  call: CallState,
  { tool, args }: Admitted,
): Promise<string[] | undefined> {
  const { kind, input, user } = scope.run.task;
  if (kind !== 'workflow' || !isRecord(input)) return undefined;
  for (const rule of tool.once ?? []) {
    const parts = await rule.partsOf(args, callContext(scope, call, { signal: scope.stopping }));
    const fields = Object.keys(input).filter((name) => isScalar(input[name]) && parts.includes(String(input[name])));
    const known = [user.id, user.tenant, ...fields.map((name) => String(input[name]))];
    if (fields.length > 0 && parts.every((part) => known.includes(part))) return fields;
  }
  return undefined;
}

/** A call of a workflow must wait before its steps show their keys, so the input that made those keys stands in. */
export function replaceByInput(scope: RunScope, { tool, input }: Admitted): Promise<void> {
  const { turn } = familyOf(scope.run);
  const valueIn = (given: unknown, name: string): unknown => (isRecord(given) ? String(given[name]) : undefined);
  return withdrawWhere(
    scope,
    ({ task, keyedBy }) =>
      task.name === tool.workflow &&
      task.parent?.turn !== turn &&
      keyedBy?.every((name) => valueIn(task.input, name) === valueIn(input, name)) === true,
  );
}
