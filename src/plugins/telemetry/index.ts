import * as field from '../../base/config/fields.ts';
import type { LogEntry } from '../../base/log.ts';
import { formatTraceparent, parseTraceparent } from '../../base/traceparent.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { RunScope, Middleware } from '../../kernel/runtime/scope.ts';
import { sql } from '../../kernel/stores/sql.ts';
import type { Raised } from './alerts.ts';
import { telemetryApi } from './api.ts';
import { telemetrySchema } from './config.ts';
import type { Needs } from './needs.ts';
import type { Station } from './station.ts';
import { tables } from './tables.ts';
import type { TracedTask } from './traces/ids.ts';

const hasEndpoint = (): boolean =>
  ['', 'TRACES_', 'METRICS_', 'LOGS_'].some((signal) => process.env[`OTEL_EXPORTER_OTLP_${signal}ENDPOINT`]) &&
  process.env.OTEL_SDK_DISABLED?.toLowerCase() !== 'true';

export const telemetryPlugin = definePlugin({
  name: 'telemetry',
  routes: async () => (await import('./routes.ts')).metricRoutes,
  tables,
  config: {
    /** Without it, telemetry is on only while serving, or where an OTLP endpoint is set. */
    telemetry: telemetrySchema.optional(),
  },
  taskKeys: {
    /** W3C trace context. The run joins that trace. */
    traceparent: field.text.optional(),
  },
  async configure({ config: { telemetry: given }, deployment }, needs: Needs) {
    const settings = typeof given === 'object' ? given : {};
    const load = async () => new (await import('./station.ts')).Station(deployment, settings, needs);
    const ready = (given ?? hasEndpoint()) ? await load() : undefined;
    await (given ? ready?.connect() : ready?.connectOrWarn());

    return {
      provides: { log: ready?.jsonLog },
      start(host) {
        let station = ready?.start(host);
        let starting: Promise<Station> | undefined;
        const start = async () =>
          station ?? (given === false ? undefined : (starting ??= load().then((it) => (station = it.start(host)))));

        // With nothing traced here, the caller's context is passed on as it came.
        const traceparentOf = (scope: RunScope, callId: string): string | undefined =>
          station?.observer.traceparentOf(scope, callId) ?? (scope.run.task as TracedTask).traceparent;

        const unkept: Raised[] = [];
        let keeping: Promise<void> | undefined;
        /** Also with no station, since a worker's alerts belong on the overview too. */
        function keep(entry: LogEntry): void {
          if (unkept.push({ entry, atMs: deployment.clock.nowMs() }) > 1) return;
          keeping = Promise.all([import('./alerts.ts'), keeping])
            .then(([{ keepAlerts }]) => keepAlerts(host, unkept.splice(0)))
            // The alert has been logged and sent, and may well say that the store is down.
            .catch(() => {});
        }

        const middleware: Middleware = {
          observe: (session, event) => station?.observer.observe(session, event),
          ask: (scope, question, next) => (station ? station.observer.ask(scope, question, next) : next(question)),
          callFields: (scope, call) => ({ traceparent: traceparentOf(scope, call.id) }),
          delegate(scope, task: TracedTask) {
            task.traceparent = traceparentOf(scope, task.parent?.callId ?? '');
          },
          async forgetSession(session) {
            await keeping;
            await host.database.query(sql`DELETE FROM longrein_raised WHERE session = ${session}`);
          },
        };
        return {
          middleware,
          accept({ traceparent = station?.otel?.activeTraceparent() }, task) {
            const parent = traceparent && parseTraceparent(traceparent);
            if (parent) Object.assign(task, { traceId: parent.traceId, traceparent: formatTraceparent(parent) });
          },
          api: (viewer) => ({ telemetry: telemetryApi(host, start, viewer) }),
          log(entry) {
            if (entry.alert && given !== false) keep(entry);
            return station?.log(entry) ?? entry;
          },
          async close() {
            await station?.close();
            await keeping;
          },
        };
      },
    };
  },
});
