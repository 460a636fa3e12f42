import { buildEmbedder, type EmbedderConfig, embedderSchema } from '../../models/embedders/config.ts';
import type { GatewayQuestion } from '../../kernel/runtime/ask.ts';
import type { Middleware, Question } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { sql } from '../../kernel/stores/sql.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';
import { type Budget, budgetAccount } from '../budgets/budgets.ts';
import { budgetsSchema, type CacheConfig, cachePolicies, cacheSchema, checkBudgets } from './config.ts';
import { meterOf } from '../budgets/meter.ts';
import { accountsOfRun } from '../budgets/run-accounts.ts';
import { buildTiers, routesByRule, type Tiers, tiersSchema } from './tiers.ts';

declare module '../../app/config/config.ts' {
  interface Config<A, W> {
    /** Turns text into vectors, for searching by meaning. */
    embedder?: EmbedderConfig;
    /** Which models serve which steps. */
    tiers?: Tiers;
    /** Limits on spending across runs, which all processes share. */
    budgets?: readonly Budget[];
  }
}

declare module '../../kernel/deployment.ts' {
  interface Deployment {
    budgets?: readonly Budget[];
  }
}

declare module '../../kernel/agents/config.ts' {
  interface AgentConfig {
    /** Gives a user the answer that the same user got before. Off by default. */
    cache?: CacheConfig;
  }
}

export const gateway = defineFeature({
  configKeys: { embedder: embedderSchema.optional(), tiers: tiersSchema.optional(), budgets: budgetsSchema.optional() },
  agentKeys: { cache: cacheSchema.optional() },
  async configure({ config, agents, deployment }) {
    if (config.embedder) deployment.embedder = await buildEmbedder(config.embedder, deployment);
    const { budgets = [], tiers = {} } = config;
    checkBudgets(budgets, deployment);
    const { cheap, rules } = buildTiers(tiers, deployment);
    deployment.cheapRoutes = cheap;
    deployment.budgets = budgets;
    const policies = cachePolicies(agents, deployment);
    const caching = policies.size > 0 ? await import('./response-cache.ts') : undefined;

    return ({ database }) => {
      const cache = caching && new caching.ResponseCache(database, deployment.embedder);

      function equip(scope: RunScope, question: Question): GatewayQuestion {
        const mask = (text: string): string => deployment.masker?.forModel(scope, text) ?? text;
        const { tokens, cost } = scope.run.limits;
        if (tokens === undefined && cost === undefined && budgets.length === 0) return { ...question, mask };
        const accounts = [...accountsOfRun(scope), ...budgets.map((budget) => budgetAccount(database, scope, budget))];
        return { ...question, mask, meter: meterOf(scope, question.purpose, accounts) };
      }

      const layer: Middleware = {
        routes: (scope, routes) => routesByRule(rules, scope) ?? routes,
        ask(scope, question, next) {
          const policy = question.purpose === 'step' && policies.get(scope.run.task.name);
          if (!cache || !policy) return next(equip(scope, question));
          return cache.answer(scope, question, policy, () => next(equip(scope, question)));
        },
        ending(scope, ending) {
          if (ending.status !== 'completed') cache?.forgetRun(scope);
          return ending;
        },
        // Also with no cache now, since an earlier config may have had one.
        async forgetSession(session) {
          await database.query(sql`DELETE FROM longrein_answers WHERE session = ${session}`);
        },
      };
      return { layer, close: () => deployment.embedder?.close?.() };
    };
  },
});
