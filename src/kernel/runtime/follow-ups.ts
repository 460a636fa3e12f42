// A wait that has outlived its turn: how it closes, and the run in which its call then goes on.
import { hash } from 'node:crypto';
import type { AcceptedTask, CallState, NewEvent, Verdict } from './events.ts';
import { hasYes, isApproval, isByPerson, reviewsText, type SessionState, type WaitState } from './state.ts';

export const followUpRunId = (waitId: string): string => waitId.replace('wait_', 'run_');

/** In the form of any other run's id. */
export const runIdFor = (cause: string): string => `run_${hash('sha256', cause).slice(0, 24)}`;

/** The run that takes up a suspended child's answer. Whoever decides in the child knows no more than the child's id. */
export const childFollowUpId = (childRunId: string): string => runIdFor(`after/${childRunId}`);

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

/** The run of its own that an input gets when its review cannot hold the run that it came to. */
export const reviewedTask = (task: AcceptedTask, runId: string, nowMs: number): AcceptedTask => ({
  ...structuredClone(task),
  runId,
  createdAtMs: nowMs,
  joins: undefined,
  earlierRuns: [...(task.earlierRuns ?? []), task.runId],
  reviews: structuredClone(task.reviews ?? []),
});

/** The call as it was before its run ended. It keeps its idempotency key, in case the first try did arrive. */
const forAnotherTry = ({ result: _told, ...call }: CallState, { runId }: WaitState): CallState => ({
  ...call,
  idempotencyKey: call.idempotencyKey ?? `${runId}-${call.id}`,
  writtenOff: call.threw ? call.writtenOff : call.attempts,
  entry: call.entry && { ...call.entry, outcome: 'running' },
});

/** The events that close a wait. A withdrawal needs no turn of its own: the model reads of it in a note. */
export function closingEvents(wait: WaitState, verdict: Verdict, nowMs: number): NewEvent[] {
  const {
    pendingCall: call,
    task,
    child,
    call: doubted,
    mayGoOn,
    createdAtMs: _at,
    announced: _told,
    heard: _h,
    told: _ids,
    ...opened
  } = wait;
  const closed = { type: 'wait.closed', runId: wait.runId, waitId: wait.id, verdict } as const;
  if (verdict.action === 'withdraw') return [closed];
  if (wait.background && wait.reviewKey !== undefined) {
    const reviewed = reviewedTask(task, followUpRunId(wait.id), nowMs);
    reviewed.reviews?.push([wait.reviewKey, { ...verdict, subject: verdict.args ?? wait.input }]);
    return [closed, { type: 'task.accepted', task: reviewed }];
  }
  if (doubted && mayGoOn && verdict.action === 'retry' && (isByPerson(verdict) || hasYes(doubted))) {
    const followUp = { call: forAnotherTry(doubted, wait), wait: opened, verdict };
    return [
      { ...closed, goesOn: true },
      { type: 'task.accepted', task: followUpTask(task, followUp, nowMs) },
    ];
  }
  if (!call) return [closed];
  return [closed, { type: 'task.accepted', task: followUpTask(task, { call, wait: opened, verdict, child }, nowMs) }];
}

/** A call whose callback is awaited has begun, and cannot be taken back. */
export const withdrawableWaits = ({ waits }: SessionState): WaitState[] =>
  [...waits.values()].filter(
    (wait) => wait.background && wait.pendingCall && wait.kind !== 'callback' && wait.kind !== 'transfer',
  );

/** What a cancel or an interruption takes back: those calls, and the inputs that wait for a review. */
export const revocableWaits = (state: SessionState): WaitState[] => [
  ...withdrawableWaits(state),
  ...state.waits.values().filter((wait) => wait.background && reviewsText(wait)),
];

/** Whether the task is that run, or takes up its input, or a call of it which had yet to begin. */
export const stemsFrom = ({ runId: own, earlierRuns, followUp, reviews }: AcceptedTask, runId: string): boolean =>
  own === runId ||
  (reviews !== undefined && earlierRuns?.includes(runId) === true) ||
  (followUp !== undefined && isApproval(followUp.wait) && (earlierRuns ?? [followUp.wait.runId]).includes(runId));
