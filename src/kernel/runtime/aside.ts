// A waiting run that cannot end, such as a workflow's, is set aside while an approved call runs. Nothing of it changes
// meanwhile: what is sent to it is kept, and read when it has the session again.
import { isOutcomeUnknown } from './call/unknown-outcome.ts';
import { rejoinChildren } from './compensation.ts';
import type { AcceptedTask } from './events.ts';
import { isHeldBack } from './restored.ts';
import type { Session } from './session.ts';
import { type Aside, isUrgent, type RunState, type SessionState } from './state.ts';

/** The task for which the waiting run is to be set aside. None passes an unknown outcome or a restore's review. */
export function nextToPass(state: SessionState, run: RunState): AcceptedTask | undefined {
  const task = state.queue.find(isUrgent);
  if (!task || state.aside || isHeldBack(run)) return undefined;
  const isInDoubt =
    state.waits.values().some(({ call, heldIn }) => call ?? heldIn) ||
    run.calls.some((call) => call.phase !== 'held' && isOutcomeUnknown(call));
  return isInDoubt ? undefined : task;
}

export function takeUpAside(session: Session, { run, messages }: Aside): void {
  session.append({ type: 'run.takenUp', runId: run.task.runId });
  // A child's report may have been lost with the store.
  if (isHeldBack(run)) rejoinChildren(session, run.lastEventAtMs);
  for (const message of messages) session.deliver(message);
}
