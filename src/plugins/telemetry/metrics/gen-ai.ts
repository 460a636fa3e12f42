// The client metrics of OpenTelemetry's conventions for generative AI, with their names, units and buckets.
import type { Usage } from '../../../models/model.ts';
import type { Route } from '../../../models/route.ts';
import { providerNameOf } from '../provider-name.ts';
import { Metric } from './metric.ts';

const LABELS = ['gen_ai.operation.name', 'gen_ai.provider.name', 'gen_ai.request.model'];
const SECONDS = Array.from({ length: 14 }, (_, power) => 2 ** power / 100);
const TOKENS = Array.from({ length: 14 }, (_, power) => 4 ** power);

const histogram = (name: string, unit: string, help: string, ...more: string[]) =>
  new Metric('histogram', `gen_ai.client.${name}`, help, [...LABELS, ...more], unit === 's' ? SECONDS : TOKENS, unit);

type Asked = { route: Route | undefined; tookMs: number; firstTokenMs?: number; usage?: Usage; errorType?: string };

export class GenAiMetrics {
  readonly #duration = histogram('operation.duration', 's', 'GenAI operation duration.', 'error.type');
  readonly #firstChunk = histogram('operation.time_to_first_chunk', 's', 'Time to receive the first chunk.');
  readonly #tokens = histogram(
    'token.usage',
    '{token}',
    'Number of input and output tokens used.',
    'gen_ai.token.type',
  );
  readonly all = [this.#duration, this.#firstChunk, this.#tokens];

  record({ route, tookMs, firstTokenMs, usage, errorType = '' }: Asked): void {
    const labels = ['chat', providerNameOf(route), route?.served?.model ?? route?.name ?? ''];
    this.#duration.observeMs(tookMs, ...labels, errorType);
    if (firstTokenMs !== undefined) this.#firstChunk.observeMs(firstTokenMs, ...labels);
    if (!usage) return;
    this.#tokens.observe(usage.inputTokens, [...labels, 'input']);
    this.#tokens.observe(usage.outputTokens, [...labels, 'output']);
  }
}
