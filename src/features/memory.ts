import * as z from 'zod';
import * as field from '../config/fields.ts';
import type { Layer } from '../runtime/layers.ts';
import type { RunScope } from '../runtime/scope.ts';
import { sql } from '../stores/sql.ts';
import type { Duration } from '../units.ts';
import { defineFeature } from './feature.ts';
import type { MemoryApi } from './memory/api.ts';
import type { Rerank } from './memory/library.ts';
import type { Turns } from './memory/turns.ts';

export type MemoryConfig = {
  /** 24 hours, 365 days, and for ever. */
  lifetimes?: { session?: Duration; profile?: Duration; event?: Duration };
  /** A memory that shares no word with the query is recalled only if its vector is this near. */
  minSimilarity?: number;
  /** Scores the best 30 memories anew. Higher is better. */
  rerank?: Rerank;
};

export type AgentMemory = {
  /** The most that a turn's recall may take. 512 by default. */
  tokens?: number;
  /** Whether the agent may remember, search and forget by itself. It may by default. */
  tools?: boolean;
  /** Whether the user's messages are kept as events. They are by default. */
  messages?: boolean;
  /** Whether a model takes facts from each turn. By default only if there is a cheap model. */
  extract?: boolean;
  /** Whether a run that is rated good leaves a lesson. */
  lessons?: boolean;
};

declare module '../config/config.ts' {
  interface Config<A, W> {
    memory?: MemoryConfig;
  }
}

declare module '../config/agents.ts' {
  interface AgentConfig {
    memory?: boolean | AgentMemory;
  }
}

declare module '../api/harness.ts' {
  interface Harness<A, W> {
    readonly memory: MemoryApi;
  }
}

const [flag, lifetime] = [field.flag.optional(), field.durationMs.optional()];
const settings = z.strictObject({
  lifetimes: z.strictObject({ session: lifetime, profile: lifetime, event: lifetime }).optional(),
  minSimilarity: field.number('a number from 0 to 1', (value) => value >= 0 && value <= 1).optional(),
  rerank: field.fn<Rerank>().optional(),
});
const forAgent = z.strictObject({
  tokens: field.number('a whole number from 100 up', (value) => Number.isInteger(value) && value >= 100).optional(),
  tools: flag,
  messages: flag,
  extract: flag,
  lessons: flag,
});

export type MemorySettings = z.output<typeof settings>;

const METHODS = ['add', 'search', 'list', 'history', 'correct', 'forget', 'export', 'graph', 'load', 'rate'] as const;

export const memory = defineFeature({
  configKeys: { memory: settings.optional() },
  agentKeys: {
    memory: field
      .oneOf([field.flag, forAgent], (value) => (typeof value === 'object' ? forAgent : field.flag))
      .optional(),
  },
  async configure({ config, agents, deployment }) {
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
    const load = () => import('./memory/turns.ts');
    const loaded = byAgent.size > 0 ? await load() : undefined;

    return (host) => {
      let turns: Turns | undefined;
      const started = ({ Turns: Made }: Awaited<ReturnType<typeof load>>): Turns =>
        (turns ??= new Made(host, config.memory ?? {}, byAgent));
      const start = async (): Promise<Turns> => started(await load());
      const settingsOf = ({ run: { task } }: RunScope) => (task.kind === 'agent' ? byAgent.get(task.name) : undefined);

      const forRuns: Layer | undefined = loaded && {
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
            await (await import('../memory/removal.ts')).removeWhere(host.database, sql`origin = ${session}`);
          },
        },
        api(viewer) {
          const call = (name: keyof MemoryApi, args: unknown[]) =>
            host.runtime.operate(async () => {
              const { memoryApi } = await import('./memory/api.ts');
              return Reflect.apply(memoryApi(await start(), viewer)[name], undefined, args) as unknown;
            });
          const methods = METHODS.map((name) => [name, (...args: unknown[]) => call(name, args)]);
          return { memory: Object.fromEntries(methods) as MemoryApi };
        },
        work: async (options) => (await import('./memory/upkeep.ts')).keepUp(host, start, options),
        close: () => turns?.learner.idle(),
      };
    };
  },
});
