import { sleep } from '../../base/clock.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import type { TrailEvent } from '../../kernel/runtime/audit-entry.ts';
import { Alerts, type AlertsConfig, alertsSchema } from './alerts.ts';
import { type AuditApi, auditApi, type Erase, retentionAge, type StoreApi } from './api.ts';
import { CheckpointSigner } from './checkpoint-signer.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';

declare module '../../app/config/config.ts' {
  interface Config<A, W> {
    /** Where alerts go, and when refusals raise one. */
    alerts?: AlertsConfig;
    /** Idle sessions and audit journals are removed at this age, such as `'365d'`. By default they are kept. */
    retention?: string;
  }
}

declare module '../../kernel/api/harness.ts' {
  interface Harness<A, W> {
    readonly audit: AuditApi;
    /** Cancels the user's runs, destroys their key and removes all that is theirs. The audit still verifies. */
    readonly erase: Erase;
    readonly store: StoreApi;
  }
}

const UPKEEP_EVERY_MS = 3_600_000;
const KEY_CHECK_EVERY_MS = 10_000;

export const audit = defineFeature({
  configKeys: { alerts: alertsSchema.optional(), retention: retentionAge.optional() },
  configure:
    ({ config: { alerts: alertsConfig, retention: retentionMs = Infinity } }) =>
    (host) => {
      const { journal } = host;
      const alerts = new Alerts(host, alertsConfig);
      // A process that is no worker keeps retention too, while it is in use.
      const signer = new CheckpointSigner(host, () => void (retentionMs < Infinity && keepUpIfDue()));
      journal.trails.observers.add((event) => alerts.observeTrail(event as TrailEvent));
      let keptUpAtMs = -Infinity;

      async function keepUpIfDue(): Promise<void> {
        const { runtime } = host;
        try {
          // An idle worker must let go of an erased user's data too.
          await runtime.operate(() => journal.keyring.refresh());
          if (journal.clock.nowMs() - keptUpAtMs < UPKEEP_EVERY_MS) return;
          keptUpAtMs = journal.clock.nowMs();
          await runtime.operate(async () => (await import('./retention.ts')).keepUp(host, signer, retentionMs));
        } catch (error) {
          if (codeOf(error) !== 'harness_closed')
            runtime.services.log({ level: 'error', code: 'upkeep_failed', alert: true, message: messageOf(error) });
        }
      }

      return {
        layer: {
          observe: (session, event) => alerts.observe(session, event),
          beforeDelete: async (id) => (await import('./records.ts')).keepRecordsOf(host, id),
        },
        api: (viewer) => auditApi({ host, signer, retentionMs }, viewer),
        log: (entry) => alerts.sift(entry),
        async work({ until, signal }) {
          while (!signal.aborted) {
            await keepUpIfDue();
            if (until === 'idle') return;
            await sleep(journal.clock, KEY_CHECK_EVERY_MS, signal);
          }
        },
        async close() {
          await journal.trails.idle();
          await Promise.all([alerts.close(), signer.flushOrLog()]);
        },
      };
    },
});
