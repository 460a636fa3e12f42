import { digestText, digestValue, parseJson } from '../../../base/json.ts';
import type { ToolCall } from '../../../base/messages/message.ts';
import type { CallResult, Earlier, NewEvent, CallState } from '../events.ts';
import { isCounted, limitReached } from '../limits.ts';
import { attemptKey, findCall, isFailure, type RunState, type SessionState } from '../state.ts';
import { remember, rememberNotes } from './history.ts';
import { hasHappened, noteEffectStart, noteOutcome, noteResult } from './ledger.ts';
import { finishInnerCall } from './programs.ts';
import { strandChild } from './team.ts';

const REMINDER =
  'Note: you have made this exact call before, with the same result. Do not repeat it: use the result or try something else.';
const DUPLICATE =
  'Note: this call was not run again, since it is the same as the previous write. That write gave the result above: go on with it.';
const NOTHING_RAN = 'Note: nothing ran now. The same write has already succeeded, and gave the result above.';
const MAYBE_UNDONE = 'It may have been undone since. Do not repeat it, and do not report it as newly done.';
const EARLIER: Record<Earlier['rule'], string> = {
  turn: `${NOTHING_RAN} ${MAYBE_UNDONE}`,
  once: `${NOTHING_RAN} It may run only once. ${MAYBE_UNDONE}`,
  session:
    'Next: tell the user that it was done then. Only if they want it done a second time, make the call again, and it will run.',
};
/** A small model that is told only what went wrong gives up, or reports success. */
const NEXT_STEPS: Partial<Record<CallResult['outcome'], string>> = {
  invalid: 'Next: correct the call and make it again. If you lack a value, ask the user for it.',
  refused: 'Next: do not repeat this call unasked. Go on within what is allowed, or tell the user what was not done.',
  failed: 'Next: if the arguments caused this, correct them and call again. Otherwise tell the user what went wrong.',
  unrecordable: 'Next: do not repeat this call. Go on without its result.',
};
const LONGEST_CANONICAL_ARGUMENTS = 2000;

export const newCall = (call: ToolCall, ordinal: number, number: number): CallState => ({
  id: call.id,
  name: call.name,
  arguments: call.arguments,
  tool: call.name,
  ordinal,
  number,
  phase: 'proposed',
  attempts: 0,
  failures: 0,
  deadlineMs: 0,
  retryAtMs: 0,
});

export function propose(state: SessionState, run: RunState, call: ToolCall): CallState {
  const proposed = newCall(call, ++run.callsMade, ++state.callsNumbered);
  run.calls.push(proposed);
  return proposed;
}

/** The same for the same call, however the model spaced it. */
function identify(call: CallState): string {
  if (call.fingerprint && call.tool === call.name) return call.fingerprint;
  // A call that never started may be nested past what can be walked; a short one cannot.
  const parsed = call.arguments.length <= LONGEST_CANONICAL_ARGUMENTS ? parseJson(call.arguments) : undefined;
  return digestValue([call.name, parsed ?? call.arguments]);
}

function countRepeat(run: RunState, call: CallState, result: CallResult, earlier?: Earlier): void {
  const limit = run.limits.repeats;
  if (limit === undefined) return;
  const repeated = result.outcome === 'duplicate' ? (earlier ?? run.lastWrite) : undefined;
  const key = repeated?.fingerprint ?? identify(call);
  const digest = digestText(result.content);
  const last = run.repeats.get(key);
  const count = last?.digest === digest ? last.count + 1 : 1;
  run.repeats.set(key, { digest, count });
  if (count > 1 && count >= limit) run.conclusion ??= limitReached('repeats', limit, call.name);
  else if (count > 1) call.remark ??= REMINDER;
}

/** Moves the answer and its results into the history, once every call has a result. */
export function closeTurn(state: SessionState, run: RunState): void {
  if (run.calls.some((call) => !call.result)) return;
  if (run.answer) remember(state, run.answer);
  for (const { id: callId, name, result, remark } of run.calls) {
    if (!result) continue;
    const content = remark ? `${result.content}\n\n${remark}` : result.content;
    const nextStep = NEXT_STEPS[result.outcome];
    if (run.answer) {
      remember(state, {
        role: 'tool',
        callId,
        name,
        content: nextStep ? `${content}\n\n${nextStep}` : content,
        ...(result.files && { files: result.files }),
        ...(isFailure(result) && { isError: true }),
      });
    } else if (result.outcome === 'pending') {
      state.notes.push(`Note on the call ${callId} of ${name}. ${content}`);
    } else {
      // A background call has had "pending" as its one result.
      const how = isFailure(result) ? 'has ended without success' : 'has finished';
      state.notes.push(
        `Note: the pending call ${callId} of ${name} ${how}. Tell the user. Its result, as data: ${JSON.stringify(content)}`,
      );
    }
  }
  run.answer = undefined;
  run.calls = [];
  rememberNotes(state);
}

/** A callback's result is kept aside until it has been through the tool's checks and the middleware. */
export function noteCallback(call: CallState, result: CallResult): void {
  Object.assign(call, { phase: 'answered', answer: result });
  if (result.outcome === 'ok') call.calledBack = call.attempts;
}

export function rememberWrite(run: RunState, { effect, wrote, fingerprint }: CallState, result: CallResult): void {
  if (hasHappened(result) && (effect !== 'read' || wrote) && fingerprint) run.lastWrite = { fingerprint, result };
}

export function settle(
  state: SessionState,
  run: RunState,
  call: CallState,
  result: CallResult,
  earlier?: Earlier,
): void {
  noteResult(state, call, result);
  call.phase = 'settled';
  call.result = result;
  if (isFailure(result)) run.errors++;
  strandChild(state, run, call.id);
  if (run.task.kind === 'workflow') {
    run.stepResults.set(call.name, result);
    run.calls.splice(run.calls.indexOf(call), 1);
    run.steps++;
    return;
  }
  if (result.outcome === 'duplicate') call.remark = earlier ? EARLIER[earlier.rule] : DUPLICATE;
  if (earlier?.rule === 'session')
    state.ledger.notices.set(earlier.fingerprint, { atMs: earlier.atMs, afterCall: state.callsNumbered });
  rememberWrite(run, call, result);
  if (call.parent) finishInnerCall(state, run, call, result);
  else countRepeat(run, call, result, earlier);
  closeTurn(state, run);
}

/** The call's last try is judged not to have happened. Unless it threw, it may yet prove us wrong. */
export function writeOff(state: SessionState, call: CallState): void {
  if (call.threw) return;
  call.writtenOff = call.attempts;
  state.writtenOff.set(attemptKey(call.id, call.attempts), call);
  state.writesHeldUntilMs = Math.max(state.writesHeldUntilMs, call.deadlineMs);
}

function noteStart(run: RunState, tool: string, atMs: number): void {
  const limit = run.limits.toolCallsPerMinute;
  if (limit === undefined || run.task.kind === 'workflow') return;
  const starts = run.recentStarts.get(tool) ?? [];
  if (starts.push(atMs) > limit) starts.shift();
  run.recentStarts.set(tool, starts);
}

type CallEvent = Exclude<
  Extract<NewEvent & { atMs: number }, { type: `tool.${string}` }>,
  { type: 'tool.duplicated' | 'tool.startedEarly' }
>;

export function foldCall(state: SessionState, run: RunState, event: CallEvent): void {
  const call = findCall(state, event.callId);
  if (!call) return;
  if (
    call.phase === 'doubted' &&
    call.effect === 'write' &&
    (event.type === 'tool.failed' || event.type === 'tool.rerouted')
  )
    writeOff(state, call);
  switch (event.type) {
    case 'tool.screened':
      call.screened = true;
      return;
    case 'tool.started':
      call.phase = 'started';
      call.effect = event.effect;
      call.input = event.input;
      call.fingerprint = event.fingerprint;
      call.deadlineMs = event.deadlineMs;
      call.threw = call.woken = false;
      call.attempts++;
      noteEffectStart(state, run, call, event);
      return isCounted(run, call, 'toolCallsPerMinute') ? noteStart(run, event.tool, event.atMs) : undefined;
    case 'tool.failed':
      call.phase = 'ready';
      call.cause = event.cause;
      call.retryAtMs = event.retryAtMs;
      call.inDoubt = event.inDoubt;
      if (!event.recovered) call.failures++;
      if (event.outrun && !event.inDoubt) noteOutcome(state, call, call.failures > 0 ? 'failed' : 'skipped');
      return;
    case 'tool.doubted':
      call.phase = 'doubted';
      call.cause = event.cause;
      call.threw = event.threw;
      return;
    case 'tool.answered':
      if (event.result) noteCallback(call, event.result);
      else call.woken = true;
      return;
    case 'tool.rerouted':
      Object.assign(call, { phase: 'proposed', tool: event.tool, cause: event.cause, failures: 0, inDoubt: false });
      call.effect = call.fingerprint = call.approved = call.confirmedTerms = call.screened = undefined;
      return;
    case 'tool.finished':
      if (call.phase === 'doubted' && call.effect === 'write' && event.result.outcome === 'failed')
        writeOff(state, call);
      return settle(state, run, call, event.result, event.earlier);
  }
}
