export interface LogEntry {
  level: 'warn' | 'error';
  /** Stable, for programs: `run_failed`, `call_flood` and so on. */
  code: string;
  message: string;
  runId?: string;
  /** With telemetry on, those of the entry's run. */
  traceId?: string;
  spanId?: string;
  /** Somebody should hear of this, and not only find it in a log. */
  alert?: true;
  error?: unknown;
}

export type Log = (entry: LogEntry) => void;

export const logToStandardError: Log = ({ code, message, runId, error }) => {
  const stack = error instanceof Error && error.name !== 'LongreinError' ? `\n${error.stack}` : '';
  process.stderr.write(`longrein: ${code}${runId ? ` (${runId})` : ''}: ${message}${stack}\n`);
};
