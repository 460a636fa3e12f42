// What `longrein doctor` reports.
import { LongreinError, messageOf } from '../../base/errors.ts';

export type Finding = { check: string; status: 'ok' | 'warn' | 'fail'; message: string; hint?: string };

export const ok = (check: string, message: string): Finding => ({ check, status: 'ok', message });

export function failed(check: string, error: unknown): Finding {
  const hint = error instanceof LongreinError ? error.hint : undefined;
  return { check, status: 'fail', message: messageOf(error), hint };
}

/** `trial` says what works, or rejects. */
export const examine = async (check: string, trial: Promise<string>): Promise<Finding[]> => [
  await trial.then(
    (message) => ok(check, message),
    (error: unknown) => failed(check, error),
  ),
];
