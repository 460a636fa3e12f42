import * as field from '../../base/config/fields.ts';
import { examine } from '../../kernel/cli/finding.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { RunScope, Middleware } from '../../kernel/runtime/scope.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import { sql } from '../../kernel/stores/sql.ts';
import type { MemoryApi } from './api.ts';
import { type AgentMemory, agentMemorySchema, memorySchema, neo4jSchema } from './config.ts';
import { memoryEvents } from './events.ts';
import type { Needs } from './host.ts';
import { memoryJob, sweep } from './jobs.ts';
import { tables } from './tables.ts';
import type { Turns } from './turns.ts';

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

export const memoryPlugin = definePlugin({
  name: 'memory',
  routes: async () => (await import('./routes.ts')).memoryRoutes,
  tables,
  config: {
    /** Settings for all agents that have `memory`. */
    memory: memorySchema.optional(),
    /** Where memory's graph is walked. By default that is the store. */
    neo4j: neo4jSchema.optional(),
  },
  agentConfig: {
    /** Remembers each user from one session to the next. */
    memory: agentMemorySchema.optional(),
  },
  taskKeys: {
    /** Keeps the run's memories apart from the user's others, with those of runs that have the same scope. */
    memoryScope: field.name.optional(),
  },
  events: memoryEvents,
  commands: () => import('./commands.ts'),
  usageErrors: ['invalid_memory'],
  async configure({ config, agents }, needs: Needs) {
    if (config.neo4j) await (await import('./store/neo4j.ts')).loadDriver();
    const byAgent = new Map<string, Required<AgentMemory>>();
    for (const [name, { memory: given }] of agents) {
      if (!given) continue;
      const hasCheapModel = Boolean(needs.cheapRoutes?.length);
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

    const { neo4j } = config;
    const provides = {
      isOnFor: (agent: string) => byAgent.has(agent),
      isInView: (session: SessionState) => memoryEvents.of(session).shown.size > 0,
    };
    return {
      provides,
      checks: neo4j && {
        doctor: async () => examine('neo4j', (await import('./store/neo4j.ts')).describeNeo4j(neo4j)),
      },
      start(base) {
        const host = { ...base, ...needs, neo4j };
        let turns: Turns | undefined;
        const started = ({ Turns: Made }: Awaited<ReturnType<typeof load>>): Turns =>
          (turns ??= new Made(host, config.memory ?? {}, byAgent));
        const start = async (): Promise<Turns> => started(await load());
        const settingsOf = ({ run: { task } }: RunScope) =>
          task.kind === 'agent' ? byAgent.get(task.name) : undefined;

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
          middleware: {
            ...forRuns,
            delegate({ run: { task } }, child) {
              if (task.memoryScope) child.memoryScope = task.memoryScope;
            },
            async forgetSession(session) {
              await host.database.query(sql`DELETE FROM longrein_memory_jobs WHERE session = ${session}`);
              await sweep(host, start, 'memory.delete', sql`origin = ${session}`);
            },
            async forgetUser(owner) {
              if (config.neo4j) await (await start()).library.mirror?.removed(owner);
            },
          },
          accept({ memoryScope }, task) {
            if (memoryScope) task.memoryScope = memoryScope;
          },
          api(viewer) {
            const call = (name: keyof MemoryApi, args: unknown[]) =>
              host.runtime.operate(async () => {
                const { memoryApi } = await import('./api.ts');
                return Reflect.apply(memoryApi(await start(), viewer)[name], undefined, args) as unknown;
              });
            const methods = METHODS.map((name) => [name, (...args: unknown[]) => call(name, args)]);
            return { memory: Object.fromEntries(methods) as MemoryApi };
          },
          jobs: [memoryJob(host, start)],
          async restored(erasures) {
            const { removeMemories } = await import('./store/removal.ts');
            for await (const [kind, owner, id = '', beforeMs] of erasures())
              if (kind === 'memory') await removeMemories(host, owner, [id], Number(beforeMs));
          },
          async close() {
            await turns?.learner.idle();
            await turns?.library.close();
          },
        };
      },
    };
  },
});
