import { toText } from '../../json.ts';
import type { AssistantMessage } from '../../messages/message.ts';
import { addUsage, NO_USAGE } from '../../models/model.ts';
import type { AcceptedTask, CallResult, Ending, EventOf } from '../events.ts';
import type { CallState, RunState, SessionState } from '../state.ts';
import { closeTurn, propose } from './calls.ts';
import { remember, rememberNotes } from './history.ts';

const CUT_OFF: Ending = {
  status: 'stopped',
  error: {
    code: 'output_cut_off',
    message: "The model's answer was cut off by its output limit.",
    hint: "Raise the agent's `settings.maxOutputTokens`, or resume the run to let the model go on.",
  },
};

export const newRunState = (task: AcceptedTask, atMs: number): RunState => ({
  task,
  status: 'queued',
  limits: task.limits,
  input: task.input,
  prepared: false,
  steps: 0,
  usage: NO_USAGE,
  activeMs: 0,
  lastEventAtMs: atMs,
  text: '',
  calls: [],
  callsMade: 0,
  extensions: 0,
  recentStarts: new Map(),
  repeats: new Map(),
  stepResults: new Map(),
});

function dequeue(state: SessionState, runId: string): AcceptedTask | undefined {
  const index = state.queue.findIndex((task) => task.runId === runId);
  return index < 0 ? undefined : state.queue.splice(index, 1)[0];
}

export function startRun(state: SessionState, { runId, atMs }: EventOf<'run.started'>): void {
  const task = dequeue(state, runId);
  if (!task) return;
  state.run = newRunState(task, atMs);
  state.run.status = 'running';
  state.runsStarted++;
}

export function prepareRun(state: SessionState, run: RunState, event: EventOf<'run.prepared'>): void {
  run.prepared = true;
  if ('input' in event) run.input = event.input;
  if (run.task.kind !== 'agent') return;
  rememberNotes(state);
  remember(state, { role: 'user', content: toText(run.input) });
}

export function foldAnswer(state: SessionState, run: RunState, event: EventOf<'model.answered'>): void {
  const { text, calls, reasoning, cutOff } = event;
  const answer: AssistantMessage = { role: 'assistant', content: text };
  if (calls) answer.calls = calls;
  if (reasoning) answer.reasoning = reasoning;
  run.answer = answer;
  run.text = text;
  run.steps++;
  run.usage = addUsage(run.usage, event.usage);
  const lastCall = calls?.map((call) => propose(state, run, call)).at(-1);
  if (!lastCall) {
    run.conclusion = cutOff ? CUT_OFF : { status: 'completed' };
    if (cutOff) state.notes.push('Note: your last answer was cut off by the output limit.');
    closeTurn(state, run);
  } else if (cutOff) lastCall.cutOff = true;
}

export function foldInterruption(
  state: SessionState,
  run: RunState,
  { text, usage }: EventOf<'model.interrupted'>,
): void {
  if (usage) run.usage = addUsage(run.usage, usage);
  if (!text) return;
  run.text = text;
  remember(state, { role: 'assistant', content: text });
}

/** What the model is told of a call that its run did not live to settle. */
function lastWords(state: SessionState, call: CallState, { status }: Ending): CallResult {
  const isUnknown = state.waits.values().some((wait) => wait.call?.id === call.id);
  const content = isUnknown
    ? 'The outcome is unknown: this call may have taken effect. Do not repeat it; a person will check.'
    : call.phase === 'started'
      ? `No result: the run was ${status} before this call returned.`
      : `Not run: the run was ${status} first.`;
  return { outcome: 'failed', content };
}

export function endRun(state: SessionState, { runId, ending, atMs }: EventOf<'run.ended'>): void {
  const { run } = state;
  if (dequeue(state, runId) || run?.task.runId !== runId) return;
  run.status = ending.status;
  run.ending = ending;
  run.endedAtMs = atMs;
  run.text = ending.text ?? run.text;
  run.halt = run.conclusion = undefined;

  for (const wait of state.waits.values()) {
    if (wait.kind === 'unknown-outcome') continue;
    state.waits.delete(wait.id);
    const call = run.calls.find((each) => each.id === wait.callId);
    if (call) call.phase = call.attempts > 0 ? 'ready' : 'proposed';
  }
  // A workflow's open steps stay, to go on if it is resumed.
  if (run.task.kind === 'agent') {
    for (const call of run.calls) call.result ??= lastWords(state, call, ending);
    closeTurn(state, run);
  }
  if (ending.status === 'completed' || ending.status === 'cancelled') {
    run.calls = [];
    run.stepResults.clear();
  }
  run.repeats.clear();
}
