// Writes that the model is asked to think over. Each reason is given once: if the model insists, the call goes on.
import { digestValue, jsonOrText } from '../../base/json.ts';
import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import type { Admitted } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { findCall } from '../../kernel/runtime/state.ts';
import { recordVerdict } from '../guardrails/screen.ts';
import { provenanceEvents } from './events.ts';
import { type Argument, isReference } from './identifiers.ts';
import { skeletonOf } from './matching.ts';
import type { Tracer } from './sources.ts';
import { listed, MOST_TRACED, quote } from './wording.ts';

/** Longrein's own tools that bring no facts, such as `pin`, are reads only because they are safe to repeat. */
const OWN_READS = /^(?:ask|read|search)_|^run_program$/;

/** Whether the model had been given this reason when it made the call. */
function insists({ session }: RunScope, call: CallState, key: string): boolean {
  return (call.number ?? Infinity) > (provenanceEvents.of(session.state).questioned.get(key) ?? Infinity);
}

function sendBack(
  scope: RunScope,
  call: CallState,
  guardrail: string,
  keys: string[],
  reason: string,
  mend: string,
): CallResult {
  provenanceEvents.append(scope, { type: 'provenance.questioned', keys });
  recordVerdict(scope, { stage: 'call', guardrail, verdict: 'block', reason, callId: call.id, tool: call.tool });
  return { outcome: 'invalid', content: `Not run: ${reason}. ${mend}` };
}

export function checkOrder(scope: RunScope, call: CallState): CallResult | undefined {
  const { run, services } = scope;
  const keyOf = (read: CallState): string => digestValue([run.task.runId, read.name, jsonOrText(read.arguments)]);
  const reads = run.calls.filter((each) => {
    // A program awaits the results that it needs.
    if (each.ordinal >= call.ordinal || each.parent || each.id === call.parent?.id) return false;
    const tool = services.tools.get(each.name);
    return (tool ? tool.effect === 'read' : OWN_READS.test(each.name)) && !insists(scope, call, keyOf(each));
  });
  if (reads.length === 0) return undefined;
  const reason = `you wrote this call before you had the result of ${listed([...new Set(reads.map(({ name }) => name))])}`;
  return sendBack(
    scope,
    call,
    'too-early',
    reads.map(keyOf),
    reason,
    'Read that result. If the call is still right, make it again by itself.',
  );
}

export function checkReferences(
  scope: RunScope,
  call: CallState,
  { tool }: Admitted,
  given: readonly Argument[],
  tracer: Tracer,
): CallResult | undefined {
  const keyOf = ({ value }: Argument): string => digestValue([tool.name, skeletonOf(value)]);
  // Of a program's values, the model has written only those that stand in its code.
  const code = call.parent && findCall(scope.session.state, call.parent.id)?.arguments;
  const invented = given
    .filter((each) => isReference(each) && (code?.includes(each.value) ?? true))
    .slice(0, MOST_TRACED)
    .filter((each) => !tracer.hasSeen(each) && !insists(scope, call, keyOf(each)));
  if (invented.length === 0) return undefined;
  const reason = `${listed(invented.map(quote))} ${invented.length > 1 ? 'appear' : 'appears'} nowhere in this conversation`;
  const mend =
    'Look the right value up, or ask the user. If you are sure of it, make the same call again, and it will run.';
  return sendBack(scope, call, 'from-nowhere', invented.map(keyOf), reason, mend);
}
