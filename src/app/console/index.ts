import { mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { LongreinError } from '../../base/errors.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import { stampFiles } from '../../tools/config/files.ts';
import type { AuthSettings } from '../server/config.ts';
import { agentTag, type ConsoleApi, consoleKeys, type ConsoleSettings } from './config.ts';

async function takeUpTools(folder: string, { tools, agents }: Deployment): Promise<void> {
  await mkdir(folder, { recursive: true });
  await tools.addFiles(folder, await stampFiles(folder));
  tools.open();
  for (const agent of agents.values()) {
    const [own, added] = [agent.tools, `tag:${agentTag(agent.name)}`];
    agent.tools = own instanceof Function ? async (given) => [...(await own(given)), added] : [...own, added];
  }
}

export const consolePlugin = definePlugin({
  name: 'console',
  routes: async () => (await import('./routes.ts')).consoleRoutes,
  config: consoleKeys,
  async configure({ config, deployment }, { auth }: { auth?: AuthSettings }) {
    const given = config.console?.tools;
    const tools = given && { ...given, folder: resolve(deployment.source.folder, given.folder) };
    const takesLinks = auth?.localTokens ?? auth?.issuer === undefined;
    const settings: ConsoleSettings = { ...config.console, tools, issuer: auth?.issuer, takesLinks };
    if (tools) await takeUpTools(tools.folder, deployment);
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
