import { codeOf } from '../../../base/errors.ts';

const BEFORE_SENDING =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_SSL_WRONG_VERSION_NUMBER|UNABLE_TO_(GET|VERIFY)_\w+)$|(^|_)CERT(_|$)/;

/** `fetch` says only "fetch failed", and keeps the reason as the cause. */
export const reasonOf = (error: unknown): unknown => (error instanceof TypeError && error.cause) || error;

/** Whether `fetch` failed before any of the request left. When in doubt, it did not. */
export function neverSent(error: unknown): boolean {
  const reason = reasonOf(error);
  if (reason instanceof AggregateError) return reason.errors.every(neverSent);
  if (!(reason instanceof Error)) return false;
  const isConnecting = 'syscall' in reason && reason.syscall === 'connect';
  return isConnecting || BEFORE_SENDING.test(String(codeOf(reason))) || reason.message === 'bad port';
}
