// Guardrails on a run's input and on its answers.
import { isRecord, toText } from '../../base/json.ts';
import { extractValues } from '../../kernel/agents/output.ts';
import type { Verdict } from '../../kernel/runtime/events.ts';
import type { Answer, Question } from '../../kernel/runtime/middleware.ts';
import { AwaitsReview, Halt, type RunScope } from '../../kernel/runtime/scope.ts';
import { type JsonSchema, NO_USAGE } from '../../models/model.ts';
import { guardrailEvents } from './events.ts';
import type { Guarded } from './needs.ts';
import { explain, type NamedRule, type Objection, screen } from './screen.ts';

function stop(message: string, text = ''): Halt {
  const hint = 'See the `guardrail.judged` events of the run, and the `guardrails` of its agent.';
  return new Halt({ status: 'stopped', text, error: { code: 'guardrail_blocked', message, hint } });
}

/** What a person let through, as they edited it. */
function approved(what: 'input' | 'output', { action, subject }: Verdict & { subject: unknown }): unknown {
  if (action === 'approve') return isRecord(subject) && what in subject ? subject[what] : subject;
  throw stop(action === 'expire' ? `Nobody reviewed the ${what} in time.` : `A person refused the ${what}.`);
}

export async function guardInput(
  deployment: Guarded,
  scope: RunScope,
  rules: readonly NamedRule[],
  input: unknown,
  isJoining: boolean,
  reviewKey = 'input',
): Promise<unknown> {
  // Asked again, a judge might pass what a person has refused.
  const verdict = !isJoining && scope.run.reviews.get(reviewKey);
  if (verdict) return approved('input', verdict);
  const { subject, blocked, asked } = await screen(deployment, scope, rules, { stage: 'input', value: input });
  if (blocked) throw stop(`The guardrail "${blocked.guardrail}" blocked the input: ${blocked.reason}`, blocked.message);
  // It is reviewed in a run of its own, so that the one under way need not wait.
  if (asked.length > 0 && isJoining) throw new AwaitsReview();
  if (asked.length > 0)
    scope.review(reviewKey, `The input needs a review: ${explain(asked)}`, { input: subject.value });
  return subject.value;
}

const namesOf = (objections: readonly Objection[]): string =>
  objections.map((each) => `"${each.guardrail}"`).join(', ');

/** The words that come with calls need not have the answer's shape. */
const isForFinalAnswer = ({ field, format, pattern, allow, min, max }: NamedRule): boolean =>
  (field ?? format ?? pattern ?? allow ?? min ?? max) !== undefined;

/**
 * Structured output is judged without its fences and escapes, as its reader will get it. An answer with no value is
 * not the final one, since it goes back to the model.
 */
function asItWillBeRead({ text, calls, cutOff }: Answer, schema: JsonSchema | undefined) {
  if (calls.length > 0 || !schema || schema.type === 'string' || cutOff) return { text, isFinal: calls.length === 0 };
  const values = extractValues(text).map((value) => JSON.stringify(value));
  return { text: values.join('\n') || text, isFinal: values.length > 0 };
}

/** A reason may quote the answer, so neither the error nor the wait's message gives it. */
export async function guardAnswer(
  deployment: Guarded,
  scope: RunScope,
  rules: readonly NamedRule[],
  question: Question,
  next: (question: Question) => Promise<Answer>,
): Promise<Answer> {
  // A verdict on an answer says nothing of the one that is given after a further message.
  const { steps, joins } = scope.run;
  const key = joins ? `output/${steps}/${joins}` : `output/${steps}`;
  const [held, verdict] = [guardrailEvents.of(scope.session.state).heldAnswer, scope.run.reviews.get(key)];
  if (held && verdict) return { ...held, text: toText(approved('output', verdict)), usage: NO_USAGE };

  const onlyWarns = rules.every(({ action, check }) => action === 'warn' && !check);
  const given = await next(onlyWarns ? question : { ...question, onDelta() {}, early: undefined });
  if (!given.text && given.calls.length > 0) return given;
  const { text, isFinal } = asItWillBeRead(given, question.request.outputSchema);
  const answer = onlyWarns ? given : { ...given, text };
  try {
    const applying = isFinal ? rules : rules.filter((rule) => !isForFinalAnswer(rule));
    const { subject, blocked, asked } = await screen(deployment, scope, applying, {
      stage: 'output',
      value: text,
    });
    if (blocked) throw stop(`The guardrail ${namesOf([blocked])} blocked the answer.`, blocked.message);
    const guarded = onlyWarns ? answer : { ...answer, text: toText(subject.value) };
    if (asked.length === 0) return guarded;
    guardrailEvents.append(scope, { type: 'guardrail.held', answer: guarded });
    scope.review(key, `The answer needs a review, as ${namesOf(asked)} asks.`, {
      output: guarded.text,
      reason: explain(asked),
    });
    return guarded;
  } catch (error) {
    // It was paid for, whatever becomes of it.
    if (scope.session.isWritable)
      scope.append({ type: 'model.interrupted', text: '', usage: answer.usage, model: answer.model });
    throw error;
  }
}
