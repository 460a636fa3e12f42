import type { Clock } from '../../base/clock.ts';
import { codeOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import type { Metrics } from './metrics/catalog.ts';
import type { Signal } from './otlp-settings.ts';

/** How the collector keeps up. The SDK would drop batches in silence. */
export class ExportWatch {
  readonly #clock: Clock;
  readonly #metrics: Metrics;
  readonly #log: Log;
  /** When the first batch left that has been followed by no success. */
  readonly #behindSinceMs = new Map<Signal, number | undefined>();
  readonly #failing = new Set<Signal>();

  constructor(clock: Clock, metrics: Metrics, log: Log) {
    this.#clock = clock;
    this.#metrics = metrics;
    this.#log = log;
  }

  readonly onExport = (signal: Signal): ((error: Error | undefined) => void) => {
    this.#behindSinceMs.set(signal, this.#behindSinceMs.get(signal) ?? this.#clock.nowMs());
    return (error) => {
      this.#metrics.exportFailures.add(error ? 1 : 0, signal);
      if (!error) {
        this.#behindSinceMs.set(signal, undefined);
        this.#failing.delete(signal);
      } else if (!this.#failing.has(signal)) {
        this.#failing.add(signal);
        const message = `The collector did not take ${signal}: ${error.message || String(codeOf(error))}. They are dropped until it does. Check OTEL_EXPORTER_OTLP_ENDPOINT.`;
        this.#log({ level: 'warn', code: 'telemetry_export_failed', message });
      }
    };
  };

  measure(): void {
    const nowMs = this.#clock.nowMs();
    for (const [signal, sinceMs = nowMs] of this.#behindSinceMs)
      this.#metrics.exportLag.set((nowMs - sinceMs) / 1000, signal);
  }
}
