import * as z from 'zod';
import { LongreinError } from '../../../base/errors.ts';
import type { HttpRoute } from '../../../kernel/plugin/route.ts';
import type { Needs } from '../host.ts';
import { describeApi } from '../openapi.ts';
import { route } from '../route.ts';
import { agUiRoutes } from './ag-ui.ts';
import { mcpRoutes } from './mcp.ts';
import { openAiRoutes } from './openai.ts';
import { runRoutes } from './runs.ts';
import { sessionRoutes } from './sessions.ts';
import { statusRoutes } from './status.ts';
import { tokenRoutes } from './tokens.ts';
import { uiRoutes } from './ui.ts';
import { waitRoutes } from './waits.ts';

export const serverRoutes = [
  ...runRoutes,
  ...waitRoutes,
  ...sessionRoutes,
  ...openAiRoutes,
  ...uiRoutes,
  ...agUiRoutes,
  ...mcpRoutes,
  ...statusRoutes,
  ...tokenRoutes,
  route({
    name: 'openapi',
    method: 'GET',
    path: '/openapi.json',
    summary: 'This document.',
    response: z.looseObject({}),
    inSession: true,
    handle: ({ server, basePath }) => describeApi(server.routes, basePath),
  }),
];

/** The server's own routes, and then the plug-ins'. The first path that fits a request is taken. */
export async function collectRoutes(plugins: Needs['plugins']): Promise<HttpRoute[]> {
  const all: HttpRoute[] = [];
  const owners = new Map<string, string>();
  for (const plugin of [{ name: 'server', routes: () => serverRoutes }, ...plugins])
    for (const each of (await plugin.routes?.()) ?? []) {
      const address = `${each.method} ${each.path.replaceAll(/:\w+/g, ':id')}`;
      for (const key of each.name ? [address, `"${each.name}"`] : [address]) {
        if (owners.has(key)) {
          const problem = `The plug-ins "${owners.get(key)}" and "${plugin.name}" both have a route ${key}.`;
          throw new LongreinError('invalid_config', problem, 'Give one of them another path or name.');
        }
        owners.set(key, plugin.name);
      }
      all.push(each);
    }
  return all;
}
