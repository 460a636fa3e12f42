import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import type { Admitted } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { checkSources } from './confirm.ts';
import { argumentsOf } from './identifiers.ts';
import { checkOrder, checkReferences } from './send-back.ts';
import { Tracer } from './sources.ts';

export type Rules = { tooEarly: boolean; fromNowhere: boolean; fromOutside: boolean };

/** The model gets its chance to mend a call before a person is asked about it. */
export function traceCall(
  scope: RunScope,
  call: CallState,
  admitted: Admitted,
  rules: Rules,
): Admitted | CallResult | Promise<Admitted> {
  const given = argumentsOf(admitted.input, admitted.tool.bind);
  const tracer = new Tracer(scope, admitted.tool);
  return (
    (rules.tooEarly ? checkOrder(scope, call) : undefined) ??
    (rules.fromNowhere ? checkReferences(scope, call, admitted, given, tracer) : undefined) ??
    (rules.fromOutside ? checkSources(scope, call, admitted, given, tracer) : admitted)
  );
}
