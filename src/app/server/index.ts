import { configError, type Source, spell } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { Handler, HandlerOptions, ServerApi } from './api.ts';
import { type AuthSettings, isSafeKeyUrl, serverKeys } from './config.ts';
import type { Needs, ServerHost } from './host.ts';
import type { Server } from './server.ts';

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

export const serverPlugin = definePlugin({
  name: 'server',
  config: serverKeys,
  configure({ config: { auth = {}, server: settings = {} }, deployment }, needs: Needs) {
    checkAuth(auth, deployment.source);
    const screensInput = needs.screensInput || deployment.hooks.some((hooks) => hooks.onTaskStart);
    return {
      start(base) {
        // The server stands above every plug-in, so the harness that it serves has all their members.
        const host = { ...base, ...needs, ...needs.fleetOf?.(base) } as ServerHost;
        let started: Promise<Server> | undefined;
        const loadRoutes = async () => (await import('./routes/routes.ts')).collectRoutes(needs.plugins);
        const start = () =>
          (started ??= Promise.all([import('./server.ts'), loadRoutes(), host.harness().telemetry.start()]).then(
            ([it, routes]) => new it.Server(host, auth, settings, screensInput, routes),
          ));

        function handler<Context>(options: HandlerOptions<Context> = {}): Handler<Context> {
          let mounted: Promise<Handler<Context>> | undefined;
          const mount = () =>
            (mounted ??= start().then(async (it) => (await import('./app.ts')).createHandler(it, options)));
          const node: Handler['node'] = async (request, response) => (await mount()).node(request, response);
          return Object.assign(async (request: Request, context?: Context) => (await mount())(request, context), {
            node,
          });
        }

        return {
          api: (viewer): ServerApi =>
            viewer
              ? { handler: notForUsers, serve: notForUsers, token: notForUsers, revoke: notForUsers }
              : {
                  handler,
                  serve: async (options) => (await import('./listen.ts')).listen(await start(), options),
                  token: async (user, options) => (await start()).tokens.issue(user, options),
                  revoke: async (which) => (await start()).tokens.revoke(which, 'operator'),
                },
        };
      },
    };
  },
});
