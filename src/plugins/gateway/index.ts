import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { GatewayQuestion } from '../../kernel/runtime/ask.ts';
import type { Middleware } from '../../kernel/runtime/scope.ts';
import { sql } from '../../kernel/stores/sql.ts';
import { buildEmbedder, embedderSchema } from '../../models/embedders/config.ts';
import type { Masker } from '../masking/masker.ts';
import { cachePolicies, cacheSchema } from './config.ts';
import { gatewayEvents } from './events.ts';
import { tables } from './tables.ts';
import { buildTiers, routesByRule, tiersSchema } from './tiers.ts';

export const gatewayPlugin = definePlugin({
  name: 'gateway',
  tables,
  config: {
    /**
     * Turns text into vectors, for searching by meaning. Your own is `{ id, embed(texts) }`, which gives a unit
     * `Float32Array` for each text. For `local`, `HF_ENDPOINT` names a mirror.
     */
    embedder: embedderSchema.optional(),
    /** Which models serve which steps. */
    tiers: tiersSchema.optional(),
  },
  agentConfig: {
    /** Gives a user the answer that the same user got before. Off by default. */
    cache: cacheSchema.optional(),
  },
  events: gatewayEvents,
  async configure({ config, agents, deployment }, { masker }: { masker?: Masker }) {
    const embedder = config.embedder && (await buildEmbedder(config.embedder, deployment));
    const { cheap, rules } = buildTiers(config.tiers ?? {}, deployment);
    const policies = cachePolicies(agents, deployment, embedder);
    const caching = policies.size > 0 ? await import('./response-cache.ts') : undefined;

    return {
      /** `cheapRoutes` are for summaries, judges and extraction. Without them, the agent's own models serve. */
      provides: { embedder, cheapRoutes: cheap },
      start({ database }) {
        const cache = caching && new caching.ResponseCache(database, embedder);
        const middleware: Middleware = {
          routes: (scope, routes) => routesByRule(rules, scope) ?? routes,
          ask(scope, question, next) {
            const onward: GatewayQuestion = { ...question, mask: (text) => masker?.forModel(scope, text) ?? text };
            const policy = question.purpose === 'step' && policies.get(scope.run.task.name);
            if (!cache || !policy) return next(onward);
            const answer = () => cache.answer(scope, question, policy, () => next(onward));
            return question.confirm?.().then(answer) ?? answer();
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
        return { middleware, close: () => embedder?.close?.() };
      },
    };
  },
});
