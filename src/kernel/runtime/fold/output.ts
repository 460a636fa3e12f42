// Answers that are to fit the agent's `outputSchema`.
import type { Ending } from '../events.ts';
import type { RunState, SessionState } from '../state.ts';
import { remember } from './history.ts';

/** How often an answer's faults are handed back to the model. */
export const MOST_CORRECTIONS = 3;

export const askForCorrection = (issues: readonly string[]): string =>
  `Note: that answer does not have the required format: ${issues.join('; ')}. Give the whole answer again, as JSON only.`;

const invalidOutput = (issues: string[]): Ending => ({
  status: 'stopped',
  error: {
    code: 'invalid_output',
    message: `The answer does not fit the agent's outputSchema after ${MOST_CORRECTIONS} corrections: ${issues.join('; ')}.`,
    hint: 'The answer is in `run.text`. Describe the fields in the schema, use a stronger model, or resume the run.',
  },
});

export function rejectOutput(state: SessionState, run: RunState, issues: string[]): void {
  const isLast = ++run.rejections % (MOST_CORRECTIONS + 1) === 0;
  run.conclusion = isLast ? invalidOutput(issues) : undefined;
  remember(state, { role: 'user', content: askForCorrection(issues), note: true });
}
