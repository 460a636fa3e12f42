// One user's data as a zip. Each plug-in adds its own files, through `exportUser`.
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { UsageProvides } from '../usage/index.ts';
import type { ExportMembers } from './members.ts';

export const exportPlugin = definePlugin({
  name: 'export',
  routes: async () => (await import('./routes.ts')).exportRoutes,
  commands: () => import('./commands.ts'),
  configure: (_, needs: Pick<UsageProvides, 'refuseIfElsewhere'>) => ({
    start: (host) => ({
      api: (viewer): ExportMembers => ({
        export: (user) =>
          host.runtime.operate(async () => (await import('./zip.ts')).exportUser({ ...host, ...needs }, user, viewer)),
      }),
    }),
  }),
});
