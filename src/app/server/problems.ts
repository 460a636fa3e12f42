// Errors as `application/problem+json` (RFC 9457).
import { STATUS_CODES } from 'node:http';
import { LongreinError, messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';

/** A refusal that names its own status. */
export class HttpError extends LongreinError {
  readonly status: number;
  readonly headers: Record<string, string>;

  constructor(status: number, code: string, problem: string, hint: string, headers: Record<string, string> = {}) {
    super(code, problem, hint);
    this.status = status;
    this.headers = headers;
  }
}

/** The first that fits. Any other error is the server's own. */
const STATUSES: [RegExp, number][] = [
  [/^invalid_(config|key|hook_result|user)$/, 500],
  [/^invalid_token$/, 401],
  [/^forbidden$/, 403],
  [/^unknown_|_not_found$/, 404],
  [/^invalid_/, 400],
  [
    /^(session_busy|wait_closed|run_superseded|user_erased|call_waiting|outcome_unknown|no_canary|no_earlier_version)$/,
    409,
  ],
  [/^(store_unavailable|harness_closed)$/, 503],
];

export type ProblemDetails = { title: string; status: number; code: string; detail: string; hint: string };

function statusOf(error: unknown): number {
  if (error instanceof HttpError) return error.status;
  return (error instanceof LongreinError && STATUSES.find(([code]) => code.test(error.code))?.[1]) || 500;
}

/** A call that was made, and did not succeed, is no fault of the server's. */
export function asFailedCall(error: unknown): never {
  if (!(error instanceof LongreinError) || statusOf(error) !== 500 || error.code.startsWith('store_')) throw error;
  throw new HttpError(422, error.code, error.problem, error.hint);
}

/** The server's own failures may name paths and hosts, so their words go to the log alone. */
export function describeProblem(error: unknown, log: Log): ProblemDetails {
  const status = statusOf(error);
  const title = STATUS_CODES[status] ?? '';
  if (error instanceof HttpError || (error instanceof LongreinError && status < 500))
    return { title, status, code: error.code, detail: error.problem, hint: error.hint };
  log({ level: 'error', code: 'request_failed', message: messageOf(error), error });
  const code = error instanceof LongreinError ? error.code : 'unexpected_error';
  const hint = "Try again with the same idempotency key. The cause is in the server's log.";
  return { title, status, code, detail: 'The server could not complete the request.', hint };
}

export function problemResponse(error: unknown, log: Log): Response {
  const problem = describeProblem(error, log);
  // OpenAI's clients read `error`.
  const body = { ...problem, error: { code: problem.code, message: `${problem.detail} ${problem.hint}` } };
  return new Response(JSON.stringify(body), {
    status: problem.status,
    headers: {
      'content-type': 'application/problem+json',
      ...(problem.status === 401 && { 'www-authenticate': 'Bearer' }),
      ...(problem.status === 503 && { 'retry-after': '1' }),
      ...(error instanceof HttpError && error.headers),
    },
  });
}
