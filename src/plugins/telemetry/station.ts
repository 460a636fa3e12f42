// Telemetry once it is on: its parts, wired to one harness.
import { resolve } from 'node:path';
import { sleep } from '../../base/clock.ts';
import { messageOf } from '../../base/errors.ts';
import { type Log, type LogEntry, logToStandardError } from '../../base/log.ts';
import { importOptional } from '../../base/optional.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { openWaits, queuedRuns } from '../../kernel/stores/counts.ts';
import { DEFAULT_KINDS } from '../masking/detection/span.ts';
import { Masker } from '../masking/masker.ts';
import type { TelemetrySettings } from './config.ts';
import { ExportWatch } from './exports.ts';
import { toJsonLine } from './logs.ts';
import { createMetrics } from './metrics/catalog.ts';
import { type TextFormat, toCollection, toText } from './metrics/formats.ts';
import { GenAiMetrics } from './metrics/gen-ai.ts';
import type { Metric } from './metrics/metric.ts';
import type { Needs } from './needs.ts';
import { Observer } from './observer.ts';
import type { Otel } from './otel.ts';
import { readOtlpSettings } from './otlp-settings.ts';
import { Tracer } from './traces/tracer.ts';
import { memoryUse, Vitals, writeHeapSnapshot } from './vitals.ts';

export { writeHeapSnapshot };

const SDK = ['api', 'resources', 'sdk-trace', 'sdk-metrics', 'sdk-logs']
  .concat(['trace', 'metrics', 'logs'].map((signal) => `exporter-${signal}-otlp-proto`))
  .map((name) => `@opentelemetry/${name}`)
  .join(' ');
const LONGEST_STORE_WAIT_MS = 3000;
const LONGEST_CLOSE_MS = 2000;

export class Station {
  readonly metrics = createMetrics();
  readonly sinceMs: number;
  otel: Otel | undefined;
  observer!: Observer;
  readonly #genAi = new GenAiMetrics();
  readonly #deployment: Deployment;
  readonly #settings: TelemetrySettings;
  readonly #needs: Needs;
  readonly #exports: ExportWatch;
  #host!: Host;
  #vitals!: Vitals;

  constructor(deployment: Deployment, settings: TelemetrySettings, needs: Needs) {
    const { clock } = deployment;
    this.#deployment = deployment;
    this.#settings = settings;
    this.#needs = needs;
    this.sinceMs = clock.nowMs();
    this.#exports = new ExportWatch(clock, this.metrics, this.#log);
  }

  /** Takes the place of the default log, if `logs` is `'json'`. */
  get jsonLog(): Log | undefined {
    const { clock, log } = this.#deployment;
    if (this.#settings.logs !== 'json' || log !== logToStandardError) return undefined;
    return (entry) => void process.stderr.write(toJsonLine(entry, clock.nowMs()));
  }

  /** Loads the SDK if there is anywhere to export to. Nothing is contacted yet. */
  async connect(): Promise<void> {
    const otlp = readOtlpSettings(process.env);
    const { spanProcessor, logProcessor } = this.#settings;
    if (otlp.signals.size === 0 && !spanProcessor && !logProcessor) return;
    const { onExport } = this.#exports;
    this.otel = await importOptional(SDK, 'OpenTelemetry', async () =>
      (await import('./otel.ts')).startOtel({
        otlp,
        spanProcessor,
        logProcessor,
        metrics: this,
        onExport,
      }),
    );
  }

  /** For variables that were set for other programs too, which must not keep this one from starting. */
  async connectOrWarn(): Promise<void> {
    await this.connect().catch((error: unknown) =>
      (this.jsonLog ?? this.#deployment.log)({
        level: 'warn',
        code: 'telemetry_not_exported',
        message: messageOf(error),
      }),
    );
  }

  start(host: Host): this {
    const { clock, tools, source } = this.#deployment;
    const { masker = new Masker({ kinds: DEFAULT_KINDS }), recall } = this.#needs;
    const { content = false, memoryPressure = 0.85, profiles = '.longrein/profiles' } = this.#settings;
    const spans = this.otel?.spans;
    const tracer =
      spans && new Tracer(spans, (data, state) => masker.forPeople(data, state), content, host.runtime.services.folder);
    const { metrics } = this;
    this.#host = host;
    this.observer = new Observer({
      clock,
      database: host.database,
      tools,
      metrics,
      genAi: this.#genAi,
      tracer,
      recall,
    });
    const folder = resolve(source.folder, profiles);
    const activity = () => {
      const active = this.observer.active();
      const tries = active.flatMap((stretch) => [...stretch.tries.values()]);
      const names = new Set(tries.map(({ tool }) => this.observer.toolLabel(tool)));
      return { runs: active.map(({ run }) => run.task.runId), tools: [...names] };
    };
    this.#vitals = new Vitals({ clock, log: this.#log, pressure: memoryPressure, folder, activity });
    // A rate needs a series that was 0 before its first count.
    for (const name of [...this.#deployment.agents.keys(), ...this.#deployment.workflows.keys()].slice(0, 100))
      for (const status of ['completed', 'failed']) metrics.runsEnded.add(0, name, status);
    return this;
  }

  /** The entry has been masked by now. */
  log(given: LogEntry): LogEntry {
    const entry = { ...given, ...(given.runId && this.observer.traces.get(given.runId)) };
    const { level, code, alert } = entry;
    this.metrics.logEntries.add(1, level, code);
    if (code === 'call_flood') this.metrics.floods.add(1);
    if (alert) this.metrics.alerts.add(1, code);
    this.otel?.log(entry);
    return entry;
  }

  async text(format: TextFormat): Promise<string> {
    return toText(await this.#measure(), format);
  }

  async collect(): Promise<object> {
    // A config that was only checked has no harness.
    const metrics = this.#host ? await this.#measure() : [];
    return toCollection([...metrics, ...this.#genAi.all], this.sinceMs, this.#deployment.clock.nowMs());
  }

  async flush(): Promise<void> {
    await this.observer.idle();
    await this.otel?.flush();
  }

  async close(): Promise<void> {
    await Promise.all([this.#vitals.close(), this.observer.idle()]);
    if (!this.otel) return;
    const sent = new AbortController();
    await Promise.race([this.otel.close(), sleep(this.#deployment.clock, LONGEST_CLOSE_MS, sent.signal)]);
    sent.abort();
  }

  readonly #log: Log = (entry) => this.#host.runtime.services.log(entry);

  async #measure(): Promise<Metric[]> {
    const { metrics } = this;
    const { heapUsedBytes, heapLimitBytes, rssBytes } = memoryUse();
    metrics.heapUsed.set(heapUsedBytes);
    metrics.heapLimit.set(heapLimitBytes);
    metrics.resident.set(rssBytes);
    metrics.loopDelay.set(this.#vitals.loopDelayMs / 1000);
    metrics.runsActive.set(this.observer.active().length);
    for (const [name, { traffic }] of this.#deployment.routes) {
      metrics.modelQueue.set(traffic.limiter.queued, name);
      metrics.modelBreaker.set(Number(traffic.breaker.isOpen), name);
    }
    for (const [state, count] of Object.entries(this.#host.database.poolUse?.() ?? {})) metrics.pool.set(count, state);
    this.#exports.measure();
    for (const { topic, lagMs, failures } of this.#needs.publishersOf(this.#host)) {
      metrics.exportLag.set(lagMs / 1000, `kafka:${topic}`);
      metrics.exportFailures.set(failures, `kafka:${topic}`);
    }
    // The other figures matter most when the store is down.
    const answered = unlessAborted(this.#measureStore(), AbortSignal.timeout(LONGEST_STORE_WAIT_MS));
    metrics.storeUp.set(await answered.then(() => 1).catch(() => 0));
    return Object.values(metrics);
  }

  async #measureStore(): Promise<void> {
    const { database } = this.#host;
    const { runsQueued, waitsOpen, oldestWait } = this.metrics;
    const [queued, waits] = await Promise.all([queuedRuns(database), openWaits(database)]);
    runsQueued.set(queued);
    waitsOpen.zero();
    oldestWait.zero();
    for (const { kind, count, oldestAtMs } of waits) {
      waitsOpen.set(count, kind);
      oldestWait.set(Math.max(0, this.#deployment.clock.nowMs() - oldestAtMs) / 1000, kind);
    }
  }
}
