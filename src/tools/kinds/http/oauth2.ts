import type { Clock } from '../../../base/clock.ts';
import { messageOf, ToolError } from '../../../base/errors.ts';
import { isRecord, parseJson } from '../../../base/json.ts';
import { reasonOf } from './network.ts';
import { quoteOf, readBody } from './reply.ts';

/** The client credentials grant. */
export type OAuth2Config = {
  /** Where tokens are issued. */
  tokenUrl: string;
  /** The client as it is registered there. */
  clientId: string;
  /** That client's secret. */
  clientSecret: string;
  /** The scopes to ask for. */
  scopes?: string | readonly string[];
  /** More fields for the token request, such as `audience`. */
  params?: Readonly<Record<string, string>>;
  /** Where the client's id and secret go. `basic` by default, which RFC 6749 has every issuer take. */
  clientAuth?: 'basic' | 'body';
};

const ISSUER_TIMEOUT_MS = 10_000;
const LARGEST_ANSWER_BYTES = 2 ** 20;
const LONGEST_MARGIN_MS = 60_000;

/** One token for all calls, fetched once however many ask, and renewed a little before it expires. */
export class TokenCache {
  readonly #config: OAuth2Config;
  readonly #clock: Clock;
  #held: { token: string; renewAtMs: number } | undefined;
  #fetching: Promise<string> | undefined;

  constructor(config: OAuth2Config, clock: Clock) {
    this.#config = config;
    this.#clock = clock;
  }

  async get(): Promise<string> {
    if (this.#held && this.#clock.nowMs() < this.#held.renewAtMs) return this.#held.token;
    return (this.#fetching ??= this.#fetch().finally(() => (this.#fetching = undefined)));
  }

  /** A token that another call has renewed meanwhile is kept. */
  forget(refused: readonly string[]): void {
    if (this.#held && refused.includes(this.#held.token)) this.#held = undefined;
  }

  async #fetch(): Promise<string> {
    const { tokenUrl, clientId, clientSecret, scopes = [], params, clientAuth } = this.#config;
    const scope = [scopes].flat().join(' ');
    const pair = btoa(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`);
    const inBody = clientAuth === 'body' ? { client_id: clientId, client_secret: clientSecret } : undefined;
    const failure = (what: string, retryable: boolean): ToolError =>
      new ToolError(`No access token: ${new URL(tokenUrl).origin} ${what}`, { retryable });
    const askedAtMs = this.#clock.nowMs();

    let response: Response;
    let bytes: Uint8Array | undefined;
    try {
      response = await fetch(tokenUrl, {
        method: 'POST',
        headers: { accept: 'application/json', ...(!inBody && { authorization: `Basic ${pair}` }) },
        body: new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }), ...params, ...inBody }),
        redirect: 'manual',
        signal: AbortSignal.timeout(ISSUER_TIMEOUT_MS),
      });
      bytes = await readBody(response, LARGEST_ANSWER_BYTES);
    } catch (error) {
      throw failure(`did not answer: ${messageOf(reasonOf(error))}`, true);
    }
    const { status } = response;
    if (!response.ok) {
      throw failure(
        `answered ${status}${quoteOf(response, bytes, [clientSecret, pair])}`,
        status === 429 || status >= 500,
      );
    }
    const answer = parseJson(new TextDecoder().decode(bytes));
    if (!isRecord(answer) || typeof answer.access_token !== 'string') throw failure('sent no access_token.', false);
    const lifeMs = Number(answer.expires_in) * 1000;
    const renewAtMs = lifeMs > 0 ? askedAtMs + lifeMs - Math.min(lifeMs / 10, LONGEST_MARGIN_MS) : Infinity;
    this.#held = { token: answer.access_token, renewAtMs };
    return answer.access_token;
  }
}
