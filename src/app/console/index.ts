import { resolve } from 'node:path';
import { LongreinError } from '../../base/errors.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { AuthSettings } from '../server/config.ts';
import { offerByTag } from './added-tools.ts';
import { type ConsoleApi, consoleKeys, type ConsoleSettings } from './config.ts';

export const consolePlugin = definePlugin({
  name: 'console',
  routes: async () => [
    ...(await import('./routes.ts')).consoleRoutes,
    ...(await import('./desk/routes.ts')).deskRoutes,
  ],
  config: consoleKeys,
  async configure({ config, deployment }, { auth }: { auth?: AuthSettings }) {
    const given = config.console?.tools;
    const tools = given && { ...given, folder: resolve(deployment.source.folder, given.folder) };
    const takesLinks = auth?.localTokens ?? auth?.issuer === undefined;
    const settings: ConsoleSettings = { ...config.console, tools, issuer: auth?.issuer, takesLinks };
    if (tools) offerByTag(deployment);
    return {
      provides: settings,
      start: (host) => ({
        api: (viewer): ConsoleApi => ({
          async consoleLink(url: string) {
            if (viewer)
              throw new LongreinError('forbidden', 'Sign-in links are not for users.', 'Use the harness itself.');
            return takesLinks ? (await import('./links.ts')).makeLink(host.deployment, url) : undefined;
          },
        }),
      }),
    };
  },
});
