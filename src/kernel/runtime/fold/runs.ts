import { toText } from '../../../base/json.ts';
import type { AssistantMessage } from '../../../base/messages/message.ts';
import { addUsage, NO_USAGE } from '../../../models/model.ts';
import type { AcceptedTask, CallResult, Ending, EventOf, CallState } from '../events.ts';
import { isHeldBack } from '../restored.ts';
import type { RunState, SessionState } from '../state.ts';
import { closeTurn, propose } from './calls.ts';
import { remember, rememberNotes } from './history.ts';
import { noteDropped, noteOutcome } from './ledger.ts';
import { finishInnerCall, reportWrites } from './programs.ts';
import { takeUp } from './suspended.ts';
import { reportToParent, strandChild } from './team.ts';
import { applyVerdict, pendingResult } from './waits.ts';

const CUT_OFF: Ending = {
  status: 'stopped',
  error: {
    code: 'output_cut_off',
    message: "The model's answer was cut off by its output limit.",
    hint: "Raise the agent's `settings.maxOutputTokens`, or resume the run to let the model go on.",
  },
};

const MAY_BE_DONE =
  'Note: this conversation was restored from a backup, so what was last asked for may have been done already. Do not do it without checking.';

const CAME_LATE =
  'Note: the next message was written earlier, and had to wait for a review. What was said meanwhile may outdate it.';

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
  errors: 0,
  rejections: 0,
  reviews: new Map(task.reviews),
  userIsStale: task.followUp !== undefined || task.afterHold === true || task.reviews !== undefined,
  planIsStale: false,
  children: new Map(),
});

function dequeue(state: SessionState, runId: string): AcceptedTask | undefined {
  const index = state.queue.findIndex((task) => task.runId === runId);
  return index < 0 ? undefined : state.queue.splice(index, 1)[0];
}

export function startRun(state: SessionState, { runId, atMs }: EventOf<'run.started'>): void {
  const task = dequeue(state, runId);
  if (!task) return;
  const { from, to = task.name } = state.handOver ?? {};
  state.run = newRunState(task.kind === 'agent' && task.name === from ? { ...task, name: to } : task, atMs);
  state.run.status = 'running';
  state.ledger.results.clear();
  state.runsStarted++;
  state.untrustedBy ??= task.untrustedBy;
}

export function prepareRun(state: SessionState, run: RunState, event: EventOf<'run.prepared'>): void {
  run.prepared = true;
  if ('input' in event) run.input = event.input;
  if (run.task.kind !== 'agent') return;
  const { followUp } = run.task;
  if (followUp) {
    return applyVerdict(state, run, followUp.wait, takeUp(state, run, followUp), followUp.verdict);
  }
  if (run.task.reviews) state.notes.push(CAME_LATE);
  rememberNotes(state);
  if (run.task.afterHold) remember(state, { role: 'user', content: `Note: ${toText(run.input)}`, note: true });
  else remember(state, { role: 'user', content: toText(run.input) });
}

export function foldAnswer(state: SessionState, run: RunState, event: EventOf<'model.answered'>): void {
  const { text, calls, reasoning, cutOff } = event;
  const answer: AssistantMessage = { role: 'assistant', content: text };
  if (calls) answer.calls = calls;
  if (event.providerCalls) answer.providerCalls = event.providerCalls;
  if (reasoning) answer.reasoning = reasoning;
  run.answer = answer;
  run.text = text;
  run.steps++;
  run.usage = addUsage(run.usage, event.usage);
  if (event.firstCall) state.callsNumbered = event.firstCall - 1;
  const lastCall = calls?.map((call) => propose(state, run, call)).at(-1);
  if (!lastCall) {
    if (!event.paused) run.conclusion = cutOff ? CUT_OFF : { status: 'completed' };
    if (cutOff)
      state.notes.push('Note: your last answer was cut off by the output limit. If you go on with it, be brief.');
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
function lastWords(state: SessionState, call: CallState, { status }: Ending, wasDelegated: boolean): CallResult {
  const failed = (content: string): CallResult => ({ outcome: 'failed', content });
  if (state.waits.values().some((wait) => wait.call?.id === call.id)) {
    return failed('The outcome is unknown: this call may have taken effect. Do not repeat it; a person will check.');
  }
  const kept = state.waits.values().find((wait) => wait.pendingCall?.id === call.id);
  if (kept) return pendingResult(kept, call);
  if (wasDelegated)
    return failed(
      `No result: the run was ${status} while the other agent was at work. Part of its task may have been done.`,
    );
  if (call.program)
    return failed(
      [`The run was ${status} before this program ended.`, ...reportWrites(call.program, true)].join('\n\n'),
    );
  if (call.phase === 'started' || call.awaitsCallback)
    return failed(`No result: the run was ${status} before this call returned.`);
  if (status === 'completed')
    return failed('Not run: the conversation went on before its turn came. Make it again if it is still needed.');
  return failed(`Not run: the run was ${status} first.`);
}

export function endRun(state: SessionState, { runId, ending, atMs }: EventOf<'run.ended'>): void {
  const { run } = state;
  const unstarted = dequeue(state, runId);
  if (unstarted) {
    noteDropped(state, unstarted);
    return reportToParent(state, unstarted);
  }
  if (run?.task.runId !== runId) return;
  reportToParent(state, run.task);
  run.status = ending.status;
  run.ending = ending;
  run.endedAtMs = atMs;
  run.text = ending.text ?? run.text;
  const isCalledOff = run.halt?.status === 'cancelled' || ending.error?.code === 'cancelled';
  const callsMayGoOn = run.task.kind === 'agent' && !run.task.parent && !isCalledOff;
  run.halt = run.conclusion = undefined;

  for (const wait of state.waits.values()) {
    if (wait.call && wait.runId === runId && callsMayGoOn) wait.mayGoOn = true;
    if (wait.kind === 'unknown-outcome' || wait.background) continue;
    state.waits.delete(wait.id);
    const call = run.calls.find((each) => each.id === wait.callId);
    const isUnknown = state.waits.values().some((other) => other.call === call);
    if (call && !isUnknown) call.phase = call.attempts > 0 ? 'ready' : 'proposed';
  }
  if (!run.prepared) noteDropped(state, run.task);
  // The driver has left every call that may have happened to a person, so the others free their keys.
  for (const call of run.calls)
    if (call.phase !== 'settled' && call.entry?.outcome === 'running') noteOutcome(state, call, 'failed');
  const delegated = new Set(run.children.keys());
  for (const callId of delegated) strandChild(state, run, callId);
  // A workflow's open steps stay, to go on if it is resumed.
  if (run.task.kind === 'agent') {
    for (const call of run.calls.filter(({ parent }) => parent))
      finishInnerCall(state, run, call, lastWords(state, call, ending, delegated.has(call.id)));
    for (const call of run.calls) call.result ??= lastWords(state, call, ending, delegated.has(call.id));
    closeTurn(state, run);
    if (isHeldBack(run)) state.notes.push(MAY_BE_DONE);
  }
  if (ending.status === 'completed' || ending.status === 'cancelled') {
    run.calls = [];
    run.stepResults.clear();
  }
  run.repeats.clear();
}
