import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import type { LogEntry } from '../../base/log.ts';
import type { Middleware } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { sql } from '../../kernel/stores/sql.ts';
import { formatTraceparent, parseTraceparent } from '../../base/traceparent.ts';
import type { Raised } from './alerts.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';
import { type TelemetryApi, telemetryApi } from './api.ts';
import type { Station } from './station.ts';

export type TelemetrySettings = {
  /** Puts inputs, answers, arguments and results on spans, masked. Off by default. */
  content?: boolean;
  /** How standard error is written. `'text'` by default. */
  logs?: 'text' | 'json';
  /** The share of the memory limit at which a heap profile is taken. 0.85 by default. */
  memoryPressure?: number;
  /** The folder for heap profiles. `.longrein/profiles` by default. */
  profiles?: string;
  /** Your own SDK's `SpanProcessor` and `LogRecordProcessor`. */
  spanProcessor?: object;
  /** Gets each log entry. */
  logProcessor?: object;
};

export type TelemetryConfig = boolean | TelemetrySettings;

declare module '../../app/config/config.ts' {
  interface Config<A, W> {
    /** Without it, telemetry is on only while serving, or where an OTLP endpoint is set. */
    telemetry?: TelemetryConfig;
  }
}

declare module '../../kernel/api/harness.ts' {
  interface Harness<A, W> {
    readonly telemetry: TelemetryApi;
  }
}

declare module '../../kernel/runtime/run.ts' {
  interface Task<Agent, Workflow> {
    /** W3C trace context. The run joins that trace. */
    traceparent?: string;
  }
}

declare module '../../kernel/runtime/events.ts' {
  interface AcceptedTask {
    traceparent?: string;
  }
}

const processor = (what: string, method: string) =>
  field.readAs(`an OpenTelemetry ${what}`, (value) => (method in Object(value) ? (value as object) : undefined));

const settingsSchema = z.strictObject({
  content: field.flag.optional(),
  logs: z.enum(['text', 'json']).optional(),
  memoryPressure: field.number('a share above 0, up to 1', (share) => share > 0 && share <= 1).optional(),
  profiles: field.name.optional(),
  spanProcessor: processor('SpanProcessor', 'onEnd').optional(),
  logProcessor: processor('LogRecordProcessor', 'onEmit').optional(),
});
const telemetrySchema = field.oneOf([field.flag, settingsSchema], (value) =>
  typeof value === 'object' ? settingsSchema : field.flag,
);

const hasEndpoint = (): boolean =>
  ['', 'TRACES_', 'METRICS_', 'LOGS_'].some((signal) => process.env[`OTEL_EXPORTER_OTLP_${signal}ENDPOINT`]) &&
  process.env.OTEL_SDK_DISABLED?.toLowerCase() !== 'true';

export const telemetry = defineFeature({
  configKeys: { telemetry: telemetrySchema.optional() },
  taskKeys: { traceparent: field.text.optional() },
  async configure({ config: { telemetry: given }, agents, deployment }) {
    const settings = typeof given === 'object' ? given : {};
    const load = async () => new (await import('./station.ts')).Station(deployment, settings);
    const ready = (given ?? hasEndpoint()) ? await load() : undefined;
    await (given ? ready?.connect() : ready?.connectOrWarn());
    const withMemory = new Set(agents.keys().filter((name) => (agents.get(name) as { memory?: unknown }).memory));

    return (host) => {
      let station = ready?.start(host, withMemory);
      let starting: Promise<Station> | undefined;
      const start = async () =>
        station ??
        (given === false ? undefined : (starting ??= load().then((it) => (station = it.start(host, withMemory)))));

      // With nothing traced here, the caller's context is passed on as it came.
      const traceparentOf = (scope: RunScope, callId: string): string | undefined =>
        station?.observer.traceparentOf(scope, callId) ?? scope.run.task.traceparent;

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

      const layer: Middleware = {
        observe: (session, event) => station?.observer.observe(session, event),
        ask: (scope, question, next) => (station ? station.observer.ask(scope, question, next) : next(question)),
        callFields: (scope, call) => ({ traceparent: traceparentOf(scope, call.id) }),
        delegate(scope, task) {
          task.traceparent = traceparentOf(scope, task.parent?.callId ?? '');
        },
        async forgetSession(session) {
          await keeping;
          await host.database.query(sql`DELETE FROM longrein_raised WHERE session = ${session}`);
        },
      };
      return {
        layer,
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
    };
  },
});
