import type { Clock } from '../../../base/clock.ts';
import { ToolError } from '../../../base/errors.ts';
import type { CallContext } from '../../tool.ts';
import { type OAuth2Config, TokenCache } from './oauth2.ts';

export type ApiKey = {
  /** The key itself. */
  value: string;
  /** The header that carries it. */
  header?: string;
  /** Or the query parameter. */
  query?: string;
  /** Or the cookie. */
  cookie?: string;
};

/** An API key may go with any one of the others. */
export type Auth = {
  /** Sent as `Authorization: Bearer`. */
  bearer?: string;
  /** Sent as `Authorization: Basic`. */
  basic?: {
    /** The account at the service. */
    username: string;
    /** That account's password. */
    password?: string;
  };
  /** A bare key goes in `x-api-key`, or where the OpenAPI document says. */
  apiKey?: string | ApiKey;
  /** A client-credentials token, shared by all calls and renewed before it expires. */
  oauth2?: OAuth2Config;
  /** The name under which the `credentials` function is asked for the calling user's own bearer token. */
  credential?: string;
};

/** What a request carries to prove who sends it. */
export type Proof = {
  headers: [name: string, value: string][];
  query: [name: string, value: string][];
  /** To be blanked wherever the other side echoes them. */
  secrets: string[];
};

export const placeKey = (key: string | ApiKey): ApiKey => {
  const placed = typeof key === 'string' ? { value: key } : key;
  return (placed.header ?? placed.query ?? placed.cookie) ? placed : { ...placed, header: 'x-api-key' };
};

export class Authenticator {
  readonly #auth: Auth;
  readonly #tokens: TokenCache | undefined;

  constructor(auth: Auth | undefined, clock: Clock) {
    this.#auth = auth ?? {};
    this.#tokens = auth?.oauth2 && new TokenCache(auth.oauth2, clock);
  }

  /** Without a call there is no user, and so no user's token. */
  async prove(call?: Pick<CallContext, 'credential'>): Promise<Proof> {
    const { bearer, basic, apiKey, credential } = this.#auth;
    const proof: Proof = { headers: [], query: [], secrets: [] };
    const token = credential ? await call?.credential(credential) : (bearer ?? (await this.#tokens?.get()));
    if (token) {
      proof.headers.push(['authorization', `Bearer ${token}`]);
      proof.secrets.push(token);
    }
    if (basic) {
      const pair = Buffer.from(`${basic.username}:${basic.password ?? ''}`).toString('base64');
      proof.headers.push(['authorization', `Basic ${pair}`]);
      // Some services take the key as the user name, with no password.
      proof.secrets.push(pair, basic.password || basic.username);
    }
    if (apiKey) {
      const { value, header, query, cookie } = placeKey(apiKey);
      if (header) proof.headers.push([header, value]);
      if (cookie) proof.headers.push(['cookie', `${cookie}=${value}`]);
      if (query) proof.query.push([query, value]);
      proof.secrets.push(value);
    }
    return proof;
  }

  /** Call it after a 401. Returns whether a new proof will differ from the refused one. */
  renew(refused: Proof): boolean {
    this.#tokens?.forget(refused.secrets);
    return this.#tokens !== undefined;
  }
}

/** Encoded pairs are added to the query as they are: `URLSearchParams` would encode the rest of it anew. */
export function withQuery(url: URL, pairs: readonly string[]): URL {
  const longer = new URL(url);
  longer.search = [url.search.slice(1), ...pairs].filter(Boolean).join('&');
  return longer;
}

/** The URL and headers of a request, with the proof in them. */
export function applyProof(proof: Proof, url: URL, given: Headers): { url: URL; headers: Headers } {
  const headers = new Headers(given);
  for (const [name, value] of proof.headers) {
    const others = name === 'cookie' ? headers.get(name) : null;
    // The error that `Headers` throws for such a value would quote it.
    if (!/^[\x20-\x7e]+$/.test(value)) throw new ToolError('The credential is not printable ASCII on one line.');
    headers.set(name, others ? `${value}; ${others}` : value);
  }
  const pairs = proof.query.map((pair) => pair.map(encodeURIComponent).join('='));
  return { url: withQuery(url, pairs), headers };
}
