import { toText } from '../../../base/json.ts';
import type { AcceptedTask, CallResult, EventOf, OpenedWait, Verdict, CallState } from '../events.ts';
import { limitReached } from '../limits.ts';
import { hasEnded } from '../run.ts';
import {
  allWaits,
  findCall,
  isByPerson,
  LONGEST_QUOTE,
  reviewsText,
  type RunState,
  type SessionState,
  type WaitState,
  UNREAD,
  valueOf,
} from '../state.ts';
import { isMessage } from '../talk/hold.ts';
import { noteCallback, rememberWrite, settle, writeOff } from './calls.ts';
import { announceSettled, hasHappened, noteOutcome, noteResult } from './ledger.ts';
import { endProgramOf } from './suspended.ts';
import { cancelChild } from './team.ts';

const MOST_HEARD = 20;

function pendingReason({ kind, message, heldIn }: OpenedWait): string {
  if (kind === 'callback') return message;
  if (kind === 'child') return 'this task is not finished, and is waiting.';
  if (heldIn) return 'this call has been approved, and has not run yet.';
  return `this call has not run yet, and waits for ${kind === 'approval' || kind === 'review' ? 'approval' : 'the user'}.`;
}

/** What the model is told in place of a result that will come in a later turn. */
export const pendingResult = (wait: OpenedWait, { id }: CallState): CallResult => ({
  outcome: 'pending',
  encoding: 'text',
  content: `Pending: ${pendingReason(wait)} Do not repeat it. You will be told the outcome. Its id is ${id}.`,
});

/** The user has written, which those who are asked to approve should know. */
export function hear(waits: Iterable<WaitState>, input: unknown, atMs: number): void {
  for (const wait of waits) {
    wait.heard = [...(wait.heard ?? []), { text: toText(input).slice(0, 2 * LONGEST_QUOTE), atMs }].slice(-MOST_HEARD);
    wait.timesHeard = (wait.timesHeard ?? 0) + 1;
  }
}

export function hearTask(state: SessionState, task: AcceptedTask, waits: Iterable<WaitState> = allWaits(state)): void {
  if (isMessage(task)) hear(waits, task.input, task.createdAtMs);
}

/** From here on the wait belongs to the session, and its call's one result in this turn is "pending". */
function detach(state: SessionState, run: RunState, wait: WaitState, call: CallState): void {
  wait.background = true;
  wait.pendingCall = { ...call, idempotencyKey: call.idempotencyKey ?? `${run.task.runId}-${call.id}` };
  const child = run.children.get(call.id);
  if (child) wait.child = child;
  run.children.delete(call.id);
  if (!call.parent) settle(state, run, call, pendingResult(wait, call));
}

/** The input waits for its review outside any run, with the verdicts that it has had. */
function detachInput({ reviews }: RunState, wait: WaitState): void {
  wait.background = true;
  wait.task = { ...wait.task, reviews: [...reviews].filter(([, { subject }]) => subject !== undefined) };
}

type Change = EventOf<'wait.announced' | 'wait.detached' | 'wait.approved' | 'wait.reminded' | 'wait.escalated'>;

export function foldOpenWait(state: SessionState, event: Change): void {
  const wait = state.waits.get(event.waitId) ?? state.aside?.waits.get(event.waitId);
  if (!wait) return;
  const { atMs } = event;
  switch (event.type) {
    case 'wait.announced':
      return void (wait.announced = true);
    case 'wait.detached': {
      const [{ run }, call] = [state, findCall(state, wait.callId)];
      if (run && reviewsText(wait)) return detachInput(run, wait);
      return run && call && detach(state, run, wait, call);
    }
    case 'wait.approved': {
      const { by, note, args } = event.verdict;
      const edits = { count: (wait.edits?.count ?? 0) + 1, args };
      if (event.edit) Object.assign(wait, event.edit, { approvals: [], edits });
      wait.approvals = [...(wait.approvals ?? []), { by, atMs, note }];
      return;
    }
    case 'wait.reminded':
      return void Object.assign(wait, { announced: false, remindedAtMs: atMs, reminders: (wait.reminders ?? 0) + 1 });
    case 'wait.escalated':
      return void Object.assign(wait, { announced: false, escalated: true });
  }
}

export function openWait(state: SessionState, run: RunState, { wait, atMs }: EventOf<'wait.opened'>): void {
  const call = findCall(state, wait.callId);
  const opened: WaitState = { ...wait, createdAtMs: atMs, announced: false, task: run.task };
  state.waits.set(wait.id, opened);
  state.waitsOpened++;
  // What was written while the run worked is news to the approver too.
  for (const task of state.queue) hearTask(state, task, [opened]);
  if (!call) return;
  // An escalation follows a sure "it did not happen".
  if (call.phase === 'doubted' && call.effect === 'write' && wait.kind === 'escalation') writeOff(state, call);
  call.phase = 'held';
  call.awaitsCallback = wait.kind === 'callback';
  if (wait.kind === 'unknown-outcome') {
    opened.call = call;
    noteOutcome(state, call, 'unknown', { waitId: wait.id });
  } else if (wait.kind === 'escalation' || wait.kind === 'authorization' || wait.terms || wait.heldIn) {
    // Nothing has happened, and a call that merely waits blocks nobody.
    noteOutcome(state, call, 'failed');
  }
  if (wait.background) detach(state, run, opened, call);
}

const withNote = (text: string, { note }: Verdict): string => (note ? `${text} Their note: ${note}` : text);

const withdrawal = ({ by }: Verdict): string =>
  by === 'newer-call' ? 'a newer call with the same key replaced it. Do not repeat it.' : 'it was withdrawn.';

function denial({ kind, message, confirm }: OpenedWait, verdict: Verdict): CallResult {
  if (verdict.action === 'withdraw')
    return { outcome: 'refused', content: withNote(`Not run: ${withdrawal(verdict)}`, verdict) };
  if (confirm === 'user')
    return { outcome: 'refused', content: withNote('Not run: the user did not confirm this call.', verdict) };
  if (kind === 'input')
    return { outcome: 'refused', content: withNote("Not run: the user did not answer the tool's question.", verdict) };
  if (verdict.action === 'expire')
    return { outcome: 'refused', content: 'Not run: nobody approved this call in time.' };
  if (kind === 'escalation') return { outcome: 'failed', content: withNote(message, verdict) };
  const content =
    kind === 'unknown-outcome'
      ? 'A person confirmed that this call did not take effect, and decided against running it again.'
      : 'Not run: a person denied this call.';
  return { outcome: 'refused', content: withNote(content, verdict) };
}

/** A call that had started and parked: a timer, a question to a person, or a callback. */
function settleParked(
  state: SessionState,
  run: RunState,
  { kind }: OpenedWait,
  call: CallState,
  verdict: Verdict,
): void {
  const { action, note, by, args, result } = verdict;
  call.awaitsCallback = false;
  if (kind === 'timer') return settle(state, run, call, result ?? { outcome: 'ok', content: 'null', encoding: 'none' });
  if (kind === 'review') {
    const answer = { action, note, by, args, result: result && valueOf(result) };
    return settle(state, run, call, { outcome: 'ok', content: JSON.stringify(answer) });
  }
  if (result) return noteCallback(call, result);
  const cause = 'Its callback did not come in time.';
  if (call.effect === 'read') return settle(state, run, call, { outcome: 'failed', content: cause });
  Object.assign(call, { phase: 'doubted', cause, threw: false });
}

/** Moves a held call on, as the verdict on its wait says. */
export function applyVerdict(
  state: SessionState,
  run: RunState,
  wait: OpenedWait,
  call: CallState,
  verdict: Verdict,
): void {
  if (wait.heldIn) return void (call.phase = wait.heldIn);
  const isParked = wait.kind === 'timer' || wait.kind === 'callback' || (wait.kind === 'review' && !wait.terms);
  if (isParked) return settleParked(state, run, wait, call, verdict);
  if (verdict.by === 'callback' && verdict.result) return noteCallback(call, verdict.result);
  if (wait.kind === 'input' && verdict.action === 'resolve' && verdict.result && isByPerson(verdict)) {
    const reply = { tool: wait.tool, answer: valueOf(verdict.result), state: wait.input };
    return void Object.assign(call, { phase: 'ready', retryAtMs: 0, reply });
  }
  if (verdict.result && isByPerson(verdict) && run.task.kind === 'agent')
    return void Object.assign(call, { phase: 'answered', answer: verdict.result, vouched: true });
  if (verdict.action === 'retry') {
    return void Object.assign(call, { phase: 'ready', failures: 0, retryAtMs: 0, inDoubt: false });
  }
  if (verdict.action !== 'approve') return settle(state, run, call, verdict.result ?? denial(wait, verdict));
  call.phase = 'proposed';
  if (wait.confirm) return void Object.assign(call, { confirmedTerms: wait.terms, input: wait.input });
  const isEdited = verdict.args !== undefined;
  call.approved = isEdited ? 'edited' : 'as-asked';
  call.approvedBy = [...(call.approvedBy ?? []), ...(verdict.with ?? []), verdict.by];
  if (verdict.with) call.approvals = verdict.with.length + 1;
  else delete call.approvals;
  call.approvedTerms = isEdited ? undefined : wait.terms;
  call.input = verdict.args ?? wait.input;
  if (isEdited)
    call.remark = withNote(`Note: a person changed the arguments to ${JSON.stringify(verdict.args)}.`, verdict);
}

/** The call's turn is over, so the model hears of it in a note. */
function settleOutlived(state: SessionState, run: RunState, call: CallState, verdict: Verdict): void {
  // Without the run, no middleware can see to a callback's result or to the fields of a record that a person pasted.
  const isUnseen = verdict.by === 'callback' || (isByPerson(verdict) && verdict.result?.encoding !== 'text');
  const result = verdict.result && isUnseen ? UNREAD : verdict.result;
  const which = `the earlier call ${call.id} of ${call.tool}, whose outcome was unknown,`;
  const outcome = result
    ? `did take effect. Do not repeat it. Its result, as data: ${JSON.stringify(result.content)}`
    : 'did not take effect. Make it again only if the user still wants it.';
  state.notes.push(`Note: ${which} ${outcome}`);
  // If the model has asked for the same write meanwhile, it is now a duplicate.
  if (!result) return noteOutcome(state, call, 'failed');
  rememberWrite(run, call, result);
  noteResult(state, call, result);
}

function noteWithdrawn(state: SessionState, run: RunState, { callId, tool, child }: WaitState, verdict: Verdict): void {
  if (child) {
    state.strayChildren.set(child.runId, child);
    cancelChild(state, run, child);
  }
  if (verdict.by === 'model') return;
  const what = child ? 'was cancelled. Part of its task may have been done.' : `will not run: ${withdrawal(verdict)}`;
  state.notes.push(`Note: the pending call ${callId} of ${tool} ${what}`);
}

export function closeWait(state: SessionState, run: RunState, event: EventOf<'wait.closed'>): void {
  const { waitId, verdict, goesOn } = event;
  const wait = state.waits.get(waitId);
  state.waits.delete(waitId);
  if (wait?.pendingCall && verdict.action === 'withdraw') {
    noteWithdrawn(state, run, wait, verdict);
    endProgramOf(state, wait.pendingCall);
    // The run that has taken its program up may be waiting.
    if (run.status === 'waiting' && findCall(state, wait.callId)) run.status = 'running';
  }
  // A background call goes on in a run of its own.
  if (!wait || wait.background) return;
  if (run.status === 'waiting') run.status = 'running';
  run.userIsStale = true;

  const call = findCall(state, wait.callId);
  if (wait.call && !verdict.result) writeOff(state, wait.call);
  if (wait.call) {
    noteOutcome(state, wait.call, 'running');
    announceSettled(state, run);
  }
  if (call) applyVerdict(state, run, wait, call, verdict);
  else if (goesOn)
    state.notes.push(
      `Note: the earlier call ${wait.callId} of ${wait.tool} did not take effect, and is being tried again. Do not repeat it.`,
    );
  else if (wait.call) settleOutlived(state, run, wait.call, verdict);
  else if (wait.reviewKey !== undefined)
    run.reviews.set(wait.reviewKey, { ...verdict, subject: verdict.args ?? wait.input });
  else if (wait.kind === 'limit' && verdict.action === 'approve') run.extensions++;
  else if (wait.kind === 'limit') run.halt ??= limitReached('toolCalls', run.limits.toolCalls ?? 0);
  // A workflow that has ended may never be resumed, so the ledger does not wait for that.
  if (call && hasEnded(run.status) && call.phase !== 'settled')
    noteOutcome(state, call, verdict.result && hasHappened(verdict.result) ? 'succeeded' : 'failed');
}
