import { retentionAge } from '../../kernel/api/times.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { Job } from '../../kernel/plugin/supervisor.ts';
import type { TrailEvent } from '../../kernel/runtime/audit-entry.ts';
import { unfinishedErasures } from '../../kernel/stores/erasure.ts';
import { Alerts, alertsSchema } from './alerts.ts';
import { auditApi } from './api.ts';
import { CheckpointSigner } from './checkpoint-signer.ts';
import type { Needs } from './host.ts';
import { tables } from './tables.ts';

const RETENTION_EVERY_MS = 3_600_000;
const KEY_CHECK_EVERY_MS = 10_000;

export const auditPlugin = definePlugin({
  name: 'audit',
  routes: async () => (await import('./routes.ts')).auditRoutes,
  tables,
  config: {
    /** Where alerts go, and when refusals raise one. */
    alerts: alertsSchema.optional(),
    /** Idle sessions and audit journals are removed at this age, such as `'365d'`. By default they are kept. */
    retention: retentionAge.optional(),
  },
  commands: () => import('./commands.ts'),
  configure: ({ config: { alerts: alertsConfig, retention: retentionMs = Infinity } }, needs: Needs) => ({
    start(base) {
      const host = { ...base, ...needs };
      const { journal } = host;
      const alerts = new Alerts(host, alertsConfig);
      journal.trails.observers.add((event) => alerts.observeTrail(event as TrailEvent));
      // A process that is no worker keeps retention too, while it is in use.
      const signer = new CheckpointSigner(host, () => void (retentionMs < Infinity && host.jobs.runIfDue(retention)));

      const retention: Job = {
        name: 'retention',
        everyMs: RETENTION_EVERY_MS,
        async run() {
          const { finishErasures, prune } = await import('./retention.ts');
          await finishErasures(host, await unfinishedErasures(host.database), 'system');
          await prune(host, signer, retentionMs, 'system');
        },
      };
      // An idle worker must let go of an erased user's data too.
      const keyCheck: Job = {
        name: 'key-check',
        everyMs: KEY_CHECK_EVERY_MS,
        run: () => journal.keyring.refresh(),
      };

      return {
        middleware: {
          observe: (session, event) => alerts.observe(session, event),
          beforeDelete: async (id) => (await import('./records.ts')).keepRecordsOf(host, id),
          async *exportUser(user) {
            const { audit } = auditApi({ host, signer, retentionMs }, undefined);
            yield { path: 'audit.json', json: await Array.fromAsync(audit.records({ user })) };
          },
        },
        api: (viewer) => auditApi({ host, signer, retentionMs }, viewer),
        log: (entry) => alerts.sift(entry),
        jobs: [keyCheck, retention],
        async close() {
          await journal.trails.idle();
          await Promise.all([alerts.close(), signer.flushOrLog()]);
        },
      };
    },
  }),
});
