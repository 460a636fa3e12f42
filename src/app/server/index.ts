import type { IncomingMessage, ServerResponse } from 'node:http';
import type { CheckedGuardrails } from '../../tools/rules/config.ts';
import { configError, type Source, spell } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { WorkOptions } from '../../kernel/runtime/worker.ts';
import type { Server } from './server.ts';
import type { Duration } from '../../base/units.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';
import {
  type AuthConfig,
  authSchema,
  type AuthSettings,
  isSafeKeyUrl,
  type ServerConfig,
  serverSchema,
} from './config.ts';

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

declare module '../config/config.ts' {
  interface Config<A, W> {
    /** Who may sign in over HTTP. By default, holders of a `longrein token`. */
    auth?: AuthConfig;
    /** The limits of the HTTP API, and the origins that may call it. */
    server?: ServerConfig;
  }
}

declare module '../../kernel/api/harness.ts' {
  interface Harness<A, W> {
    /** The HTTP API as a fetch handler. */
    handler<Context = unknown>(options?: HandlerOptions<Context>): Handler<Context>;
    /** Listens, and works as a worker too. */
    serve(options?: ServeOptions): Promise<Serving>;
    /** A bearer token for this store's servers. It lasts 12 hours by default. */
    token(user: Caller, options?: { expires?: Duration }): Promise<string>;
  }
}

function checkAuth({ issuer, audience, jwksUrl, localTokens, ...rest }: AuthSettings, source: Source): void {
  const refuse = (problem: string, hint: string): never => {
    throw configError(source, ['auth'], problem, hint);
  };
  if (issuer === undefined) {
    if (audience || jwksUrl || rest.claims || rest.algorithms || localTokens === false)
      refuse('`auth` has no `issuer`.', "Add the `iss` of your provider's tokens.");
  } else if (!audience?.length)
    refuse('`auth` has no `audience`.', "Add this API's `aud`, or tokens made for any other app would be taken.");
  else if (!jwksUrl && !isSafeKeyUrl(issuer))
    refuse('`auth.issuer` is not an https:// URL.', `Mend it, or name its keys with \`${spell(source, 'jwksUrl')}\`.`);
}

function notForUsers(): never {
  throw new LongreinError('forbidden', 'Serving and making tokens are not for users.', 'Use the harness itself.');
}

export const server = defineFeature({
  configKeys: { auth: authSchema.optional(), server: serverSchema.optional() },
  configure({ config: { auth = {}, server: settings = {} }, agents, deployment, source }) {
    checkAuth(auth, source);
    const guarded = agents as ReadonlyMap<string, { guardrails?: CheckedGuardrails }>;
    const screensInput =
      guarded.values().some(({ guardrails }) => guardrails?.input?.length) ||
      deployment.hooks.some((hooks) => hooks.onTaskStart);
    return (host) => {
      let started: Promise<Server> | undefined;
      const start = () =>
        (started ??= Promise.all([import('./server.ts'), host.harness.telemetry.start()]).then(
          ([it]) => new it.Server(host, auth, settings, screensInput),
        ));

      function handler<Context>(options: HandlerOptions<Context> = {}): Handler<Context> {
        let mounted: Promise<Handler<Context>> | undefined;
        const mount = () => (mounted ??= start().then((it) => it.handler(options)));
        const node: Handler['node'] = async (request, response) => (await mount()).node(request, response);
        return Object.assign(async (request: Request, context?: Context) => (await mount())(request, context), {
          node,
        });
      }

      return {
        api: (viewer) =>
          viewer
            ? { handler: notForUsers, serve: notForUsers, token: notForUsers }
            : {
                handler,
                serve: async (options) => (await import('./listen.ts')).listen(await start(), options),
                token: async (user, options) => (await start()).tokens.issue(user, options),
              },
      };
    };
  },
});
