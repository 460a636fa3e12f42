// The keys that a call must hold, and the idempotency key that it sends.
import { messageOf } from '../../../base/errors.ts';
import { digestText } from '../../../base/json.ts';
import { unlessAborted } from '../../../base/resilience/deadline.ts';
import type { Tool } from '../../../tools/tool.ts';
import { callContext } from '../call/context.ts';
import type { CallResult, CallState, EffectKey } from '../events.ts';
import { familyOf } from '../fold/ledger.ts';
import type { Admitted } from '../middleware.ts';
import type { RunScope } from '../scope.ts';

export const hasFamily = ({ run, session }: RunScope): boolean =>
  run.task.parent !== undefined || session.state.childSessions.length > 0;

/** Only a model repeats itself by mistake: a workflow's code that writes twice means it. */
export const mayNotRepeat = ({ run }: RunScope, tool: Tool): boolean =>
  run.task.kind === 'agent' && tool.effect === 'write' && !tool.repeatable;

/** The pseudonyms of the call's `once` key, the one under the tool's own name first. */
export async function onceKeysOf(
  scope: RunScope,
  call: CallState,
  { tool, args }: Admitted,
): Promise<EffectKey[] | CallResult> {
  const { keyring } = scope.services.journal;
  const keys: EffectKey[] = [];
  try {
    for (const rule of tool.once ?? []) {
      const context = callContext(scope, call, { signal: scope.stopping });
      const parts = await unlessAborted(rule.partsOf(args, context), scope.stopping);
      for (const name of rule.names)
        keys.push({
          id: keyring.pseudonym('once', scope.run.task.user.tenant, name, ...parts),
          withinMs: rule.withinMs,
          fields: rule.fields && [...rule.fields],
        });
    }
    return keys;
  } catch (error) {
    scope.stopping.throwIfAborted();
    const problem = messageOf(error).replace(/\.$/, '');
    const content = `Not run: ${tool.name} may run only once for each key, and ${problem}.`;
    return { outcome: 'refused', content, onceKey: 'missing' };
  }
}

/** With those of its earlier tries, since a fallback acts for the tool that was asked for. */
export function allKeysOf(scope: RunScope, call: CallState, admitted: Admitted, once: EffectKey[]): EffectKey[] {
  const keys = [...once, ...(call.entry?.keys ?? [])];
  const { root = scope.session.id } = familyOf(scope.run);
  // Children run side by side, also across turns, so only the store can tell who comes first. A success frees the key,
  // since its entry then stops the repeats.
  if (hasFamily(scope) && keys.length === 0 && mayNotRepeat(scope, admitted.tool)) {
    const id = scope.services.journal.keyring.pseudonym('turn', root, admitted.fingerprint);
    return [{ id, ofTurn: true, withinMs: 0 }];
  }
  return keys.filter((key, index) => keys.findIndex(({ id }) => id === key.id) === index).map((key) => ({ ...key }));
}

/**
 * Made of what stays the same when a run is repeated, as after a restore. Nothing, if the call is to keep the key that
 * its number gives: in a run from before such keys, and for a call that changes nothing.
 */
export function stableKeyOf(
  { run, services }: RunScope,
  call: CallState,
  { tool, fingerprint }: Admitted,
  once?: { id: string; generation: number },
): string | undefined {
  const { sent } = call;
  if (call.attempts > 0 && !sent && (call.entry || tool.delegates)) return undefined;
  // A try that may have reached the receiver binds the next, whatever a deploy has changed since.
  if (sent?.tool === call.tool && (!once || call.entry?.outcome === 'running' || call.entry?.outcome === 'unknown'))
    return sent.key;
  if (once) return `once_${services.journal.keyring.pseudonym('idempotency', once.id, String(once.generation))}`;
  if (sent) return `${sent.key}-${call.tool}`;
  if (!run.task.stableKeys || call.idempotencyKey || (tool.effect === 'read' && !tool.delegates)) return undefined;
  const what = run.task.kind === 'workflow' ? call.name : `${fingerprint}/${run.timesSent?.get(fingerprint) ?? 0}`;
  return `${run.task.runId}-${digestText(what)}`;
}
