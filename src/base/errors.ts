/** Programs read `code`; people read the message, which ends with the hint. */
export class LongreinError extends Error {
  override readonly name = 'LongreinError';
  readonly code: string;
  /** What went wrong, without the hint. */
  readonly problem: string;
  /** The next thing to try. */
  readonly hint: string;

  constructor(code: string, problem: string, hint: string, options?: ErrorOptions) {
    super(`${problem}\nHint: ${hint}`, options);
    this.code = code;
    this.problem = problem;
    this.hint = hint;
  }
}

/** Thrown by a tool to say that nothing happened. The message goes to the model. */
export class ToolError extends Error {
  override readonly name = 'ToolError';
  readonly retryable: boolean;
  /** The least pause before the next try, when the other side named one. */
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: ErrorOptions & { retryable?: boolean; retryAfterMs?: number } = {}) {
    super(message, options);
    this.retryable = options.retryable ?? false;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** An error as it is stored and shown on a run. */
export type Problem = { code: string; message: string; hint?: string };

export function messageOf(error: unknown): string {
  if (error instanceof LongreinError) return error.problem;
  // Node reports a refused connection to a name with several addresses as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): unknown {
  return error instanceof Error && 'code' in error ? error.code : undefined;
}

export function problemOf(error: unknown): Problem {
  return error instanceof LongreinError
    ? { code: error.code, message: error.problem, hint: error.hint }
    : { code: 'unexpected_error', message: messageOf(error), hint: 'Mend the cause, then resume the run.' };
}
