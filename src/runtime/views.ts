import type { User } from '../security/identity.ts';
import type { AcceptedTask, Ending } from './events.ts';
import { newRunState } from './fold/runs.ts';
import type { Run, Wait, WaitKind } from './run.ts';
import { findCall, type RunState, type SessionState, type WaitState } from './state.ts';

const ACTIONS: Record<WaitKind, Wait['actions']> = {
  approval: ['approve', 'deny'],
  review: ['approve', 'deny'],
  limit: ['approve', 'deny'],
  'unknown-outcome': ['resolve', 'retry', 'deny'],
  escalation: ['retry', 'resolve', 'deny'],
};

export const isoTime = (atMs: number): string => new Date(atMs).toISOString();

export const identityOf = ({ id, tenant }: User): Run['user'] => (tenant === undefined ? { id } : { id, tenant });

export function waitView(state: SessionState, wait: WaitState): Wait {
  const { id, runId, session, kind, message, tool, args, by, expiresAtMs, idempotencyKey } = wait;
  // A call cannot be run again once its turn is over.
  const outlived = wait.call !== undefined && !findCall(state, wait.callId);
  return {
    id,
    runId,
    session,
    user: identityOf(wait.user),
    kind,
    message,
    actions: ACTIONS[kind].filter((action) => !outlived || action !== 'retry'),
    ...(tool !== undefined && { tool }),
    ...(args !== undefined && { args: structuredClone(args) }),
    ...(by !== undefined && { by }),
    ...(idempotencyKey !== undefined && { idempotencyKey }),
    ...(expiresAtMs !== undefined && { expiresAt: isoTime(expiresAtMs) }),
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
    input: task.input,
    text: run.text,
    ...(ending?.output !== undefined && { output: ending.output }),
    status: run.status,
    steps: run.steps,
    waits,
    artifacts: [],
    ...(ending?.error && { error: { ...ending.error } }),
    usage: { ...run.usage },
    traceId: task.traceId,
    createdAt: isoTime(task.createdAtMs),
    ...(run.endedAtMs !== undefined && { endedAt: isoTime(run.endedAtMs) }),
  };
}

/** A waiting run also shows an earlier run's unknown outcome, since that holds its writes. */
export function runView(state: SessionState, run: RunState): Run {
  const waits = [...state.waits.values()].filter((wait) => run.status === 'waiting' || wait.runId === run.task.runId);
  return describeRun(
    run,
    waits.map((wait) => waitView(state, wait)),
  );
}

/** A run that has not started: it is queued, or was cancelled in the queue. */
export function unstartedView(task: AcceptedTask, end?: { ending: Ending; atMs: number }): Run {
  const run = newRunState(task, task.createdAtMs);
  return describeRun(end ? { ...run, status: end.ending.status, ending: end.ending, endedAtMs: end.atMs } : run, []);
}
