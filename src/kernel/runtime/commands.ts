import type { Effect } from '../../tools/tool.ts';
import type { Ending, OpenedWait, CallState } from './events.ts';
import { type RunState, type SessionState, mustMakeWay } from './state.ts';

export type Command =
  /** Ask the model, or run the workflow's code. */
  | { type: 'model' }
  /** Take the call one step further. With `screenOnly`, only as far as asking for its approval. */
  | { type: 'call'; call: CallState; screenOnly?: true }
  /** Wait for what is in flight; with `on: 'outside'`, pause the run. `open` asks for a new wait first. */
  | { type: 'wait'; on: 'work' | 'outside'; open?: Pick<OpenedWait, 'kind' | 'message'> }
  /** End the run, and leave what it waits for to the session. */
  | { type: 'make-way' }
  | { type: 'finish'; ending: Ending };

export const MODEL: Command = { type: 'model' };
export const WAIT_FOR_WORK: Command = { type: 'wait', on: 'work' };
export const PAUSE: Command = { type: 'wait', on: 'outside' };

/** Whether the call waits for a person: for its own sake or, if it would write, for an unknown outcome in the session. */
export function isHeld(state: SessionState, call: CallState, effect: Effect): boolean {
  if (call.phase === 'held') return true;
  const wouldWrite = effect !== 'read' && (call.phase === 'proposed' || call.phase === 'ready');
  return wouldWrite && state.waits.size > 0 && state.waits.values().some((wait) => wait.kind === 'unknown-outcome');
}

export const isUnderReview = ({ waits }: SessionState): boolean =>
  waits.size > 0 && waits.values().some((wait) => wait.reviewKey !== undefined && !wait.background);

/** The run can do nothing more for now. */
export const pauseOrMakeWay = (state: SessionState, run: RunState): Command =>
  mustMakeWay(state, run) ? { type: 'make-way' } : PAUSE;
