import type { Neo4jSettings } from './store/memory.ts';
import type { Middleware } from '../../kernel/runtime/middleware.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { checkUser } from '../../base/identity.ts';
import { sql } from '../../kernel/stores/sql.ts';
import type { Erase } from '../audit/api.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';
import type { MemoryApi } from './api.ts';
import {
  type AgentMemory,
  agentMemorySchema,
  type MemoryConfig,
  memorySchema,
  type Neo4jConfig,
  neo4jSchema,
} from './config.ts';
import type { Turns } from './turns.ts';

declare module '../../app/config/config.ts' {
  interface Config<A, W> {
    /** Settings for all agents that have `memory`. */
    memory?: MemoryConfig;
    /** Where memory's graph is walked. By default that is the store. */
    neo4j?: Neo4jConfig;
  }
}

declare module '../../kernel/deployment.ts' {
  interface Deployment {
    neo4j?: Neo4jSettings;
  }
}

declare module '../../kernel/agents/config.ts' {
  interface AgentConfig {
    /** Remembers each user from one session to the next. */
    memory?: boolean | AgentMemory;
  }
}

declare module '../../kernel/api/harness.ts' {
  interface Harness<A, W> {
    readonly memory: MemoryApi;
  }
}

const METHODS = [
  'add',
  'search',
  'list',
  'history',
  'correct',
  'forget',
  'export',
  'graph',
  'load',
  'rate',
  'rebuild',
] as const;

export const memory = defineFeature({
  configKeys: { memory: memorySchema.optional(), neo4j: neo4jSchema.optional() },
  agentKeys: { memory: agentMemorySchema.optional() },
  async configure({ config, agents, deployment }) {
    deployment.neo4j = config.neo4j;
    if (config.neo4j) await (await import('./store/neo4j.ts')).loadDriver();
    const byAgent = new Map<string, Required<AgentMemory>>();
    for (const [name, { memory: given }] of agents) {
      if (!given) continue;
      const hasCheapModel = Boolean(deployment.cheapRoutes?.length);
      const {
        tokens = 512,
        tools = true,
        messages = true,
        extract = hasCheapModel,
        lessons = false,
      } = given === true ? {} : given;
      byAgent.set(name, { tokens, tools, messages, extract, lessons });
    }
    const load = () => import('./turns.ts');
    const loaded = byAgent.size > 0 ? await load() : undefined;

    return (host) => {
      let turns: Turns | undefined;
      const started = ({ Turns: Made }: Awaited<ReturnType<typeof load>>): Turns =>
        (turns ??= new Made(host, config.memory ?? {}, byAgent));
      const start = async (): Promise<Turns> => started(await load());
      const settingsOf = ({ run: { task } }: RunScope) => (task.kind === 'agent' ? byAgent.get(task.name) : undefined);

      const forRuns: Middleware | undefined = loaded && {
        async input(scope, input) {
          const own = settingsOf(scope);
          if (own) await started(loaded).begin(scope, input, own);
          return input;
        },
        tools(scope, offered) {
          const own = settingsOf(scope);
          return own?.tools ? [...offered, ...started(loaded).toolsFor(scope, own)] : offered;
        },
        observe(session, event) {
          if (event.type === 'run.ended' && byAgent.has(session.state.run?.task.name ?? ''))
            started(loaded).learner.learnSoon(session, event.runId);
        },
      };

      return {
        layer: {
          ...forRuns,
          async forgetSession(session) {
            await host.database.query(sql`DELETE FROM longrein_memory_jobs WHERE session = ${session}`);
            await (await import('./jobs.ts')).sweep(host, start, 'memory.delete', sql`origin = ${session}`);
          },
        },
        api(viewer, base) {
          const call = (name: keyof MemoryApi, args: unknown[]) =>
            host.runtime.operate(async () => {
              const { memoryApi } = await import('./api.ts');
              return Reflect.apply(memoryApi(await start(), viewer)[name], undefined, args) as unknown;
            });
          const methods = METHODS.map((name) => [name, (...args: unknown[]) => call(name, args)]);
          const erase: Erase = async (user, options) => {
            const erased = await base.erase(user, options);
            const { library } = await start();
            await host.runtime.operate(async () => library.mirror?.removed(library.ownerOf(checkUser(user))));
            return erased;
          };
          return { memory: Object.fromEntries(methods) as MemoryApi, ...(config.neo4j && { erase }) };
        },
        work: async (options) => (await import('./jobs.ts')).keepUp(host, start, options),
        async close() {
          await turns?.learner.idle();
          await turns?.library.close();
        },
      };
    };
  },
});
