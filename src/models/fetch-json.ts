import type { Clock } from '../clock.ts';
import { parseJson } from '../json.ts';
import { retryAfterMsOf } from '../resilience/retry.ts';
import { type Endpoint, headersOf } from './endpoint.ts';
import { replyFault, unreachable } from './faults.ts';

/** One plain request beside the chat: a GET, or a POST of `body`. Rejects with a `ModelError` or the signal's reason. */
export async function fetchJson(
  endpoint: Endpoint,
  url: URL,
  { body, signal, clock }: { body?: object; signal?: AbortSignal; clock: Clock },
): Promise<unknown> {
  const timeout = AbortSignal.timeout(Math.min(endpoint.idleTimeoutMs || Infinity, 2 ** 31 - 1));
  let response: Response;
  let text: string;
  try {
    response = await fetch(url, {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers: headersOf(endpoint),
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    text = await response.text();
  } catch (error) {
    signal?.throwIfAborted();
    throw unreachable(endpoint, (error as Error).cause ?? error);
  }
  if (response.ok) return parseJson(text);
  throw replyFault(
    endpoint,
    response.status,
    text,
    retryAfterMsOf(Object.fromEntries(response.headers), clock.nowMs()),
  );
}
