import type { Assembly } from '../../kernel/plugin/host.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { BackupReport } from './backup.ts';
import type { Needs, RestoreOptions } from './restore.ts';

export interface BackupApi {
  /** Writes the whole store, as of one moment, to a new file that the master key opens. */
  backup(file: string): Promise<BackupReport>;
}

export const backupPlugin = definePlugin({
  name: 'backup',
  configure: (_setup, needs: Needs) => ({
    provides: {
      restore: async (assembly: Assembly, options: RestoreOptions) =>
        (await import('./restore.ts')).restore(assembly, needs, options),
      move: async (assembly: Assembly, url: string) =>
        (await import('./move.ts')).move(assembly, needs.erasureList, url),
    },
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
