import type * as z from 'zod';
import type { Clock } from '../clock.ts';
import type * as field from '../config/fields.ts';
import { codeOf, ToolError } from '../errors.ts';

/** `attempts` counts further tries; `delayMs` is the first pause, which doubles. */
export type RetryPolicy = { attempts: number; delayMs: number };

const LONGEST_PAUSE_MS = 8000;
const JITTER = 0.2;

/** The pause before the next try after `failures` failed ones, or nothing when the tries are used up. */
export function pauseBeforeRetry(
  policy: RetryPolicy,
  failures: number,
  clock: Clock,
  retryAfterMs = 0,
): number | undefined {
  if (failures > policy.attempts) return undefined;
  const backoffMs = policy.delayMs * 2 ** (failures - 1) * (1 + JITTER * clock.random());
  const capMs = Math.max(LONGEST_PAUSE_MS, policy.delayMs);
  return Math.ceil(Math.max(Math.min(backoffMs, capMs), retryAfterMs));
}

/** Reads `retry-after-ms`, else `Retry-After` as seconds or an HTTP date. */
export function retryAfterMsOf(headers: Record<string, unknown>, nowMs: number): number | undefined {
  const [exact, coarse] = [String(headers['retry-after-ms']), String(headers['retry-after'])];
  const readings = [Number(exact), Number(coarse) * 1000, Date.parse(coarse) - nowMs];
  return readings.find((delayMs) => delayMs >= 0);
}

const NETWORK_CODES =
  /^(ECONN(RESET|REFUSED|ABORTED)|ETIMEDOUT|EPIPE|EAI_AGAIN|E(NET|HOST)UNREACH|UND_ERR_(SOCKET|\w+_TIMEOUT))$/;
const PASSING_STATUSES = new Set<unknown>([408, 429, 500, 502, 503, 504]);
const DEEPEST_CAUSE = 5;

/** Whether the same call may well work a moment later. */
export function isTransient(error: unknown, depth = 0): boolean {
  if (error instanceof ToolError) return error.retryable;
  if (!(error instanceof Error) || depth > DEEPEST_CAUSE) return false;
  const status = 'status' in error ? error.status : 'statusCode' in error ? error.statusCode : undefined;
  return (
    error.name === 'TimeoutError' ||
    NETWORK_CODES.test(String(codeOf(error))) ||
    PASSING_STATUSES.has(status) ||
    isTransient(error.cause, depth + 1)
  );
}

/** `attempts` counts further tries; `delay` is the first pause, which doubles. */
export type Retry = z.input<typeof field.retry>;
