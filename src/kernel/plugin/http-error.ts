// The HTTP status of an error.
import { LongreinError } from '../../base/errors.ts';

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
    /^(session_busy|session_held|session_not_held|wait_closed|wait_changed|already_approved|run_superseded|user_erased|call_waiting|outcome_unknown|already_done|once_key_held|effect_not_held|no_canary|no_earlier_version)$/,
    409,
  ],
  [/^(run_ended|too_many_signals|session_changed|prompt_changed|memory_changed|declaration_changed)$/, 409],
  [/^idempotency_conflict$/, 422],
  [/^(store_unavailable|clock_skewed|harness_closed)$/, 503],
];

export function statusOf(error: unknown): number {
  if (error instanceof HttpError) return error.status;
  return (error instanceof LongreinError && STATUSES.find(([code]) => code.test(error.code))?.[1]) || 500;
}

/** A call that was made, and did not succeed, is no fault of the server's. */
export function asFailedCall(error: unknown): never {
  if (!(error instanceof LongreinError) || statusOf(error) !== 500 || error.code.startsWith('store_')) throw error;
  throw new HttpError(422, error.code, error.problem, error.hint);
}
