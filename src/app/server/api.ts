import type { IncomingMessage, ServerResponse } from 'node:http';
import type { User } from '../../base/identity.ts';
import type { Duration } from '../../base/units.ts';
import type { WorkOptions } from '../../kernel/runtime/worker.ts';

/** A signed-in user. With `session`, they can reach that one session and nothing else. */
export type Caller = User & { session?: string };

export type HandlerOptions<Context = unknown> = {
  /** Where the handler is mounted, such as `'/api/agents'`. */
  basePath?: string;
  /** Your app's sign-in, in place of bearer tokens. Return nothing for a caller who is not signed in. */
  authenticate?(request: Request, context: Context): Caller | null | undefined | Promise<Caller | null | undefined>;
};

export type Handler<Context = unknown> = {
  /** `context` is passed on to `authenticate`. */
  (request: Request, context?: Context): Promise<Response>;
  /** The same for Express and `node:http`. The context is their request. */
  node: (request: IncomingMessage, response: ServerResponse) => Promise<void>;
};

export type ServeOptions = Pick<WorkOptions, 'concurrency' | 'tags' | 'signal'> & {
  port?: number;
  host?: string;
  /** Takes over that server's port and its open connections. Closing it then leaves them alone. */
  replaces?: Serving;
};

export type Serving = {
  url: string;
  /** Refuses new requests, lets those in progress end, and closes the harness. */
  close(): Promise<void>;
};

export interface ServerApi {
  /** The HTTP API as a fetch handler. */
  handler<Context = unknown>(options?: HandlerOptions<Context>): Handler<Context>;
  /** Listens, and works as a worker too. */
  serve(options?: ServeOptions): Promise<Serving>;
  /** A bearer token for this store's servers. It lasts 12 hours by default. */
  token(user: Caller, options?: { expires?: Duration }): Promise<string>;
  /**
   * Refuses one token from now on, or all that a user has by now. It holds on every server within a second. An issuer's
   * tokens need an `iat` to be told from later ones.
   */
  revoke(which: { token?: string; user?: User }): Promise<void>;
}
