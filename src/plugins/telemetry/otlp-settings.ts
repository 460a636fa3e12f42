// The standard variables that the SDK leaves to its user. Its exporters read the OTEL_EXPORTER_OTLP_* ones themselves.
import { LongreinError } from '../../base/errors.ts';

const SIGNALS = ['traces', 'metrics', 'logs'] as const;
export type Signal = (typeof SIGNALS)[number];

export type OtlpSettings = ReturnType<typeof readOtlpSettings>;

const wrong = (name: string, value: string, hint: string): LongreinError =>
  new LongreinError('invalid_config', `Longrein cannot use ${name}=${value}.`, hint);

export function readOtlpSettings(env: NodeJS.ProcessEnv) {
  const text = (name: string): string => env[name]?.trim().toLowerCase() ?? '';

  function number(name: string, usual: number, least: number, most: number): number {
    const value = text(name) === '' ? usual : Number(text(name));
    if (value >= least && value <= most) return value;
    throw wrong(name, text(name), `Give a number from ${least} to ${most}.`);
  }

  function isExported(signal: Signal): boolean {
    const upper = signal.toUpperCase();
    const exporters = text(`OTEL_${upper}_EXPORTER`);
    const hasEndpoint = text('OTEL_EXPORTER_OTLP_ENDPOINT') || text(`OTEL_EXPORTER_OTLP_${upper}_ENDPOINT`);
    if (text('OTEL_SDK_DISABLED') === 'true' || !hasEndpoint || (exporters && !/\botlp\b/.test(exporters)))
      return false;
    const variable = [`OTEL_EXPORTER_OTLP_${upper}_PROTOCOL`, 'OTEL_EXPORTER_OTLP_PROTOCOL'].find(text);
    if (!variable || text(variable) === 'http/protobuf') return true;
    throw wrong(
      variable,
      text(variable),
      "Use http/protobuf, on a collector's port 4318, or pass `telemetry.spanProcessor`.",
    );
  }

  const sampler = text('OTEL_TRACES_SAMPLER') || 'parentbased_always_on';
  const [, followsParent, rule] = /^(parentbased_)?(always_on|always_off|traceidratio)$/.exec(sampler) ?? [];
  if (!rule)
    throw wrong(
      'OTEL_TRACES_SAMPLER',
      sampler,
      'Use always_on, always_off or traceidratio, with or without parentbased_ in front.',
    );
  const longestMs = 2 ** 31 - 1;
  return {
    signals: new Set(SIGNALS.filter(isExported)),
    sampler: {
      followsParent: followsParent !== undefined,
      ratio: rule === 'traceidratio' ? number('OTEL_TRACES_SAMPLER_ARG', 1, 0, 1) : Number(rule === 'always_on'),
    },
    spanBatches: {
      // The standard's 5 s is what a crash would lose.
      scheduledDelayMillis: number('OTEL_BSP_SCHEDULE_DELAY', 1000, 0, longestMs),
      maxQueueSize: number('OTEL_BSP_MAX_QUEUE_SIZE', 8192, 1, 1e7),
      maxExportBatchSize: number('OTEL_BSP_MAX_EXPORT_BATCH_SIZE', 512, 1, 1e7),
    },
    metricsEveryMs: number('OTEL_METRIC_EXPORT_INTERVAL', 60_000, 1, longestMs),
  };
}
