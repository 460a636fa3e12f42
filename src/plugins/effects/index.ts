// Reading the effect ledger, and freeing its keys. The kernel writes and enforces it.
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import { effectsApi } from './api.ts';

export const effectsPlugin = definePlugin({
  name: 'effects',
  routes: async () => (await import('./routes.ts')).effectRoutes,
  commands: () => import('./commands.ts'),
  configure: () => ({
    start: ({ runtime }) => ({ api: (viewer) => ({ effects: effectsApi(runtime, viewer) }) }),
  }),
});
