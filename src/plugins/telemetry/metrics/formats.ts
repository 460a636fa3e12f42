// The metrics as Prometheus and OpenTelemetry take them. The names are the same in both.
import { countOf, type Metric, type Series } from './metric.ts';

export const MEDIA_TYPES = {
  prometheus: 'text/plain; version=0.0.4; charset=utf-8',
  openmetrics: 'application/openmetrics-text; version=1.0.0; charset=utf-8',
};

export type TextFormat = keyof typeof MEDIA_TYPES;

const quoted = (value: string): string => `"${value.replaceAll(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;

function* linesOf({ kind, name, labelNames, bounds }: Metric, series: Series, isOpen: boolean): Generator<string> {
  const pairs = labelNames.map((label, index) => `${label}=${quoted(series.labels[index] ?? '')}`);
  const line = (suffix: string, value: number, labels = pairs): string =>
    `${name}${suffix}${labels.length > 0 ? `{${labels.join(',')}}` : ''} ${value}`;
  const exemplar = isOpen && series.traceId ? ` # {trace_id=${quoted(series.traceId)}} 1` : '';
  if (kind !== 'histogram') return yield line('', series.value) + exemplar;
  let below = 0;
  for (const [index, count] of series.counts.entries())
    yield line('_bucket', (below += count), [...pairs, `le="${bounds[index] ?? '+Inf'}"`]);
  yield line('_sum', series.value);
  yield line('_count', below);
}

export function toText(metrics: readonly Metric[], format: TextFormat): string {
  const isOpen = format === 'openmetrics';
  const lines = metrics.flatMap((metric) => {
    const family = isOpen ? metric.name.replace(/_total$/, '') : metric.name;
    return [
      `# HELP ${family} ${isOpen ? quoted(metric.help).slice(1, -1) : metric.help}`,
      `# TYPE ${family} ${metric.kind}`,
      ...metric.series.flatMap((series) => [...linesOf(metric, series, isOpen)]),
    ];
  });
  return `${lines.join('\n')}\n${isOpen ? '# EOF\n' : ''}`;
}

export const toHrTime = (ms: number): [number, number] => [Math.floor(ms / 1000), Math.floor((ms % 1000) * 1e6)];

// Values of the SDK's enums, which are written out so that this file needs no SDK.
const DATA_POINT_TYPES = { histogram: 0, gauge: 2, counter: 3 };
const CUMULATIVE = 1;
const DOUBLE = 1;

/** What an OpenTelemetry `MetricProducer` collects. Its reader puts its own resource in. */
export function toCollection(metrics: readonly Metric[], sinceMs: number, nowMs: number) {
  const times = { startTime: toHrTime(sinceMs), endTime: toHrTime(nowMs) };
  const dataOf = ({ kind, name, help, unit, labelNames, bounds, series: all }: Metric) => ({
    // Ours have their unit in the name. Given again, a Prometheus receiver might add it twice.
    descriptor: { name, description: help, unit, valueType: DOUBLE },
    aggregationTemporality: CUMULATIVE,
    dataPointType: DATA_POINT_TYPES[kind],
    isMonotonic: kind === 'counter',
    dataPoints: all.map((series) => ({
      ...times,
      attributes: Object.fromEntries(
        labelNames.map((label, index) => [label, series.labels[index]]).filter(([, value]) => value),
      ),
      value:
        kind === 'histogram'
          ? { buckets: { boundaries: bounds, counts: [...series.counts] }, sum: series.value, count: countOf(series) }
          : series.value,
    })),
  });
  const scope = { scope: { name: 'longrein' }, metrics: metrics.filter(({ series }) => series.length > 0).map(dataOf) };
  return { resourceMetrics: { scopeMetrics: [scope] }, errors: [] };
}
