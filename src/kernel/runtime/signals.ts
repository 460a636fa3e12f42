// Signals to a workflow's run. One is kept until a step waits for it, and that step's wait is a timer that it ends early.
import { LongreinError } from '../../base/errors.ts';
import { toJson } from '../../base/json.ts';
import { findExcess } from '../../base/size.ts';
import type { NewEvent, Signal } from './events.ts';
import { allWaits, openRun, type SessionState, type WaitState } from './state.ts';

export const MOST_UNREAD_SIGNALS = 100;
const LONGEST_SIGNAL = 1_000_000;

export function signalContent(data: unknown): string {
  const excess = findExcess(data, LONGEST_SIGNAL);
  if (excess) throw new LongreinError('invalid_signal', `The signal's data is ${excess}.`, 'Send less, as plain data.');
  return toJson(data ?? null);
}

export const waitFor = (state: SessionState, { runId, name }: Signal): WaitState | undefined =>
  allWaits(state).find((wait) => wait.runId === runId && wait.signal === name);

export const isRepeated = ({ flow }: SessionState, { runId, id }: Signal): boolean =>
  id !== undefined && flow.signals?.get(runId)?.ids.has(id) === true;

function handOver({ id: waitId }: WaitState, { runId, name, content }: Signal): NewEvent[] {
  const verdict = { action: 'resolve', by: 'callback', result: { outcome: 'ok', content } } as const;
  return [
    { type: 'signal.taken', runId, name },
    { type: 'wait.closed', runId, waitId, verdict },
  ];
}

/** What a signal in the inbox means. */
export function signalEvents(state: SessionState, signal: Signal, nowMs: number): NewEvent[] {
  const tasks = [openRun(state)?.task, ...state.queue, ...state.flow.delayed];
  if (!tasks.some((task) => task?.runId === signal.runId) || isRepeated(state, signal)) return [];
  const wait = waitFor(state, signal);
  // The inbox is read before the clock, so a wait whose time was over when the signal came may still be open.
  const isInTime = wait && (wait.expiresAtMs ?? Infinity) > Math.min(signal.sentAtMs, nowMs);
  return [{ type: 'signal.received', ...signal }, ...(isInTime ? handOver(wait, signal) : [])];
}

/** For a step that has just begun to wait: the oldest signal of its name that came early. */
export function takeEarlySignal(state: SessionState, runId: string, name: string): NewEvent[] {
  const signal = state.flow.signals?.get(runId)?.unread.find((each) => each.name === name);
  const wait = signal && waitFor(state, signal);
  return wait ? handOver(wait, signal) : [];
}
