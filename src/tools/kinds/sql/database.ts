/** The statements of one call, which run in one transaction. */
export type Job = {
  statements: { text: string; values: unknown[]; isQuery: boolean }[];
  readOnly: boolean;
  /** No more rows than this are wanted. */
  rowLimit: number;
  /** Nothing is committed after it. In milliseconds since 1970, by the system's clock. */
  deadlineMs: number;
};

/** The rows of the last statement, and how many rows all of them changed. */
export type Outcome = { columns: string[]; rows: unknown[][]; changed: number };

export interface ToolDatabase {
  /** Throws a `ToolError` when nothing was committed. */
  run(job: Job, signal: AbortSignal): Promise<Outcome>;
  /** Lets the jobs in flight end. */
  close(): Promise<void>;
}

export const READ_ONLY_HINT = 'The tool is a read: declare `effect: write` if it is meant to change data.';
