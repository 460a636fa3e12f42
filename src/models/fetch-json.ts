import type { Clock } from '../base/clock.ts';
import { parseJson } from '../base/json.ts';
import { retryAfterMsOf } from '../base/resilience/retry.ts';
import { type Endpoint, headersOf } from './endpoint.ts';
import { replyFault, unreachable } from './faults.ts';
import { modelFetch } from './http.ts';
import { withinIdleTimeout } from './idle.ts';

/** One plain request beside the chat: a GET, or a POST of `body`. Rejects with a `ModelError` or the signal's reason. */
export async function fetchJson(
  endpoint: Endpoint,
  url: URL,
  { body, signal, clock }: { body?: object; signal?: AbortSignal; clock: Clock },
): Promise<unknown> {
  const { response, text } = await withinIdleTimeout(endpoint, signal, async (either) => {
    try {
      const reply = await modelFetch(url, {
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
        headers: headersOf(endpoint),
        signal: either,
      });
      return { response: reply, text: await reply.text() };
    } catch (error) {
      throw unreachable(endpoint, (error as Error).cause ?? error);
    }
  });
  if (response.ok) return parseJson(text);
  throw replyFault(
    endpoint,
    response.status,
    text,
    retryAfterMsOf(Object.fromEntries(response.headers), clock.nowMs()),
  );
}
