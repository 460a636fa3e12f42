import { type Clock, sleep } from '../../../base/clock.ts';
import { messageOf } from '../../../base/errors.ts';
import { pauseBeforeRetry, type RetryPolicy } from '../../../base/resilience/retry.ts';
import { readBody } from '../../../tools/kinds/http/reply.ts';
import type { Alert } from './alert.ts';
import { refusalIn, requestFor, type Webhook } from './formats.ts';

const TIMEOUT_MS = 5000;
const LARGEST_ANSWER_BYTES = 65_536;

/** Returns why the alert was not taken, if it was not. That never holds the URL, which is often the secret. */
export async function postAlert(
  webhook: Webhook,
  alert: Alert,
  { clock, retry, closing }: { clock: Clock; retry: RetryPolicy; closing: AbortSignal },
): Promise<string | undefined> {
  const headers = { ...webhook.headers, 'content-type': 'application/json' };
  for (let tries = 1; ; tries++) {
    let failure: string;
    try {
      const { url, body } = requestFor(webhook, alert, clock.nowMs());
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const response = await fetch(url, {
        method: 'POST',
        headers,
        body: JSON.stringify(body),
        redirect: 'manual',
        signal,
      });
      const { ok, status } = response;
      const answer = await readBody(response, LARGEST_ANSWER_BYTES).catch(() => undefined);
      const refusal = ok
        ? refusalIn(webhook, new TextDecoder().decode(answer))
        : { reason: `it answered ${status}`, mayPass: status >= 500 || status === 408 || status === 429 };
      if (!refusal?.mayPass) return refusal?.reason;
      failure = refusal.reason;
    } catch (error) {
      failure =
        error instanceof TypeError ? messageOf(error.cause ?? 'its URL or headers are not valid') : messageOf(error);
    }
    const pauseMs = closing.aborted ? undefined : pauseBeforeRetry(retry, tries, clock, 0);
    if (pauseMs === undefined) return failure;
    await sleep(clock, pauseMs, closing);
  }
}
