import { isDeepStrictEqual } from 'node:util';
import type { AcceptedTask, Ending, NewEvent, Verdict, CallState, InboxMessage } from './events.ts';
import { suspendedChildren } from './fold/ledger.ts';
import { closingEvents, stemsFrom, revocableWaits } from './follow-ups.ts';
import { changeLimits } from './limits.ts';
import { withRecall } from './recall.ts';
import { signalEvents } from './signals.ts';
import { attemptKey, findCall, openRun, type SessionState, type WaitState } from './state.ts';
import { heldMessageEvents, isMessage, staffEvents } from './talk/hold.ts';
import { shownOf } from './talk/shown-waits.ts';
import { identityOf, isSameDecider } from './views.ts';

export const inboxPlace = (session: string): string => `letter/${session}`;

const CANCELLED: Ending = { status: 'cancelled', error: { code: 'cancelled', message: 'The run was cancelled.' } };

export const REPLACED: Ending = {
  status: 'cancelled',
  error: { code: 'replaced', message: 'A newer task in the same session replaced this run.' },
};

function lateResultEvents(state: SessionState, message: Extract<InboxMessage, { type: 'late-result' }>): NewEvent[] {
  const { runId, callId, tool, attempt, result } = message;
  // All tries of an idempotent call share one key, so the result of any of them is the call's.
  const isAnswered = (call: CallState | undefined): call is CallState =>
    call?.id === callId && call.tool === tool && (call.attempts === attempt || call.effect === 'idempotent');
  const wait = state.waits.values().find((each) => each.runId === runId && isAnswered(each.call));
  if (wait)
    return [{ type: 'wait.closed', runId, waitId: wait.id, verdict: { action: 'resolve', by: 'late-result', result } }];
  // A session that was deleted numbers its calls anew.
  const { runId: latest, earlierRuns = [] } = state.run?.task ?? {};
  const call = [latest, ...earlierRuns].includes(runId) ? findCall(state, callId) : undefined;
  if (isAnswered(call) && call.phase !== 'held') return [{ type: 'tool.finished', callId, result }];
  return state.writtenOff.has(attemptKey(callId, attempt))
    ? [{ type: 'tool.duplicated', runId, callId, tool, attempt, result }]
    : [];
}

function lateFailureEvents(
  state: SessionState,
  message: Extract<InboxMessage, { type: 'late-failure' }>,
  nowMs: number,
): NewEvent[] {
  const { runId, callId, attempt, cause } = message;
  // It speaks for its own try only, and a store that went back may have forgotten a later one.
  const isAnswered = (call: CallState | undefined, task: AcceptedTask | undefined): call is CallState =>
    task?.runId === runId && !task.restoredFrom && call?.id === callId && call.attempts === attempt && !call.inDoubt;
  const wait = state.waits.values().find(({ call, task }) => isAnswered(call, task));
  if (wait) return closingEvents(wait, { action: 'retry', by: 'late-result' }, nowMs);
  const call = findCall(state, callId);
  const isOpen = isAnswered(call, state.run?.task) && (call.phase === 'started' || call.phase === 'doubted');
  return isOpen ? [{ type: 'tool.failed', callId, cause, retryAtMs: 0, recovered: true }] : [];
}

/** The writes that wait for another session of the family look at the ledger again. */
function settledEvents(state: SessionState, nowMs: number): NewEvent[] {
  // A child that was left suspended may be waiting for this news between runs.
  if (!openRun(state) && suspendedChildren(state).length === 0) return [];
  const held = [...state.waits.values()].filter(({ heldIn }) => heldIn);
  return [
    { type: 'outcome.settled' },
    ...held.flatMap((wait) => closingEvents(wait, { action: 'retry', by: 'child' }, nowMs)),
  ];
}

/** A yes counts once for each person, and only for the arguments that it was given to. */
function decisionEvents(
  wait: WaitState,
  message: Extract<InboxMessage, { type: 'decision' }>,
  nowMs: number,
): NewEvent[] {
  const { verdict, edit, edits = 0 } = message;
  if (verdict.action !== 'approve' || wait.count === undefined) return closingEvents(wait, verdict, nowMs);
  const earlier = edit ? [] : (wait.approvals ?? []).map(({ by }) => by);
  if (edits !== (wait.edits?.count ?? 0) || earlier.some((by) => isSameDecider(by, verdict.by))) return [];
  if (earlier.length + 1 < (edit?.count ?? wait.count))
    return [{ type: 'wait.approved', runId: wait.runId, waitId: wait.id, verdict, edit }];
  return closingEvents(wait, { ...verdict, args: verdict.args ?? wait.edits?.args, with: earlier }, nowMs);
}

const withdrawing = (waits: WaitState[], by: Verdict['by']): NewEvent[] =>
  waits.map(({ id, runId }) => ({ type: 'wait.closed', runId, waitId: id, verdict: { action: 'withdraw', by } }));

/** The run, and whatever is still to come of the calls that it left pending. */
function cancelEvents(state: SessionState, { runId, by }: Extract<InboxMessage, { type: 'cancel' }>): NewEvent[] {
  const open = openRun(state);
  const left = revocableWaits(state).filter(({ task }) => stemsFrom(task, runId));
  const events = withdrawing(left, by ?? 'operator');
  const delayed = state.flow.delayed.filter((task) => task.runId === runId);
  for (const task of delayed) events.push({ type: 'task.accepted', task });
  for (const task of [...delayed, ...state.queue.filter((each) => stemsFrom(each, runId))])
    events.push({ type: 'run.ended', runId: task.runId, ending: CANCELLED });
  if (open && !open.halt && stemsFrom(open.task, runId)) events.push({ type: 'run.halted', ending: CANCELLED, by });
  return events;
}

function callbackEvents(
  state: SessionState,
  message: Extract<InboxMessage, { type: 'callback' }>,
  nowMs: number,
): NewEvent[] {
  const { runId, callId, attempt, result } = message;
  const wait = state.waits.values().find((each) => each.callId === callId);
  const call = wait?.call ?? wait?.pendingCall ?? findCall(state, callId);
  const happened = result.outcome === 'ok';
  // Sent again, a result that failed its check must not settle the unknown outcome that it caused.
  if (call?.calledBack === attempt) return [];
  // "Nothing happened" speaks for its own try only. Sent again, it must not settle a later one.
  if (!happened && (call?.attempts !== attempt || call.phase === 'ready' || call.phase === 'proposed')) return [];

  if (wait?.kind === 'callback' || (happened && (wait?.kind === 'unknown-outcome' || wait?.kind === 'escalation'))) {
    return closingEvents(wait, { action: 'resolve', by: 'callback', result }, nowMs);
  }
  if (wait?.kind === 'unknown-outcome')
    return closingEvents(wait, { action: 'deny', by: 'callback', note: result.content }, nowMs);
  // Early: the tool has handed out its token and not yet said "started".
  if (call && !wait) return call.phase === 'answered' ? [] : [{ type: 'tool.answered', callId, result }];
  const wasWrittenOff = happened && state.writtenOff.has(attemptKey(callId, attempt));
  return wasWrittenOff
    ? [{ type: 'tool.duplicated', runId, callId, tool: call?.tool ?? 'a long tool', attempt, result }]
    : [];
}

function eventsNow(state: SessionState, message: InboxMessage, nowMs: number): NewEvent[] {
  const open = openRun(state);
  switch (message.type) {
    case 'task': {
      if ((message.task.startAtMs ?? 0) > nowMs) return [{ type: 'task.delayed', task: message.task }];
      const accepted: NewEvent = { type: 'task.accepted', task: message.task };
      if (message.cancelled) return [accepted, { type: 'run.ended', runId: message.task.runId, ending: CANCELLED }];
      if (state.talk.hold && isMessage(message.task)) return [accepted, ...heldMessageEvents(message.task)];
      if (!message.interrupts) return [accepted];
      const by = identityOf(message.task.user);
      const withdrawn = withdrawing(revocableWaits(state), by);
      return [...withdrawn, accepted, ...(open ? [{ type: 'run.halted', ending: REPLACED, by } as const] : [])];
    }
    case 'decision': {
      const wait = state.waits.get(message.waitId);
      return wait ? decisionEvents(wait, message, nowMs) : [];
    }
    case 'cancel':
      return cancelEvents(state, message);
    case 'resume': {
      const { run } = state;
      if (run?.task.runId !== message.runId || run.status === 'completed' || run.status === 'cancelled') return [];
      return open && !message.limits ? [] : [{ type: 'run.resumed', limits: changeLimits(run.limits, message.limits) }];
    }
    case 'callback':
      return callbackEvents(state, message, nowMs);
    case 'staff':
      return staffEvents(state, message, nowMs);
    case 'signal':
      return signalEvents(state, message.signal, nowMs);
    case 'outcome-settled':
      return settledEvents(state, nowMs);
    case 'child-changed': {
      const wait = state.waits.values().find(({ kind, callId }) => kind === 'child' && callId === message.callId);
      if (wait && !wait.heldIn) return closingEvents(wait, { action: 'retry', by: 'child' }, nowMs);
      const isOurs = open && [open.task.runId, ...(open.task.earlierRuns ?? [])].includes(message.runId);
      if (!(isOurs && findCall(state, message.callId)) && state.strayChildren.size > 0)
        return settledEvents(state, nowMs);
      return findCall(state, message.callId)?.phase === 'started'
        ? [{ type: 'tool.answered', callId: message.callId }]
        : [];
    }
    case 'child-waits': {
      const { callId, waits } = message;
      const wait = state.waits.values().find((each) => each.kind === 'child' && each.callId === callId && !each.heldIn);
      const isNews = wait && !isDeepStrictEqual(shownOf(wait), waits);
      return isNews ? [{ type: 'child.waited', runId: wait.runId, waitId: wait.id, waits }] : [];
    }
    case 'late-result':
      return lateResultEvents(state, message);
    case 'late-failure':
      return lateFailureEvents(state, message, nowMs);
  }
}

/** What a message means for the session as it now stands. One that comes too late means nothing. */
export function eventsOf(state: SessionState, message: InboxMessage, nowMs: number): NewEvent[] {
  const now = (): NewEvent[] => eventsNow(state, message, nowMs);
  return state.aside ? withRecall(state.aside, message, now) : now();
}
