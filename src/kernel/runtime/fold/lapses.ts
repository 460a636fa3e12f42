import type { Ending, Lapse } from '../events.ts';
import type { RunState, SessionState } from '../state.ts';
import { remember } from './history.ts';

const NOTES: Record<Lapse, string> = {
  empty_answer: 'Note: your answer was empty. Go on with the task, or give the user your answer now.',
  tool_call_as_text:
    'Note: you wrote a tool call as text, so nothing was run. To use the tool, make a real tool call now. Otherwise answer in your own words.',
  tool_not_called: 'Note: you must begin with a tool call, and nothing was run. Make the call now.',
  tool_not_allowed: 'Note: you may not call tools now, and nothing was run. Answer in your own words.',
};

const ERRORS: Record<Lapse, Ending['error']> = {
  empty_answer: {
    code: 'empty_answer',
    message: "The model's answer was empty, though it was asked again.",
    hint: 'Resume the run to ask once more, or use a stronger model.',
  },
  tool_call_as_text: {
    code: 'tool_call_as_text',
    message: 'The model wrote a tool call as plain text, though it was asked again. That call was not run.',
    hint: "Use a model that can call tools, check that its server parses the model's tool calls, or resume the run.",
  },
  tool_not_called: {
    code: 'tool_not_called',
    message: 'The model did not make the call that `toolChoice` demands, though it was asked again. Nothing was run.',
    hint: 'Resume the run to ask once more, or use a model that can be forced to call a tool.',
  },
  tool_not_allowed: {
    code: 'tool_not_allowed',
    message: 'The model called a tool where `toolChoice` is `none`, though it was asked again. Nothing was run.',
    hint: 'Resume the run to ask once more, or give the agent no tools.',
  },
};

/** The model is asked again once. The note is left also when the run stops, for the case that it is resumed. */
export function rejectAnswer(state: SessionState, run: RunState, lapse: Lapse, tool?: string): void {
  run.rejectedAnswers = (run.rejectedAnswers ?? 0) + 1;
  const isSecond = run.askedAgainAfter === run.steps - 1;
  run.conclusion = isSecond ? { status: 'stopped', error: ERRORS[lapse] } : undefined;
  if (!isSecond) run.askedAgainAfter = run.steps;
  remember(state, { role: 'user', content: NOTES[lapse] + (tool ? ` Call only ${tool}.` : ''), note: true });
}

/** Many providers refuse a history that ends with the model's own words, as one does that a halt broke off. */
export function askToGoOn(state: SessionState, run: RunState): void {
  const asksNext = run.task.kind === 'agent' && run.prepared && !run.conclusion && run.calls.length === 0;
  const last = state.history.at(-1);
  // A turn that the provider paused for its own tools goes back as it is.
  if (!asksNext || last?.role !== 'assistant' || last.providerCalls) return;
  const content = 'Note: you were interrupted. Go on with the task, and give your whole answer.';
  remember(state, { role: 'user', content, note: true });
}
