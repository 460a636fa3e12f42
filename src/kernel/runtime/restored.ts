// A run that was unfinished in a backup may have gone on after it, and written. So a person decides whether it goes on.
import type { Command } from './commands.ts';
import type { AcceptedTask, Ending, OpenedWait } from './events.ts';
import type { RunState, SessionState, WaitState } from './state.ts';

const REVIEW_KEY = 'restored';

const GIVEN_UP: Ending = {
  status: 'cancelled',
  error: { code: 'cancelled', message: 'The run was restored from a backup, and a person decided against going on.' },
};

/** The session's tasks that may have gone on by that time. */
function tasksUnderWay(state: SessionState, atMs = Infinity): AcceptedTask[] {
  const runs = [state.run ?? [], state.aside?.run ?? []].flat();
  const begun = state.flow.delayed.filter(({ startAtMs = 0 }) => startAtMs <= atMs);
  const pending = state.waits.values().flatMap((wait) => (wait.background || wait.mayGoOn ? [wait.task] : []));
  return [...runs.map(({ task }) => task), ...state.queue, ...begun, ...pending];
}

export function markRestored(state: SessionState, backupAt: string, atMs: number): void {
  for (const task of tasksUnderWay(state, atMs)) task.restoredFrom = backupAt;
  // A yes to an earlier restore says nothing of what happened since.
  for (const run of [state.run, state.aside?.run]) run?.reviews.delete(REVIEW_KEY);
}

/** An operator has said that the store lost nothing. */
export function markAccepted(state: SessionState): void {
  for (const task of tasksUnderWay(state)) delete task.restoredFrom;
}

export const heldRunIds = (state: SessionState): Set<string> =>
  new Set(tasksUnderWay(state).flatMap(({ runId, restoredFrom }) => (restoredFrom ? [runId] : [])));

export const reviewWaits = ({ waits }: SessionState): WaitState[] =>
  [...waits.values()].filter((wait) => wait.reviewKey === REVIEW_KEY);

/** Until a person has said yes, not even a compensation may run: it too may have happened. */
export const isHeldBack = ({ task, reviews }: RunState): boolean =>
  task.restoredFrom !== undefined && reviews.get(REVIEW_KEY)?.action !== 'approve';

/** The wait that the run still lacks, if it does. */
export function restoreReview(state: SessionState, run: RunState): Omit<OpenedWait, 'id' | 'runId'> | undefined {
  const { restoredFrom } = run.task;
  if (!restoredFrom || run.reviews.has(REVIEW_KEY)) return undefined;
  if (reviewWaits(state).length > 0) return undefined;
  const message =
    `This run was restored from a backup of ${restoredFrom}. It may have gone on after that, and its writes may have happened. ` +
    'Check the systems that it writes to. Approve to go on from the backup, or deny to cancel it.';
  return { kind: 'review', message, reviewKey: REVIEW_KEY };
}

/** What comes before any command of a restored run's producer. */
export function restoreCommand(state: SessionState, run: RunState): Command | undefined {
  if (run.reviews.get(REVIEW_KEY)?.action === 'deny') return { type: 'finish', ending: GIVEN_UP };
  const open = restoreReview(state, run);
  return open && { type: 'wait', on: 'outside', open };
}
