import type { Answer, Question } from '../../kernel/runtime/middleware.ts';
import type { RunScope, Middleware } from '../../kernel/runtime/scope.ts';
import { toolboxEvents } from './events.ts';

const isKnown = ({ services }: RunScope, { request }: Question, name: string): boolean =>
  services.tools.get(name) !== undefined || request.tools.some((spec) => spec.name === name);

async function rename(scope: RunScope, question: Question, answer: Answer): Promise<Answer> {
  const { findNearMiss } = await import('../../tools/near-miss.ts');
  const { tools } = scope.services;
  const planned = scope.session.state.plan?.tools ?? [];
  const calls = answer.calls.map((call) => {
    if (isKnown(scope, question, call.name)) return call;
    const aliased = tools.find(call.name);
    // Among all tools: a name that is as near to a hidden one is not unambiguous.
    const tool = aliased ?? findNearMiss(call.name, tools.all);
    if (!tool || !planned.includes(tool.name)) return call;
    const asked = call.name.toWellFormed();
    toolboxEvents.append(scope, {
      type: 'toolbox.routed',
      asked,
      tool: tool.name,
      by: aliased ? 'alias' : 'near-miss',
    });
    return { ...call, name: tool.name };
  });
  return { ...answer, calls };
}

/** Gives each call its tool's real name before it is recorded, so that hooks, rules and the model all see that one. */
export const routeCalls: NonNullable<Middleware['ask']> = (scope, question, next) =>
  next(question).then((answer) =>
    question.purpose !== 'step' || answer.calls.every((call) => isKnown(scope, question, call.name))
      ? answer
      : rename(scope, question, answer),
  );
