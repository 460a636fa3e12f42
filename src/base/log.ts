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
  /** What an alert is about, such as a tool; by default its message. Alerts with the same code and subject are repeats of each other. */
  subject?: string;
  /** The figures behind an alert. */
  report?: Record<string, number | string>;
}

export type Log = (entry: LogEntry) => void;

export const logToStandardError: Log = ({ code, message, runId, error }) => {
  const stack = error instanceof Error && error.name !== 'LongreinError' ? `\n${error.stack}` : '';
  process.stderr.write(`longrein: ${code}${runId ? ` (${runId})` : ''}: ${message}${stack}\n`);
};
