// A waiting run ends so that the session can go on. What it waited for stays open, and belongs to the session.
import { digestText } from '../../base/json.ts';
import type { CallState, Ending, OpenedWait } from './events.ts';
import { pendingResult } from './fold/waits.ts';
import { followUpTask } from './follow-ups.ts';
import { REPLACED } from './inbox.ts';
import { reasonOf } from './reason.ts';
import type { RunScope } from './scope.ts';
import { findCall, hasMessageQueued, hasYes, mayOutliveTurn, type WaitState } from './state.ts';

/** A call that has its yes, and was held up by an earlier call or an unknown outcome, goes on in a run of its own. */
function carryOver(scope: RunScope, call: CallState): boolean {
  const { run, session, services } = scope;
  const phase = session.state.waits.values().find(({ callId }) => callId === call.id)?.heldIn ?? call.phase;
  if (!hasYes(call) || call.inDoubt || (phase !== 'proposed' && phase !== 'ready')) return false;
  const { runId } = run.task;
  const wait: OpenedWait = {
    id: `wait_${digestText(`${runId}/${call.id}`)}`,
    runId,
    kind: 'approval',
    message: '',
    terms: call.approvedTerms ?? call.confirmedTerms ?? '',
    reason: reasonOf(scope),
    heldIn: phase,
  };
  const carried = { ...call, idempotencyKey: call.idempotencyKey ?? `${runId}-${call.id}` };
  const followUp = { call: carried, wait, verdict: { action: 'approve', by: 'run' } } as const;
  scope.append({ type: 'task.accepted', task: followUpTask(run.task, followUp, services.clock.nowMs()) });
  if (!call.parent) scope.append({ type: 'tool.finished', callId: call.id, result: pendingResult(wait, call) });
  return true;
}

export function makeWay(scope: RunScope): Ending {
  if (scope.run.task.parent) return REPLACED;
  const { state } = scope.session;
  // A user who writes instead of answering a prompt has passed it over.
  const isPassedOver = (wait: WaitState): boolean =>
    hasMessageQueued(state) &&
    (wait.kind === 'authorization' || wait.kind === 'input') &&
    !findCall(state, wait.callId)?.approved;
  const kept = [...state.waits.values()].filter(
    (wait) => !wait.background && mayOutliveTurn(scope.run, wait) && !isPassedOver(wait),
  );
  for (const wait of kept) scope.append({ type: 'wait.detached', runId: wait.runId, waitId: wait.id });
  const carried = scope.run.calls.slice().filter((call) => carryOver(scope, call));
  const waiting = [
    ...state.waits.values().map((wait) => wait.pendingCall),
    ...state.queue.map((task) => task.followUp?.call),
  ];
  const program = scope.run.calls.find(
    ({ id, phase }) => phase !== 'settled' && waiting.some((call) => call?.parent?.id === id),
  );
  // Its unknown outcome may be settled meanwhile, which a suspended program would never learn. So it ends here.
  const isInDoubt = state.waits.values().some(({ call }) => call?.parent && call.parent.id === program?.id);
  if (program && !isInDoubt) scope.append({ type: 'tool.suspended', callId: program.id });
  return program || kept.length + carried.length > 0 ? { status: 'completed' } : REPLACED;
}
