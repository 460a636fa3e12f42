import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { isGranted } from '../../base/permissions.ts';
import { READ_RUNS } from '../../kernel/api/scoped.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { TextFormat } from './metrics/formats.ts';
import type { Overview } from './overview.ts';
import type { Station } from './station.ts';

export type TelemetryApi = {
  /** Starts counting, if telemetry is not on yet. Serving does this. */
  start(): Promise<void>;
  /** In Prometheus's text format, or in OpenMetrics, which adds exemplars. */
  metrics(options?: { format?: TextFormat }): Promise<string>;
  /** The metrics for a reader of your own SDK: this object is an OpenTelemetry `MetricProducer`. */
  collect<Collection>(): Promise<Collection>;
  overview(): Promise<Overview>;
  /** Resolves when all that is buffered has been sent, or given up. */
  flush(): Promise<void>;
  /** Writes the whole heap, secrets included, to a new file. The process stands still meanwhile. */
  heapSnapshot(path: string): Promise<void>;
};

export const READ_METRICS = 'metrics:read';

export function telemetryApi(host: Host, start: () => Promise<Station | undefined>, viewer?: User): TelemetryApi {
  const may = (permission: string): boolean => !viewer || isGranted(host.deployment.roles, viewer, permission);
  const seesProcess = (): boolean => may(READ_METRICS) && viewer?.tenant === undefined;

  function demand(isAllowed: boolean, hint: string): void {
    if (!isAllowed) throw new LongreinError('forbidden', 'This part of the telemetry is not for this user.', hint);
  }

  async function station(): Promise<Station> {
    demand(seesProcess(), `Metrics cover every tenant, so they need a user with no tenant, and ${READ_METRICS}.`);
    const started = await start();
    if (started) return started;
    throw new LongreinError('telemetry_off', 'Telemetry is turned off.', 'Remove `telemetry: false` from the config.');
  }

  async function forOperator(work: () => Promise<unknown>): Promise<void> {
    demand(!viewer, 'Use the harness itself.');
    await host.runtime.operate(work);
  }

  return {
    async start() {
      await (viewer ? station() : start());
    },
    flush: () => forOperator(async () => (await start())?.flush()),
    heapSnapshot: (path) => forOperator(async () => (await import('./station.ts')).writeHeapSnapshot(path)),
    metrics: ({ format = 'prometheus' } = {}) => host.runtime.operate(async () => (await station()).text(format)),
    collect: () => host.runtime.operate(async () => (await station()).collect() as never),
    overview: () =>
      host.runtime.operate(async () => {
        demand(may(READ_RUNS), `Grant one of their roles ${READ_RUNS}.`);
        const scope = viewer ? { tenant: host.runtime.addresses.tenant(viewer.tenant) } : {};
        return (await import('./overview.ts')).overviewOf(host, scope, seesProcess() ? await start() : undefined);
      }),
  };
}
