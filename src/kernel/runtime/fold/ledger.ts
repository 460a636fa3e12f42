// The session's side of the effect ledger: what became of each write, however its call ended.
import { digestText } from '../../../base/json.ts';
import type { EffectOutcome } from '../../journal/effects.ts';
import type { AcceptedTask, CallResult, CallState, EventOf } from '../events.ts';
import { hasEnded } from '../run-status.ts';
import { attemptKey, type EffectChange, type RunState, type SessionState } from '../state.ts';

export const hasHappened = ({ outcome }: CallResult): boolean => outcome === 'ok' || outcome === 'unrecordable';

export const effectIdOf = ({ task }: RunState, call: CallState): string =>
  call.entry?.id ?? `effect_${digestText(`${task.runId}/${call.id}`)}`;

/** The session at the top of the delegation, unless it is this one, and the turn that the run belongs to. */
export function familyOf({ task: { parent, runId }, joins = 0 }: RunState): { root?: string; turn: string } {
  if (!parent) return { turn: `${runId}/${joins}` };
  return { root: parent.root ?? parent.sessionId, turn: parent.turn ?? `${parent.runId}/0` };
}

/** What was written so far now belongs to an earlier turn. Call it when a message joins the run. */
export function startTurn(state: SessionState, run: RunState): void {
  run.joins = (run.joins ?? 0) + 1;
  state.ledger.results.clear();
}

function rememberWrite({ ledger }: SessionState, call: CallState, result: CallResult): void {
  if (call.effect !== 'write') return;
  // A fallback's success is a success of the call that was asked for.
  for (const fingerprint of [call.firstFingerprint, call.fingerprint]) {
    if (!fingerprint) continue;
    ledger.doneAtMs.set(fingerprint, ledger.nowMs);
    ledger.results.set(fingerprint, result);
  }
}

/** A success is final, and so is a failure until the call starts again or is proved wrong. */
export function noteOutcome(
  state: SessionState,
  call: CallState,
  outcome: EffectOutcome,
  more: Pick<EffectChange, 'result' | 'waitId' | 'take'> = {},
): void {
  const { entry } = call;
  const was = entry?.outcome;
  if (more.result) rememberWrite(state, call, more.result);
  if (!entry || (was === 'succeeded' && outcome !== 'succeeded')) return;
  if (outcome === 'failed' && (was === 'failed' || was === 'skipped')) return;
  entry.outcome = outcome;
  state.ledger.changes.push({ call, entry, outcome, isNew: outcome !== was, ...more });
}

export function noteResult(state: SessionState, call: CallState, result: CallResult): void {
  if (hasHappened(result)) noteOutcome(state, call, 'succeeded', { result });
  else if (result.outcome !== 'pending') noteOutcome(state, call, 'failed');
}

export function noteEffectStart(
  state: SessionState,
  run: RunState,
  call: CallState,
  { tool, effect, fingerprint, keys, argsDigest, idempotencyKey, atMs }: EventOf<'tool.started'>,
): void {
  if (idempotencyKey !== undefined) {
    if (!call.sent && run.task.kind === 'agent') {
      const times = (run.timesSent ??= new Map());
      times.set(fingerprint, (times.get(fingerprint) ?? 0) + 1);
    }
    // The call keeps the name that its tool had when it was made.
    call.sent = { tool: call.tool, key: idempotencyKey };
  }
  call.firstFingerprint ??= fingerprint;
  call.askedTool ??= tool;
  if (effect === 'read') return;
  const { runId, user } = run.task;
  call.entry ??= { id: effectIdOf(run, call), runId, user: { id: user.id, tenant: user.tenant }, atMs, keys: [] };
  call.entry.argsDigest ??= argsDigest;
  if (keys) call.entry.keys = keys.map(({ take: _take, ...key }) => key);
  noteOutcome(state, call, 'running', { take: keys });
}

/** A try that was written off has returned after all. */
export function noteLateSuccess(state: SessionState, { callId, attempt, result }: EventOf<'tool.duplicated'>): void {
  const call = state.writtenOff.get(attemptKey(callId, attempt));
  if (call) noteResult(state, call, result);
  // So the try that was to follow it must not start.
  for (const task of [...state.queue, ...(state.run?.prepared === false ? [state.run.task] : [])])
    if (task.followUp?.call.id === callId && task.followUp.wait.kind === 'unknown-outcome')
      task.followUp = { ...task.followUp, verdict: { action: 'resolve', by: 'late-result', result } };
}

/** A background call's wait has closed, and the run that was to take it up has ended before it did. */
export function noteDropped(state: SessionState, { followUp }: AcceptedTask): void {
  const isRetry = followUp?.wait.kind === 'unknown-outcome' && followUp.verdict.action === 'retry';
  if (isRetry) noteOutcome(state, structuredClone(followUp.call), 'failed');
  if (isRetry || followUp?.verdict.action === 'approve')
    state.notes.push(`Note: the pending call ${followUp.call.id} of ${followUp.call.name} did not run, and will not.`);
  if (followUp?.wait.kind !== 'callback') return;
  const { call, verdict } = followUp;
  if (!verdict.result) noteOutcome(state, call, 'unknown');
  else noteOutcome(state, call, hasHappened(verdict.result) ? 'succeeded' : 'failed');
}

/** Writes that wait elsewhere in the family look again. The news goes to the top, and from there to every child. */
export function announceSettled(state: SessionState, run: RunState): void {
  const { root } = familyOf(run);
  if (root) state.outbox.set('settled', { sessionId: root, message: { type: 'outcome-settled' } });
  else passOnSettled(state, run);
}

/** Those that no run has joined again: behind a wait, or with a task that has yet to take them up. */
export function suspendedChildren({ waits, queue, run }: SessionState) {
  const tasks = run && !hasEnded(run.status) ? [...queue, run.task] : queue;
  return [...waits.values(), ...tasks.map(({ followUp }) => followUp)].flatMap((each) => each?.child ?? []);
}

export function passOnSettled(state: SessionState, run: RunState): void {
  state.ledger.settlements++;
  for (const { sessionId } of [...run.children.values(), ...suspendedChildren(state)])
    state.outbox.set(`settled/${sessionId}`, { sessionId, message: { type: 'outcome-settled' } });
}
