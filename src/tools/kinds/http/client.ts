// Sends a tool's request, and says truthfully what came of it: a `ToolError` only when nothing happened.
import type { Clock } from '../../../base/clock.ts';
import { messageOf, ToolError } from '../../../base/errors.ts';
import { retryAfterMsOf } from '../../../base/resilience/retry.ts';
import { modelFetch } from '../../../models/http.ts';
import { MissingCredential } from '../../outcomes.ts';
import type { CallContext, Effect } from '../../tool.ts';
import { applyProof, type Auth, Authenticator, type Proof } from './auth.ts';
import { neverSent, reasonOf } from './network.ts';
import { quoteOf, readBody, valueOf } from './reply.ts';
import { blank } from './secrets.ts';

export type ClientConfig = {
  /** Added as a request leaves, so neither the model nor the journal holds it. */
  auth?: Auth;
  /** Sent with every request. */
  headers?: Readonly<Record<string, string>>;
  /**
   * Where a redirect may lead besides the request's own origin. They get neither `auth` nor `headers`. Five are
   * followed at most.
   */
  redirectOrigins?: string | readonly string[];
  /** The 5xx statuses with which this service promises that it did nothing. */
  nothingHappenedOn?: number | readonly number[];
  /** `Idempotency-Key` by default. */
  idempotencyHeader?: string;
  /** 5 MiB by default. */
  maxResponseBytes?: number;
};

export type HttpRequest = { method: string; url: URL; headers: Headers; body?: string | Uint8Array | FormData };

const DEFAULT_MAX_RESPONSE_BYTES = 5 * 2 ** 20;
const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const SIGN_IN = /\b(log[-_]?[io]n|sign[-_]?[io]n|sso|saml|o?auth\d?|authorize)\b/i;

export const effectOfMethod = (method: string): Effect =>
  /^(GET|HEAD|OPTIONS)$/.test(method) ? 'read' : /^(PUT|DELETE)$/.test(method) ? 'idempotent' : 'write';

export class HttpClient {
  readonly #config: ClientConfig;
  readonly #clock: Clock;
  readonly #secrets: readonly string[];
  readonly #pathKeys: readonly string[];
  readonly #authenticator: Authenticator;
  readonly #redirectOrigins: string[];

  /** `secrets` are those of the config besides `auth`. `pathKeys` may be mere ids, so only errors lose them. */
  constructor(config: ClientConfig, secrets: readonly string[], clock: Clock, pathKeys: readonly string[] = []) {
    this.#pathKeys = pathKeys;
    this.#config = config;
    this.#clock = clock;
    this.#secrets = secrets;
    this.#authenticator = new Authenticator(config.auth, clock);
    this.#redirectOrigins = [config.redirectOrigins ?? []].flat().map((origin) => new URL(origin).origin);
  }

  /** The final response, unread, with the secrets that it might echo. */
  async fetch(
    request: HttpRequest,
    effect: Effect,
    signal: AbortSignal,
    call?: CallContext,
  ): Promise<{ response: Response; secrets: string[] }> {
    let proof = await this.#authenticator.prove(call);
    let response = await this.#follow(request, proof, effect, signal);
    if (response.status === 401 && this.#authenticator.renew(proof)) {
      await response.body?.cancel();
      proof = await this.#authenticator.prove(call);
      response = await this.#follow(request, proof, effect, signal);
    }
    return { response, secrets: [...proof.secrets, ...this.#secrets] };
  }

  async send(request: HttpRequest, effect: Effect, call: CallContext): Promise<unknown> {
    const { idempotencyHeader, maxResponseBytes = DEFAULT_MAX_RESPONSE_BYTES } = this.#config;
    if (effect !== 'read') request.headers.set(idempotencyHeader ?? 'idempotency-key', keyOf(call));
    if (call.traceparent) request.headers.set('traceparent', call.traceparent);
    const { response, secrets } = await this.fetch(request, effect, call.signal, call);
    const { status } = response;
    const { origin } = request.url;

    let problem = `is over ${maxResponseBytes} bytes`;
    let brokeOff = false;
    const bytes = await readBody(response, maxResponseBytes).catch((error: unknown) => {
      [problem, brokeOff] = [`broke off (${messageOf(reasonOf(error))})`, true];
      return undefined;
    });
    // After a write, 303 means "done, and the result is over there". Web frameworks also send it for "sign in first".
    if (!response.ok && (status !== 303 || SIGN_IN.test(response.headers.get('location') ?? ''))) {
      const message = `${origin} answered ${status}${quoteOf(response, bytes, [...secrets, ...this.#pathKeys])}`;
      throw Object.assign(this.#failure(response, effect, message), { status });
    }
    if (status === 303) return valueOf(response, new Uint8Array(), secrets, call.artifacts);
    if (bytes) return valueOf(response, bytes, secrets, call.artifacts);
    if (effect !== 'read') return { status, note: `The request succeeded, but its response ${problem}.` };
    throw new ToolError(`The response from ${origin} ${problem}.`, { retryable: brokeOff });
  }

  #failure({ status, headers }: Response, effect: Effect, message: string): Error {
    const { credential } = this.#config.auth ?? {};
    // The user's token has expired or been revoked, which only the user can mend.
    if (status === 401 && credential) return new MissingCredential(credential);
    const isListed = [this.#config.nothingHappenedOn].flat().includes(status);
    const isRefusal = status >= 400 && status < 500;
    if (effect !== 'read' && !isRefusal && !isListed) return new Error(message);
    return new ToolError(message, {
      retryable: status === 408 || status === 429 || (status >= 500 && status !== 501),
      retryAfterMs: retryAfterMsOf(Object.fromEntries(headers), this.#clock.nowMs()),
    });
  }

  async #follow(first: HttpRequest, proof: Proof, effect: Effect, signal: AbortSignal): Promise<Response> {
    let { method, body } = first;
    let url: URL = first.url;
    let isHome = true;
    for (let redirects = 0; ; redirects++) {
      const sent: Pick<HttpRequest, 'url' | 'headers'> = isHome
        ? applyProof(proof, url, first.headers)
        : { url, headers: forStranger(first.headers) };
      const response = await modelFetch(sent.url, {
        method,
        headers: sent.headers,
        body: body as RequestInit['body'],
        signal,
        redirect: 'manual',
      }).catch((error: unknown) => {
        // Only the origin is named: the path of a webhook is its secret.
        const message = `${url.origin} did not answer: ${blank(messageOf(reasonOf(error)), proof.secrets)}`;
        const cause = reasonOf(error);
        if (effect === 'read' || neverSent(error)) throw new ToolError(message, { retryable: true, cause });
        throw new Error(message, { cause });
      });
      const { status } = response;
      const location = response.headers.get('location');
      const next = REDIRECTS.includes(status) && location !== null && URL.parse(location, url.href);
      // Only 307 and 308 say that a write was not carried out. A 302 may follow a success as well as lead to a login.
      if (!next || (effect !== 'read' && status < 307)) return response;
      await response.body?.cancel();

      if (next.origin !== first.url.origin && !this.#redirectOrigins.includes(next.origin)) {
        throw new ToolError(`${url.origin} redirected to ${next.origin}, which is not in the tool's redirect origins.`);
      }
      if (redirects === MOST_REDIRECTS) throw new ToolError(`${url.origin} redirected over ${MOST_REDIRECTS} times.`);
      if (status < 307 && method !== 'HEAD') [method, body] = ['GET', undefined];
      for (const [name] of proof.query) if (next.searchParams.has(name)) next.searchParams.delete(name);
      isHome &&= next.origin === first.url.origin;
      url = next;
    }
  }
}

/** A workflow's step may have any name, and a header may not. */
export const keyOf = (call: CallContext): string => encodeURI(call.idempotencyKey.toWellFormed());

const forStranger = (headers: Headers): Headers =>
  new Headers([...headers].filter(([name]) => /^(accept|content-type|idempotency-key)$/.test(name)));
