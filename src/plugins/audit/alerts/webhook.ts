import { type Clock, sleep } from '../../../base/clock.ts';
import { messageOf } from '../../../base/errors.ts';
import { pauseBeforeRetry, type RetryPolicy } from '../../../base/resilience/retry.ts';
import type { Alert } from './alert.ts';

export type Webhook = { url: string; headers?: Record<string, string> };

const TIMEOUT_MS = 5000;
const LONGEST_MESSAGE = 2000;

// Chat services show `text`, and would read `<!channel>` or `<url|label>` in it as markup.
const plain = (text: string): string => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** Returns why the alert was not taken, if it was not. That never holds the URL, which is often the secret. */
export async function postAlert(
  { url, headers }: Webhook,
  alert: Alert,
  { clock, retry, closing }: { clock: Clock; retry: RetryPolicy; closing: AbortSignal },
): Promise<string | undefined> {
  const message = alert.message.slice(0, LONGEST_MESSAGE).toWellFormed();
  const text = plain(`${alert.code}${alert.count > 1 ? ` (${alert.count} more)` : ''}: ${message}`);
  const request: RequestInit = {
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json' },
    body: JSON.stringify({ text, ...alert, message }),
    redirect: 'manual',
  };
  for (let tries = 1; ; tries++) {
    let failure: string;
    try {
      const { ok, status, body } = await fetch(url, { ...request, signal: AbortSignal.timeout(TIMEOUT_MS) });
      await body?.cancel();
      if (ok) return undefined;
      failure = `it answered ${status}`;
      if (status < 500 && status !== 408 && status !== 429) return failure;
    } catch (error) {
      failure =
        error instanceof TypeError ? messageOf(error.cause ?? 'its URL or headers are not valid') : messageOf(error);
    }
    const pauseMs = closing.aborted ? undefined : pauseBeforeRetry(retry, tries, clock, 0);
    if (pauseMs === undefined) return failure;
    await sleep(clock, pauseMs, closing);
  }
}
