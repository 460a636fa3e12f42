// The events with which a person takes a session over, writes in it and hands it back.
import type { AcceptedTask, Ending, NewEvent } from '../events.ts';
import { runIdFor } from '../follow-ups.ts';
import type { SessionState } from '../state.ts';
import type { Staff, StaffMessage } from './events.ts';

export const HELD: Ending = { status: 'completed', held: true };

/** What the user wrote, as against an event's data, a timer's task or a workflow. */
export const isMessage = (task: AcceptedTask): boolean =>
  task.kind === 'agent' &&
  !(task.parent ?? task.followUp ?? task.afterHold ?? task.reviews ?? task.unattended ?? task.startAtMs);

export const heldMessageEvents = ({ runId }: AcceptedTask): NewEvent[] => [
  { type: 'message.held', runId },
  { type: 'run.ended', runId, ending: HELD },
];

/** Messages that are still queued were not answered, and so are for the person too. */
export const holdEvents = ({ queue }: SessionState, who: { id?: string; by?: Staff } = {}): NewEvent[] => [
  { type: 'session.held', ...who },
  ...queue.filter(isMessage).flatMap(heldMessageEvents),
];

/** The run in which the agent answers what was left unanswered. */
export const runAfterHold = (cause: string): string => runIdFor(cause);

export function releaseEvents(state: SessionState, nowMs: number, who: { id?: string; by?: Staff } = {}): NewEvent[] {
  const released: NewEvent = { type: 'session.released', ...who };
  const last = state.talk.hold?.unanswered ?? state.talk.hold?.untold;
  if (!last || state.queue.some((task) => task.afterHold)) return [released];
  const { session, kind, name, user, limits, traceId, memoryScope, stableKeys, unattended } = last;
  const task: AcceptedTask = {
    runId: runAfterHold(who.id ?? `${last.runId}/${state.waitsOpened}`),
    session,
    kind,
    name,
    user,
    limits,
    traceId,
    memoryScope,
    stableKeys,
    unattended,
    input:
      'The conversation is back with you. Answer what is still unanswered, and do not repeat what staff have said.',
    createdAtMs: nowMs,
    afterHold: true,
  };
  return [released, { type: 'task.accepted', task }];
}

const transfersOf = ({ waits }: SessionState) => [...waits.values()].filter(({ kind }) => kind === 'transfer');

/** The agent asked for a person, and that wait has closed without one. */
export const isTransferOver = (state: SessionState): boolean =>
  state.talk.hold !== undefined && !state.talk.hold.by && transfersOf(state).length === 0;

/** Changes whenever staff act, the agent asks for a person, or the user writes during a hold. */
export const holdVersion = ({ talk: { applied, hold }, waitsOpened }: SessionState): string =>
  [applied.at(-1), hold?.unanswered?.runId, !hold?.by && waitsOpened].join('/');

/** Nothing, if the message is not allowed as the session now stands. */
export function staffEvents(state: SessionState, message: StaffMessage, nowMs: number): NewEvent[] {
  const { id, by } = message;
  const { hold } = state.talk;
  const closing = (action: 'approve' | 'deny'): NewEvent[] =>
    transfersOf(state).map(({ id: waitId, runId }) => ({
      type: 'wait.closed',
      runId,
      waitId,
      verdict: { action, by },
    }));
  switch (message.action) {
    case 'hold':
      return (hold?.by ?? by).id === by.id ? [...holdEvents(state, { id, by }), ...closing('approve')] : [];
    case 'say':
      return hold?.by?.id === by.id ? [{ type: 'staff.said', id, by, text: message.text }] : [];
    case 'release':
      if (message.version !== undefined && message.version !== holdVersion(state)) return [];
      return hold ? [...closing('deny'), ...releaseEvents(state, nowMs, { id, by })] : [];
  }
}
