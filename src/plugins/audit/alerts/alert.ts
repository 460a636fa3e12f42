declare module '../../../base/log.ts' {
  interface LogEntry {
    /** What an alert is about, such as a tool; by default its message. Alerts with the same code and subject are repeats of each other. */
    subject?: string;
    /** The figures behind an alert. */
    report?: Record<string, number | string>;
  }
}

/** What a webhook is sent. */
export type Alert = {
  code: string;
  level: 'warn' | 'error';
  message: string;
  at: string;
  /** Above 1 for a summary of repeats, whose message is the latest one's. */
  count: number;
  /** The runs concerned; the first 20 in a summary. */
  runIds: string[];
  report?: Record<string, number | string>;
};
