// A cancelled workflow first stops like any run. If it has steps to undo, it is then driven once more, to undo them.
import type { Ending } from './events.ts';
import { closingEvents } from './follow-ups.ts';
import { isHeldBack } from './restored.ts';
import type { Session } from './session.ts';
import { isFailure, type RunState } from './state.ts';

function mayNeedUndoing({ stepResults }: RunState, key: string): boolean {
  const result = stepResults.get(key);
  return !result || !isFailure(result) || result.outcome === 'unrecordable';
}

/** Ends the waits for children, so that each call looks at its child again: a suspended one in a run of its own. */
export function rejoinChildren(session: Session, nowMs: number): void {
  for (const wait of [...session.state.waits.values()].filter(({ kind }) => kind === 'child'))
    for (const event of closingEvents(wait, { action: 'retry', by: 'child' }, nowMs)) session.append(event);
}

/** Returns whether the run goes on, in place of this ending. */
export function compensates(session: Session, run: RunState, ending: Ending): boolean {
  const { flow } = session.state;
  if (ending !== run.halt || ending.status !== 'cancelled' || !ending.error) return false;
  if (isHeldBack(run) || !flow.undoable?.some((key) => mayNeedUndoing(run, key))) return false;
  session.append({ type: 'workflow.unwinding', error: ending.error, cancelled: true });
  // Each such call then joins its child, which has been sent the cancellation.
  rejoinChildren(session, run.lastEventAtMs);
  return true;
}
