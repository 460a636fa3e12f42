// Stages, hand-overs and children.
import { addUsage } from '../../../models/model.ts';
import type { Child, EventOf } from '../events.ts';
import { findCall, mustMakeWay, type RunState, type SessionState } from '../state.ts';
import { argsForChild, shownOf } from '../talk/shown-waits.ts';

type TeamEvent = EventOf<'stage.entered' | 'agent.handedOver' | 'child.started' | 'child.ended' | 'child.cleared'>;

function enterStage(state: SessionState, run: RunState, event: EventOf<'stage.entered'>): void {
  const { stage, reason, callId, focus, reachable, goesOn, atMs } = event;
  const moves = (callId ?? goesOn) ? (state.stages?.moves ?? []) : [];
  if (!goesOn) moves.push({ ...(callId && { from: run.stage }), to: stage, reason, at: new Date(atMs).toISOString() });
  state.stages = { agent: run.task.name, moves, reachable };
  run.stage = stage;
  run.stageFocus = focus;
}

export function foldTeam(state: SessionState, run: RunState, event: TeamEvent): void {
  if ((event.type === 'stage.entered' || event.type === 'agent.handedOver') && event.callId) {
    run.planIsStale = true;
    run.lastMove = { callId: event.callId, step: run.steps };
  }
  switch (event.type) {
    case 'stage.entered':
      return enterStage(state, run, event);
    case 'agent.handedOver':
      state.handOver = {
        from: state.handOver?.to === run.task.name ? state.handOver.from : run.task.name,
        to: event.to,
      };
      run.task = { ...run.task, name: event.to };
      run.planIsStale = true;
      if (run.prepared) run.hasNewAgent = true;
      run.stage = run.stageFocus = undefined;
      return;
    case 'child.started': {
      const call = findCall(state, event.callId);
      if (call) call.childrenStarted = (call.childrenStarted ?? 0) + 1;
      run.children.set(event.callId, event.child);
      state.childSessions.push(event.child.session);
      return;
    }
    case 'child.ended':
      if (event.wrote) Object.assign(findCall(state, event.callId) ?? {}, { wrote: true });
      if (run.children.delete(event.callId)) run.usage = addUsage(run.usage, event.usage);
      return;
    case 'child.cleared':
      state.strayChildren.delete(event.childRunId);
  }
}

/** The call is over while its child is not, so the cancellation goes down. */
export function strandChild(state: SessionState, run: RunState, callId: string): void {
  const child = run.children.get(callId);
  if (!child) return;
  run.children.delete(callId);
  state.strayChildren.set(child.runId, child);
  cancelChild(state, run, child);
}

export function cancelChild(state: SessionState, run: RunState, child: Child): void {
  const { runId, session, sessionId, agent: name } = child;
  const { user, traceId } = run.task;
  const task = {
    runId,
    session,
    kind: 'agent',
    name,
    input: '',
    user,
    limits: {},
    traceId,
    createdAtMs: run.lastEventAtMs,
  } as const;
  state.outbox.set(`cancel/${runId}`, { sessionId, message: { type: 'task', task, cancelled: true } });
}

/** Tells the parent what the run waits for now. It stays parked, and its user is told. */
export function reportWaits(state: SessionState, { task: { parent } }: RunState): void {
  if (!parent) return;
  const { sessionId, runId, callId } = parent;
  const waits = [...state.waits.values()].flatMap(shownOf);
  state.outbox.set(`waits/${runId}`, { sessionId, message: { type: 'child-waits', runId, callId, waits } });
}

export function noteChildWaits(state: SessionState, run: RunState, { waitId, waits }: EventOf<'child.waited'>): void {
  const wait = state.waits.get(waitId);
  if (!wait) return;
  wait.args = argsForChild(waits);
  reportWaits(state, run);
  // A message may have queued while the child needed nobody.
  if (run.status === 'waiting' && !run.task.parent && mustMakeWay(state, run)) run.status = 'running';
}

/** Wakes the parent, which then looks at the child again. */
export function reportToParent(state: SessionState, { parent }: RunState['task']): void {
  if (!parent) return;
  const { sessionId, runId, callId } = parent;
  state.outbox.set(`report/${runId}`, { sessionId, message: { type: 'child-changed', runId, callId } });
}
