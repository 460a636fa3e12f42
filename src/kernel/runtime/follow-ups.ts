// A wait that has outlived its turn: how it closes, and the run in which its call then goes on.
import { digestText } from '../../base/json.ts';
import type { AcceptedTask, NewEvent, Verdict } from './events.ts';
import { isApproval, type SessionState, type WaitState } from './state.ts';

export const followUpRunId = (waitId: string): string => waitId.replace('wait_', 'run_');

/** The run that takes up a suspended child's answer. Whoever decides in the child knows no more than the child's id. */
export const childFollowUpId = (childRunId: string): string => `run_${digestText(`after/${childRunId}`)}`;

export function followUpTask(
  task: AcceptedTask,
  followUp: NonNullable<AcceptedTask['followUp']>,
  nowMs: number,
): AcceptedTask {
  const { session, kind, name, user, limits, traceId, restoredFrom, guardedBy, memoryScope } = task;
  const { call, wait, child } = followUp;
  return {
    runId: child && child.runId !== task.followUp?.child?.runId ? childFollowUpId(child.runId) : followUpRunId(wait.id),
    session,
    kind,
    name,
    user,
    limits,
    traceId,
    restoredFrom,
    ...(guardedBy && { guardedBy }),
    ...(memoryScope && { memoryScope }),
    input: `The pending call ${call.id} of ${call.name} goes on.`,
    createdAtMs: nowMs,
    stableKeys: task.stableKeys,
    unattended: task.unattended,
    selfApproval: task.selfApproval,
    earlierRuns: [...(task.earlierRuns ?? []), task.runId],
    followUp: structuredClone(followUp),
  };
}

/** The events that close a wait. A withdrawal needs no turn of its own: the model reads of it in a note. */
export function closingEvents(wait: WaitState, verdict: Verdict, nowMs: number): NewEvent[] {
  const {
    pendingCall: call,
    task,
    child,
    call: _call,
    createdAtMs: _at,
    announced: _told,
    heard: _h,
    ...opened
  } = wait;
  const closed: NewEvent = { type: 'wait.closed', runId: wait.runId, waitId: wait.id, verdict };
  if (!call || verdict.action === 'withdraw') return [closed];
  return [closed, { type: 'task.accepted', task: followUpTask(task, { call, wait: opened, verdict, child }, nowMs) }];
}

/** A call whose callback is awaited has begun, and cannot be taken back. */
export const withdrawableWaits = ({ waits }: SessionState): WaitState[] =>
  [...waits.values()].filter(
    (wait) => wait.background && wait.pendingCall && wait.kind !== 'callback' && wait.kind !== 'transfer',
  );

/** Whether the task is that run, or takes up a call of that run which had yet to begin. */
export const stemsFrom = ({ runId: own, earlierRuns, followUp }: AcceptedTask, runId: string): boolean =>
  own === runId ||
  (followUp !== undefined && isApproval(followUp.wait) && (earlierRuns ?? [followUp.wait.runId]).includes(runId));
