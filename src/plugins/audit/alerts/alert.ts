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
