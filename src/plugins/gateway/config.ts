import * as z from 'zod';
import type { Deployment } from '../../kernel/deployment.ts';
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import { isRecord } from '../../base/json.ts';
import type { Duration } from '../../base/units.ts';
import type { Budget } from '../budgets/budgets.ts';
import type { CachePolicy } from './response-cache.ts';

const DEFAULT_TTL_MS = 3_600_000;

/** Answers are kept for `ttl`, an hour by default. With `similarity`, a like opening question gets them too. */
export type CacheConfig =
  | boolean
  | {
      /** How long an answer is kept. An hour by default. */
      ttl?: Duration;
      /** How near in meaning an opening question must be to get another's answer. */
      similarity?: number;
    };

const cacheRule = z.strictObject({
  ttl: field.timeoutMs.optional(),
  similarity: field.number('a number above 0, up to 1', (value) => value > 0 && value <= 1).optional(),
});

export const cacheSchema = field.oneOf([cacheRule, field.flag], (value) => (isRecord(value) ? cacheRule : field.flag));

export const budgetsSchema = field.listOf(
  z.strictObject({ per: z.enum(['tenant', 'user', 'agent']), cost: field.money, every: z.enum(['day', 'month']) }),
);

/** By agent, for those that have a cache. */
export function cachePolicies(
  agents: ReadonlyMap<string, { cache?: z.output<typeof cacheSchema> }>,
  { embedder, source }: Deployment,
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

export function checkBudgets(budgets: readonly Budget[], { routes, source }: Deployment): void {
  for (const [index, { per, every }] of budgets.entries()) {
    if (budgets.findIndex((other) => other.per === per && other.every === every) === index) continue;
    throw configError(
      source,
      ['budgets', index],
      `there are two budgets per ${per} and ${every}.`,
      'Keep one of them.',
    );
  }
  const unpriced = budgets.length > 0 && routes.values().find((route) => !route.price);
  if (!unpriced) return;
  const hint = `Give models.${unpriced.name} a \`price: { input, output }\` in USD for a million tokens.`;
  throw configError(
    source,
    ['models', unpriced.name],
    `there are budgets, but the model "${unpriced.name}" has no price.`,
    hint,
  );
}
