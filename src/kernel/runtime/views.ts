// A view shares nothing with the state, which its reader could otherwise change.
import type { User } from '../../base/identity.ts';
import { copyData } from '../../base/json.ts';
import type { AcceptedTask, Ending, Verdict } from './events.ts';
import { newRunState } from './fold/runs.ts';
import type { Progress, Run, Wait } from './run.ts';
import { findCall, isQuestion, isApproval, type RunState, type SessionState, type WaitState } from './state.ts';

const ACTIONS: Record<WaitState['kind'], Wait['actions']> = {
  authorization: ['retry', 'deny'],
  input: ['resolve', 'deny'],
  callback: ['resolve'],
  timer: [],
  transfer: [],
  child: [],
  approval: ['approve', 'deny'],
  review: ['approve', 'deny'],
  limit: ['approve', 'deny'],
  'unknown-outcome': ['resolve', 'retry', 'deny'],
  escalation: ['retry', 'resolve', 'deny'],
};

const QUESTION_ACTIONS: Wait['actions'] = ['approve', 'deny', 'resolve'];

export const isoTime = (atMs: number): string => new Date(atMs).toISOString();

export const identityOf = ({ id, tenant }: User): Run['user'] => (tenant === undefined ? { id } : { id, tenant });

export const isSameDecider = (a: Verdict['by'], b: Verdict['by']): boolean =>
  typeof a === 'object' && typeof b === 'object' ? a.id === b.id && a.tenant === b.tenant : a === b;

/** It rises with each edit, and with each message that the user writes to the session at the `top`. */
export const versionOf = (wait: WaitState, top = wait): number => 1 + (wait.edits?.count ?? 0) + (top.timesHeard ?? 0);

function policyView(wait: WaitState): Partial<Wait> {
  const { reason, count, approvals = [], reminders, escalation, escalated } = wait;
  return {
    ...((reason || isApproval(wait)) && { version: versionOf(wait) }),
    ...(reason && { reason: copyData(reason) }),
    ...(count !== undefined && {
      count,
      approvals: approvals.map(({ by, atMs, note }) => ({
        by: copyData(by),
        at: isoTime(atMs),
        ...(note && { note }),
      })),
    }),
    ...(reminders && { reminders }),
    ...(escalated && { escalatedTo: escalation?.by }),
  };
}

export function waitView(state: SessionState, wait: WaitState): Wait {
  const {
    id,
    runId,
    task,
    kind,
    message,
    tool,
    args,
    by,
    expiresAtMs,
    idempotencyKey,
    background,
    credential,
    childRunId,
  } = wait;
  // A call that was called off, or whose workflow or parent has gone on without it, cannot be run again.
  const outlived = wait.call !== undefined && !wait.mayGoOn && !findCall(state, wait.callId);
  return {
    // The wait that holds a write stands in its place.
    id: wait.heldBy ?? id,
    runId,
    session: task.session,
    user: identityOf(task.user),
    kind,
    message,
    actions: (isQuestion(wait) ? QUESTION_ACTIONS : ACTIONS[kind]).filter((action) => !outlived || action !== 'retry'),
    ...(tool !== undefined && { tool }),
    ...(args !== undefined && { args: copyData(args) }),
    ...(by !== undefined && { by: copyData(by) }),
    ...(idempotencyKey !== undefined && { idempotencyKey }),
    ...(expiresAtMs !== undefined && { expiresAt: isoTime(expiresAtMs) }),
    ...(wait.signal !== undefined && { signal: wait.signal }),
    ...(wait.callId !== undefined && { callId: wait.callId }),
    ...(background && { background }),
    ...(wait.confirm && { confirm: wait.confirm }),
    ...(wait.details !== undefined && { details: copyData(wait.details) }),
    ...(credential !== undefined && { credential: copyData(credential) }),
    ...copyData(wait.question),
    ...policyView(wait),
    ...(childRunId !== undefined && { childRunId }),
    createdAt: isoTime(wait.createdAtMs),
  } as Wait;
}

function describeRun(run: RunState, waits: Wait[]): Run {
  const { task, ending } = run;
  return {
    id: task.runId,
    session: task.session,
    [task.kind]: task.name,
    user: identityOf(task.user),
    input: copyData(task.input),
    text: run.text,
    ...(ending?.output !== undefined && { output: copyData(ending.output) }),
    status: run.status,
    steps: run.steps,
    waits,
    artifacts: [],
    sources: [],
    ...(ending?.held && { held: true }),
    ...(ending?.joinedRunId && { joinedRunId: ending.joinedRunId }),
    ...(ending?.error && { error: copyData(ending.error) }),
    usage: { ...run.usage },
    traceId: task.traceId,
    ...(task.revision !== undefined && { revision: task.revision }),
    ...(task.version !== undefined && { version: task.version }),
    ...(task.startAtMs !== undefined && { startsAt: isoTime(task.startAtMs) }),
    ...(task.parent && { parentRunId: task.parent.runId }),
    createdAt: isoTime(task.createdAtMs),
    ...(run.endedAtMs !== undefined && { endedAt: isoTime(run.endedAtMs) }),
  };
}

function progressOf(state: SessionState, run: RunState): Progress {
  const { moves = [], reachable = [] } = state.stages ?? {};
  const visited = new Set(moves.map((move) => move.to));
  const leftMs = (run.limits.time ?? Infinity) - run.activeMs;
  return {
    done: [...visited].filter((stage) => stage !== run.stage),
    pending: reachable.filter((stage) => !visited.has(stage)),
    variables: {},
    errors: run.errors,
    ...(Number.isFinite(leftMs) && { deadline: isoTime(run.lastEventAtMs + leftMs) }),
    moves: copyData(moves),
  };
}

/** A waiting run also shows an earlier run's unknown outcome, since that holds its writes. */
export function runView(state: SessionState, run: RunState): Run {
  const isShown = (wait: WaitState): boolean =>
    wait.runId === run.task.runId || (run.status === 'waiting' && !wait.background);
  const view = describeRun(
    run,
    [...state.waits.values()].filter(isShown).map((wait) => waitView(state, wait)),
  );
  return run.stage === undefined ? view : { ...view, stage: run.stage, progress: progressOf(state, run) };
}

/** The run behind a wait that only stands for a child's own. */
export const childOf = (wait: Wait): string | undefined => (wait as { childRunId?: string }).childRunId;

/** A run that has not started: it is queued, or was cancelled in the queue. */
export function unstartedView(task: AcceptedTask, end?: { ending: Ending; atMs: number }): Run {
  const run = newRunState(task, task.createdAtMs);
  if (!end) return describeRun(run, []);
  const { ending, atMs: endedAtMs } = end;
  return describeRun({ ...run, status: ending.status, text: ending.text ?? '', ending, endedAtMs }, []);
}
