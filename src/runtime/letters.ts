import type { AcceptedTask, CallResult, Ending, NewEvent, Verdict } from './events.ts';
import { changeLimits, type LimitChanges } from './limits.ts';
import { attemptKey, type CallState, findCall, openRun, type SessionState } from './state.ts';

/** What any process may send to a session's inbox. */
export type SessionLetter =
  | { type: 'task'; task: AcceptedTask; interrupts?: boolean }
  | { type: 'decision'; waitId: string; verdict: Verdict }
  | { type: 'cancel'; runId: string }
  | { type: 'resume'; runId: string; limits?: LimitChanges }
  /** A write returned after its owner had stopped waiting for it, or had lost the session. */
  | { type: 'late-result'; runId: string; callId: string; tool: string; attempt: number; result: CallResult };

export const letterPlace = (session: string): string => `letter/${session}`;

const CANCELLED: Ending = { status: 'cancelled', error: { code: 'cancelled', message: 'The run was cancelled.' } };

export const REPLACED: Ending = {
  status: 'cancelled',
  error: { code: 'replaced', message: 'A newer task in the same session replaced this run.' },
};

function lateResultEvents(state: SessionState, letter: Extract<SessionLetter, { type: 'late-result' }>): NewEvent[] {
  const { runId, callId, tool, attempt, result } = letter;
  // All tries of an idempotent call share one key, so the result of any of them is the call's.
  const isAnswered = (call: CallState | undefined): call is CallState =>
    call?.id === callId && call.tool === tool && (call.attempts === attempt || call.effect === 'idempotent');
  const wait = state.waits.values().find(({ call }) => isAnswered(call));
  if (wait)
    return [{ type: 'wait.closed', runId, waitId: wait.id, verdict: { action: 'resolve', by: 'late-result', result } }];
  const call = findCall(state, callId);
  if (isAnswered(call) && call.phase !== 'held') return [{ type: 'tool.finished', callId, result }];
  return state.writtenOff.has(attemptKey(callId, attempt))
    ? [{ type: 'tool.duplicated', runId, callId, tool, attempt, result }]
    : [];
}

/** What a letter means for the session as it now stands. One that comes too late means nothing. */
export function eventsOf(state: SessionState, letter: SessionLetter): NewEvent[] {
  const open = openRun(state);
  switch (letter.type) {
    case 'task': {
      const accepted: NewEvent = { type: 'task.accepted', task: letter.task };
      return letter.interrupts && open ? [accepted, { type: 'run.halted', ending: REPLACED }] : [accepted];
    }
    case 'decision': {
      const wait = state.waits.get(letter.waitId);
      return wait ? [{ type: 'wait.closed', runId: wait.runId, waitId: wait.id, verdict: letter.verdict }] : [];
    }
    case 'cancel':
      if (open?.task.runId === letter.runId) return open.halt ? [] : [{ type: 'run.halted', ending: CANCELLED }];
      return state.queue.some((task) => task.runId === letter.runId)
        ? [{ type: 'run.ended', runId: letter.runId, ending: CANCELLED }]
        : [];
    case 'resume': {
      const { run } = state;
      if (run?.task.runId !== letter.runId || run.status === 'completed' || run.status === 'cancelled') return [];
      return open && !letter.limits ? [] : [{ type: 'run.resumed', limits: changeLimits(run.limits, letter.limits) }];
    }
    case 'late-result':
      return lateResultEvents(state, letter);
  }
}
