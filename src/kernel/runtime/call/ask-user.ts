// A call's question to the run's own user.
import { LongreinError } from '../../../base/errors.ts';
import { toStorable } from '../../../base/json.ts';
import { listIssues } from '../../../tools/arguments.ts';
import type { InputRequest } from '../../../tools/outcomes.ts';
import { compileSchema } from '../../../tools/schema.ts';
import { DEFAULT_APPROVAL_MS } from '../../../tools/tool.ts';
import type { CallState, OpenedWait } from '../events.ts';
import type { RunScope } from '../scope.ts';

export function askUser(scope: RunScope, call: CallState, { message, schema, url, state }: InputRequest): void {
  scope.openWait({
    kind: 'input',
    // The words are not ours, so the user is told whose they are.
    message: `${call.tool} asks: ${message}`,
    callId: call.id,
    tool: call.tool,
    question: { ...(schema && { schema }), ...(url && { url }) },
    input: toStorable(state),
    expiresAtMs: scope.services.clock.nowMs() + DEFAULT_APPROVAL_MS,
  });
}

/** A wrong answer is the user's to mend, so it is refused now and leaves the wait open. */
export async function checkAnswer({ question }: OpenedWait, answer: unknown): Promise<unknown> {
  if (!question?.schema) return answer;
  const checked = await (await compileSchema(question.schema)).validate(toStorable(answer));
  if (!checked.issues) return checked.value;
  const problem = `The answer is wrong: ${listIssues(checked.issues)}.`;
  throw new LongreinError('invalid_decision', problem, "Make `result` fit the wait's `schema`.");
}
