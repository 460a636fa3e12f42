import type { Assembly } from '../../kernel/plugin/host.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { BackupApi, Provides } from './api.ts';
import type { Needs, RestoreOptions } from './restore.ts';

export const backupPlugin = definePlugin({
  name: 'backup',
  commands: () => import('./commands.ts'),
  configure: (_setup, needs: Needs) => ({
    provides: {
      restore: async (assembly: Assembly, options: RestoreOptions) =>
        (await import('./restore.ts')).restore(assembly, needs, options),
      move: async (assembly: Assembly, url: string) =>
        (await import('./move.ts')).move(assembly, needs.erasureList, url),
    } satisfies Provides,
    start: (host) => ({
      api(viewer, base): { store: BackupApi } {
        const backup: BackupApi['backup'] = (file) =>
          host.runtime.operate(async () => (await import('./backup.ts')).backUp({ ...host, ...needs }, file, viewer));
        // Other plug-ins have members there too.
        return { store: { ...('store' in base && (base.store as object)), backup } };
      },
    }),
  }),
});
