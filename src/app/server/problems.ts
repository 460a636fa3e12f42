// Errors as `application/problem+json` (RFC 9457).
import { STATUS_CODES } from 'node:http';
import { LongreinError, messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { HttpError, statusOf } from '../../kernel/plugin/http-error.ts';

export type ProblemDetails = { title: string; status: number; code: string; detail: string; hint: string };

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
