import type { Assembly } from '../../kernel/plugin/host.ts';
import { definePlugin, type Started } from '../../kernel/plugin/plugin.ts';
import type { HostWithList } from '../erasures/list.ts';
import type { BackupApi, Provides } from './api.ts';
import type { Needs, RestoreOptions } from './restore.ts';
import { RewindWatch } from './rewind-watch.ts';

const CHECK_EVERY_MS = 5000;

function watchFor(host: HostWithList): Pick<Started, 'checkStore' | 'jobs'> {
  const watch = new RewindWatch(host);
  // An idle worker may be the only one that knows of a lost commit. The outage itself is reported elsewhere.
  const run = () => host.runtime.leases.checkStore?.().catch(() => {});
  return {
    checkStore: (started) => watch.check(started),
    jobs: [{ name: 'store-check', everyMs: CHECK_EVERY_MS, run }],
  };
}

export const backupPlugin = definePlugin({
  name: 'backup',
  commands: () => import('./commands.ts'),
  configure: (_setup, needs: Needs) => ({
    provides: {
      restore: async (assembly: Assembly, options: RestoreOptions) =>
        (await import('./restore.ts')).restore(assembly, needs, options),
      move: async (assembly: Assembly, url: string) => (await import('./move.ts')).move(assembly, needs, url),
    } satisfies Provides,
    start: (host) => ({
      ...(host.database.dialect === 'postgres' && watchFor({ ...host, ...needs })),
      api(viewer, base): { store: BackupApi } {
        const backup: BackupApi['backup'] = (file) =>
          host.runtime.operate(async () => (await import('./backup.ts')).backUp({ ...host, ...needs }, file, viewer));
        const accept: BackupApi['accept'] = () =>
          host.runtime.operate(async () => (await import('./rewind.ts')).accept(host, viewer));
        const adopt: BackupApi['adopt'] = () =>
          host.runtime.operate(async () => (await import('./rewind.ts')).adopt(host, viewer));
        // Other plug-ins have members there too.
        return { store: { ...('store' in base && (base.store as object)), backup, accept, adopt } };
      },
    }),
  }),
});
