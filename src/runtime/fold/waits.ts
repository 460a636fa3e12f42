import type { CallResult, EventOf, Verdict } from '../events.ts';
import { limitReached } from '../limits.ts';
import { type CallState, findCall, type RunState, type SessionState, type WaitState } from '../state.ts';
import { rememberWrite, settle, writeOff } from './calls.ts';

export function openWait(state: SessionState, run: RunState, { wait, atMs }: EventOf<'wait.opened'>): void {
  const call = findCall(state, wait.callId);
  // An escalation follows a sure "it did not happen".
  if (call?.phase === 'doubted' && call.effect === 'write' && wait.kind === 'escalation') writeOff(state, call);
  if (call) call.phase = 'held';
  const { session, user } = run.task;
  const opened: WaitState = { ...wait, createdAtMs: atMs, announced: false, session, user };
  if (wait.kind === 'unknown-outcome') opened.call = call;
  state.waits.set(wait.id, opened);
  state.waitsOpened++;
}

const withNote = (text: string, { note }: Verdict): string => (note ? `${text} Their note: ${note}` : text);

function denial({ kind }: WaitState, call: CallState, verdict: Verdict): CallResult {
  if (verdict.action === 'expire')
    return { outcome: 'refused', content: 'Not run: nobody approved this call in time.' };
  if (kind === 'escalation') return { outcome: 'failed', content: call.cause ?? 'The step failed.' };
  const content =
    kind !== 'unknown-outcome'
      ? 'Not run: a person denied this call.'
      : 'A person confirmed that this call did not take effect, and decided against running it again.';
  return { outcome: 'refused', content: withNote(content, verdict) };
}

/** The call's turn is over, so the model hears of it in a note. */
function settleOutlived(state: SessionState, run: RunState, call: CallState, { result }: Verdict): void {
  const which = `the earlier call ${call.id} of ${call.tool}, whose outcome was unknown,`;
  state.notes.push(
    result ? `Note: ${which} did take effect. Result: ${result.content}` : `Note: ${which} did not take effect.`,
  );
  // If the model has asked for the same write meanwhile, it is now a duplicate.
  if (result) rememberWrite(run, call, result);
}

export function closeWait(state: SessionState, run: RunState, { waitId, verdict }: EventOf<'wait.closed'>): void {
  const wait = state.waits.get(waitId);
  if (!wait) return;
  state.waits.delete(waitId);
  if (run.status === 'waiting') run.status = 'running';

  if (wait.kind === 'limit') {
    if (verdict.action === 'approve') run.extensions++;
    else run.halt ??= limitReached('toolCalls', run.limits.toolCalls ?? 0);
    return;
  }
  if (wait.call && !verdict.result) writeOff(state, wait.call);
  const call = findCall(state, wait.callId);
  if (!call) {
    if (wait.call) settleOutlived(state, run, wait.call, verdict);
  } else if (verdict.action === 'approve') {
    call.phase = 'proposed';
    call.approved = verdict.args === undefined ? 'as-asked' : 'edited';
    call.input = verdict.args ?? wait.input;
    if (verdict.args !== undefined)
      call.remark = withNote(`Note: a person changed the arguments to ${JSON.stringify(verdict.args)}.`, verdict);
  } else if (verdict.action === 'retry') {
    Object.assign(call, { phase: 'ready', failures: 0, retryAtMs: 0, inDoubt: false });
  } else {
    if (wait.kind === 'escalation') call.cause = withNote(wait.message, verdict);
    settle(state, run, call, verdict.result ?? denial(wait, call, verdict));
  }
}
