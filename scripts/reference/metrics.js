import { createMetrics } from '../../src/plugins/telemetry/metrics/catalog.ts';
import { page, table } from './markdown.js';

export const metricsPage = () =>
  page(
    'Metrics',
    '[Telemetry](../telemetry.md#metrics) says how to read them.',
    table(
      ['Name', 'Labels', 'Kind', 'Meaning'],
      Object.values(createMetrics()).map(({ name, labelNames, kind, help }) => [
        `\`${name}\``,
        labelNames.join(', '),
        kind,
        help,
      ]),
    ),
  );
