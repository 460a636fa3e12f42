import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import { isRecord } from '../../base/json.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import type { Embedder } from '../../models/embedder.ts';
import type { CachePolicy } from './response-cache.ts';

const DEFAULT_TTL_MS = 3_600_000;

const cacheRule = z.strictObject({
  /** How long an answer is kept. An hour by default. */
  ttl: field.timeoutMs.optional(),
  /**
   * How near in meaning an opening question must be to get another's answer. It holds for questions of up to 500
   * characters that needed no tool, with the same numbers, capitalised names, dates and negations. Number words and
   * negations are known in English; in Chinese, all but a few particles must match.
   */
  similarity: field.number('a number above 0, up to 1', (value) => value > 0 && value <= 1).optional(),
});

export const cacheSchema = field.oneOf([cacheRule, field.flag], (value) => (isRecord(value) ? cacheRule : field.flag));

/** By agent, for those that have a cache. */
export function cachePolicies(
  agents: ReadonlyMap<string, { cache?: z.output<typeof cacheSchema> }>,
  { source }: Deployment,
  embedder: Embedder | undefined,
): Map<string, CachePolicy> {
  const policies = new Map<string, CachePolicy>();
  for (const [name, { cache }] of agents) {
    if (!cache) continue;
    const { ttl: ttlMs = DEFAULT_TTL_MS, similarity } = cache === true ? {} : cache;
    if (similarity !== undefined && !embedder) {
      const problem = `agents.${name} caches by similarity, but there is no embedder.`;
      throw configError(source, ['agents', name, 'cache'], problem, 'Add `embedder: local`.');
    }
    policies.set(name, { ttlMs, similarity });
  }
  return policies;
}
