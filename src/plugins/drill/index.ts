// Crash tests of the user's own tools.
import { LongreinError } from '../../base/errors.ts';
import { checkName } from '../../kernel/api/tasks.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { Needs } from './drill.ts';
import type { DrillApi } from './types.ts';

export const drillPlugin = definePlugin({
  name: 'drill',
  commands: () => import('./commands.ts'),
  configure: (_setup, needs: Needs) => ({
    start: (host) => ({
      api: (viewer): DrillApi => ({
        drill: (runId, setup) =>
          host.runtime.operate(async () => {
            if (viewer) throw new LongreinError('forbidden', 'Drills are not for users.', 'Use the harness itself.');
            return (await import('./drill.ts')).drill(host, needs, checkName(runId, 'runId'), setup);
          }),
      }),
    }),
  }),
});
