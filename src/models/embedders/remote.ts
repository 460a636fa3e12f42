import type { EmbeddingModelV4 } from '@ai-sdk/provider';
import { type Clock, sleep } from '../../base/clock.ts';
import { pauseBeforeRetry, type RetryPolicy } from '../../base/resilience/retry.ts';
import { sdkFault } from '../ai-sdk/faults.ts';
import type { Embedder } from '../embedder.ts';
import { type Endpoint, type HttpEndpoint, originOf, urlOf } from '../endpoint.ts';
import { fetchJson } from '../fetch-json.ts';
import { withinIdleTimeout } from '../idle.ts';
import { ModelError } from '../model.ts';
import { LONGEST_RETRY_AFTER_MS } from '../traffic.ts';
import { inBatches } from './vectors.ts';

const BATCH = 64;

export type Retrying = { retry: RetryPolicy; clock: Clock };
type WireEmbeddings = { data?: { index?: number; embedding: number[] }[] } | undefined;

async function retried<T>(
  { retry, clock }: Retrying,
  signal: AbortSignal | undefined,
  work: () => Promise<T>,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    signal?.throwIfAborted();
    try {
      return await work();
    } catch (error) {
      const isPassing =
        error instanceof ModelError && error.retryable && (error.retryAfterMs ?? 0) <= LONGEST_RETRY_AFTER_MS;
      const pauseMs = isPassing ? pauseBeforeRetry(retry, failures, clock, error.retryAfterMs) : undefined;
      if (pauseMs === undefined) throw error;
      await sleep(clock, pauseMs, signal);
    }
  }
}

export function openAiCompatibleEmbedder(endpoint: HttpEndpoint, retrying: Retrying): Embedder {
  const id = originOf(endpoint);
  return {
    id,
    embed: (texts, signal) =>
      inBatches(id, texts, endpoint.vendor?.embeddingBatch ?? BATCH, async (input) => {
        const options = { body: { model: endpoint.model, input }, signal, clock: retrying.clock };
        const reply = await retried(retrying, signal, () =>
          fetchJson(endpoint, urlOf(endpoint, '/embeddings'), options),
        );
        const items = (reply as WireEmbeddings)?.data ?? [];
        return items.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map((item) => item.embedding);
      }),
  };
}

export function aiSdkEmbedder(endpoint: Endpoint, load: () => Promise<EmbeddingModelV4>, retrying: Retrying): Embedder {
  const id = originOf(endpoint);
  return {
    id,
    async embed(texts, abortSignal) {
      const model = await load();
      return inBatches(id, texts, Math.min((await model.maxEmbeddingsPerCall) ?? BATCH, BATCH), (values) =>
        retried(retrying, abortSignal, async () => {
          try {
            const embed = (signal: AbortSignal) => model.doEmbed({ values, abortSignal: signal });
            return (await withinIdleTimeout(endpoint, abortSignal, embed)).embeddings;
          } catch (error) {
            abortSignal?.throwIfAborted();
            throw sdkFault(endpoint, error, retrying.clock);
          }
        }),
      );
    },
  };
}
