// The calls of a run that must not act: a fork's, or an eval's.
import { resultOf } from '../../kernel/runtime/call/result.ts';
import type { CallResult, NewEvent, AnyEvent, CallState } from '../../kernel/runtime/events.ts';
import type { Admitted } from '../../kernel/runtime/middleware.ts';
import { distrust } from '../../kernel/runtime/outside-text.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { DryRun } from './dry-run-task.ts';

const SIMULATED: CallResult = { outcome: 'ok', content: 'Done. (Simulated: nothing was changed.)', encoding: 'text' };

/** Settles a call that has passed every check, as if its tool had returned this. */
export function settle(
  scope: RunScope,
  { id: callId }: CallState,
  { tool, input, fingerprint }: Admitted,
  { result, effects = [] }: { result: CallResult; effects?: readonly AnyEvent[] },
): undefined {
  const deadlineMs = scope.services.clock.nowMs();
  if (tool.untrusted) distrust(scope, tool.name, []);
  scope.append({ type: 'tool.started', callId, tool: tool.name, effect: tool.effect, input, fingerprint, deadlineMs });
  for (const effect of effects) scope.append({ ...effect, ...('callId' in effect && { callId }) } as NewEvent);
  scope.append({ type: 'tool.finished', callId, result });
}

/** How often each run has made each call. A second one gets the original's second result. */
const made = new WeakMap<object, Map<string, number>>();

export function standIn(scope: RunScope, call: CallState, admitted: Admitted, dryRun: DryRun): undefined {
  const { tool, fingerprint } = admitted;
  const { results = {}, steps = {}, recorded = [], writes } = dryRun;
  if (Object.hasOwn(steps, call.name)) return settle(scope, call, admitted, { result: steps[call.name]! });
  if (Object.hasOwn(results, tool.name)) return settle(scope, call, admitted, { result: resultOf(results[tool.name]) });

  const counts = made.get(scope.run) ?? new Map<string, number>();
  const earlier = counts.get(fingerprint) ?? 0;
  made.set(scope.run, counts.set(fingerprint, earlier + 1));
  const same = recorded.filter((each) => each.fingerprint === fingerprint);
  const known = same[earlier] ?? same.at(-1);
  if (known) return settle(scope, call, admitted, known);
  // A child is a dry run too, so delegating changes nothing by itself.
  const mayRun = writes || tool.effect === 'read' || tool.delegates;
  return mayRun ? undefined : settle(scope, call, admitted, { result: SIMULATED });
}
