import { LongreinError } from '../../base/errors.ts';
import type { ModelAnswer } from '../../models/model.ts';
import { findExcess, MOST_CALLS_IN_ANSWER } from '../../base/size.ts';

/** Keeps the answer of a model that has run wild out of the history, where it would sink every later request. */
export function checkSize({ text, calls }: ModelAnswer): void {
  const hasTooManyCalls = calls.length > MOST_CALLS_IN_ANSWER;
  const excess = hasTooManyCalls ? `over ${MOST_CALLS_IN_ANSWER} calls long` : findExcess([text, calls]);
  const hint = "Set the agent's `settings.maxOutputTokens`, and resume the run.";
  if (excess) throw new LongreinError('answer_too_large', `The model's answer is ${excess}.`, hint);
}
