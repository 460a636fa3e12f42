import type { LogEntry } from '../../base/log.ts';

const DEEPEST_CAUSE = 8;

/** The error's stack, then those of its causes. */
export function wholeStack(error: unknown, depth = 0): string {
  if (!(error instanceof Error)) return String(error);
  const hasCause = error.cause !== undefined && depth < DEEPEST_CAUSE;
  return (error.stack ?? error.message) + (hasCause ? `\nCaused by: ${wholeStack(error.cause, depth + 1)}` : '');
}

export function toJsonLine(entry: LogEntry, atMs: number): string {
  const { level, code, message, runId, traceId, spanId, alert, report, error } = entry;
  const stack = error === undefined ? undefined : wholeStack(error);
  const ids = { run_id: runId, trace_id: traceId, span_id: spanId };
  return `${JSON.stringify({ time: new Date(atMs), level, code, message, ...ids, alert, report, stack })}\n`;
}
