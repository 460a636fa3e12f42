// What a call finds done already, if it was read while the model was still writing its answer.
import type { Attempt } from '../../../base/resilience/deadline.ts';
import type { Tool } from '../../../tools/tool.ts';
import type { CallResult, CallState } from '../events.ts';
import type { Admitted } from '../middleware.ts';

export type EarlyTry = {
  atMs: number;
  outcome: Promise<Attempt<unknown>>;
  /** Makes the changes that the tool has asked for so far, and lets further ones through. */
  keep(): void;
};

/** What came of a read's checks, and its try if that has started. */
export type EarlyRead = { tool: Tool; checked?: Admitted | CallResult; tried?: EarlyTry };

/** By the call of a journaled answer. Each is taken once, and never rejects. */
export const earlyReads = new WeakMap<CallState, Promise<EarlyRead>>();

/** By the call of an answer that is still being written. */
export const keptBack = new WeakMap<CallState, (() => void)[]>();

/** For what a tool changes in its session. An early read changes nothing unless its answer is kept. */
export function unlessDropped(call: CallState, change: () => void): void {
  const changes = keptBack.get(call);
  if (changes) changes.push(change);
  else change();
}
