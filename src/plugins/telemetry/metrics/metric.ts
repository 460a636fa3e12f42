// The figures are kept here and not in an SDK, since `/metrics` and the console must work with none installed.

export type Series = {
  labels: readonly string[];
  /** For a histogram, the sum of what was observed. */
  value: number;
  /** A histogram's, one for each bound and one for all above. They are not cumulative. */
  counts: number[];
  /** A counter's exemplar: the trace of the last thing that it counted. */
  traceId?: string;
};

export type MetricKind = 'counter' | 'gauge' | 'histogram';

export const MOST_SERIES = 1000;
export const OTHER = 'other';

/** One name with all its series. Label values are given in the order of `labelNames`. */
export class Metric {
  readonly kind: MetricKind;
  readonly name: string;
  readonly help: string;
  readonly labelNames: readonly string[];
  readonly bounds: readonly number[];
  readonly unit: string;
  readonly #series = new Map<string, Series>();

  constructor(kind: MetricKind, name: string, help: string, labelNames: string[], bounds: number[] = [], unit = '') {
    this.kind = kind;
    this.name = name;
    this.help = help;
    this.labelNames = labelNames;
    this.bounds = bounds;
    this.unit = unit;
    if (labelNames.length === 0) this.#seriesOf([]);
  }

  get series(): Series[] {
    return [...this.#series.values()];
  }

  add(amount: number, ...labels: string[]): void {
    this.#seriesOf(labels).value += amount;
  }

  countTrace(traceId: string, ...labels: string[]): void {
    const series = this.#seriesOf(labels);
    series.value++;
    series.traceId = traceId;
  }

  set(value: number, ...labels: string[]): void {
    this.#seriesOf(labels).value = value;
  }

  observeMs(ms: number, ...labels: string[]): void {
    this.observe(Math.max(0, ms) / 1000, labels);
  }

  observe(value: number, labels: string[]): void {
    const series = this.#seriesOf(labels);
    const found = this.bounds.findIndex((bound) => value <= bound);
    const index = found < 0 ? this.bounds.length : found;
    series.value += value;
    series.counts[index] = (series.counts[index] ?? 0) + 1;
  }

  /** The sum over the series that have these label values. */
  total(wanted: Record<string, string> = {}): number {
    const fits = ({ labels }: Series): boolean =>
      this.labelNames.every((name, index) => !(name in wanted) || wanted[name] === labels[index]);
    return this.series.filter(fits).reduce((sum, { value }) => sum + value, 0);
  }

  /** For a gauge whose labels come and go: those that are not set again read 0. */
  zero(): void {
    for (const series of this.#series.values()) series.value = 0;
  }

  #seriesOf(labels: string[]): Series {
    const key = labels.length === 1 ? (labels[0] ?? '') : labels.join('\0');
    let series = this.#series.get(key);
    if (series) return series;
    if (this.#series.size >= MOST_SERIES && labels.some((label) => label !== OTHER))
      return this.#seriesOf(labels.map(() => OTHER));
    const counts = this.kind === 'histogram' ? [...this.bounds.map(() => 0), 0] : [];
    this.#series.set(key, (series = { labels, value: 0, counts }));
    return series;
  }
}

export const countOf = ({ counts }: Series): number => counts.reduce((sum, count) => sum + count, 0);
