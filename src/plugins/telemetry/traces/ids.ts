// Spans that have children get their ids from the journal, so that any process can name them, before or after a crash.
import { hash } from 'node:crypto';
import { parseTraceparent } from '../../../base/traceparent.ts';
import type { AcceptedTask } from '../../../kernel/runtime/events.ts';
import type { RunState } from '../../../kernel/runtime/state.ts';

const spanIdOf = (name: string): string => hash('sha256', name).slice(0, 16);

/** A run that is resumed after its end has a further span, under its first. */
export const runSpanId = ({ task, resumedAtMs }: RunState): string =>
  spanIdOf(resumedAtMs === undefined ? task.runId : `${task.runId}@${resumedAtMs}`);

export const trySpanId = (runId: string, callId: string, attempt: number): string =>
  spanIdOf(`${runId}/${callId}/${attempt}`);

export function parentOfRun({ task, resumedAtMs }: RunState): string | undefined {
  if (resumedAtMs !== undefined) return spanIdOf(task.runId);
  const earlierRunId = task.followUp?.wait.runId ?? task.parent?.runId;
  return parseTraceparent((task as TracedTask).traceparent)?.spanId ?? (earlierRunId && spanIdOf(earlierRunId));
}

/** `traceparent` is the caller's trace context. */
export type TracedTask = AcceptedTask & { traceparent?: string };
