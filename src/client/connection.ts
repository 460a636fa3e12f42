// Requests with their sign-in, retries and errors.
import type { ProblemDetails } from '../app/server/problems.ts';

export type ClientOptions = {
  /** The server's address with its base path. In a browser, a path will do. */
  url: string;
  /** A function is asked before every request. Leave it out where the app's cookies sign in. */
  token?: string | (() => string | Promise<string>);
  headers?: Record<string, string>;
  /** Further tries of what is safe to repeat. 4 by default. */
  retries?: number;
  fetch?: typeof fetch;
};

export type Call = {
  method: string;
  path: string;
  query?: object;
  body?: object;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** Sending it twice does no more than sending it once. */
  isRepeatable?: boolean;
};

export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly status: number;
  readonly code: string;
  readonly detail: string;
  readonly hint: string;

  constructor({ status, code, detail, hint }: Omit<ProblemDetails, 'title'>) {
    super(`${detail}\nHint: ${hint}`);
    this.status = status;
    this.code = code;
    this.detail = detail;
    this.hint = hint;
  }
}

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 10_000;

async function errorOf(response: Response): Promise<ApiError> {
  const { status, headers } = response;
  const text = await response.text();
  if (headers.get('content-type') === 'application/problem+json')
    return new ApiError(JSON.parse(text) as ProblemDetails);
  const hint = 'Check `url`, and any proxy in between.';
  return new ApiError({ status, code: 'unexpected_answer', detail: `The answer had the status ${status}.`, hint });
}

/** `fetch` itself says only that it failed. */
function unreachable(url: string, cause: unknown): ApiError {
  const detail = `No answer came from ${url.replace(/\/\/[^/]*@/, '//')}.`;
  const hint = 'Check `url`, that the server is running and, in a browser, that `server.cors` lists this page.';
  return Object.assign(new ApiError({ status: 0, code: 'server_unreachable', detail, hint }), { cause });
}

export class Connection {
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.#options = options;
  }

  /** Waits before another try, or throws `error` when there is to be none. */
  async pause(failures: number, error: unknown, signal?: AbortSignal, leastMs = 0): Promise<void> {
    signal?.throwIfAborted();
    if (failures > (this.#options.retries ?? 4) || leastMs > LONGEST_PAUSE_MS) throw error;
    const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** (failures - 1), LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2);
    await new Promise((resolve) => setTimeout(resolve, leastMs + pauseMs));
  }

  async send({ method, path, query = {}, body, headers, signal, isRepeatable }: Call): Promise<Response> {
    const { url, token, fetch: request = fetch } = this.#options;
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = given.length > 0 ? `?${new URLSearchParams(given).toString()}` : '';
    const json = body && JSON.stringify(body);
    for (let failures = 1; ; failures++) {
      const bearer = typeof token === 'function' ? await token() : token;
      const all = {
        ...(bearer && { authorization: `Bearer ${bearer}` }),
        ...(body && { 'content-type': 'application/json' }),
        ...this.#options.headers,
        ...headers,
      };
      let response: Response;
      try {
        response = await request(url.replace(/\/$/, '') + path + search, { method, headers: all, body: json, signal });
      } catch (error) {
        await this.pause(isRepeatable ? failures : Infinity, unreachable(url, error), signal);
        continue;
      }
      if (response.ok) return response;
      const mayPass = response.status === 429 || (isRepeatable && response.status >= 502);
      const leastMs = Number(response.headers.get('retry-after')) * 1000 || 0;
      await this.pause(mayPass ? failures : Infinity, await errorOf(response), signal, leastMs);
    }
  }

  async json<T>(call: Call): Promise<T> {
    const response = await this.send(call);
    return (response.status === 204 ? undefined : await response.json()) as T;
  }
}
