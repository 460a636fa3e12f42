import { statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import * as field from '../../base/config/fields.ts';
import { LongreinError } from '../../base/errors.ts';
import { examine } from '../../kernel/cli/finding.ts';
import { definePlugin } from '../../kernel/plugin/plugin.ts';
import type { RunScope, Middleware } from '../../kernel/runtime/scope.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import { sql } from '../../kernel/stores/sql.ts';
import { adoptSources, setMarksApart } from '../citations/delegation.ts';
import type { MemoryApi } from './api.ts';
import { agentMemorySchema, knowledgeSchema, memorySchema, neo4jSchema } from './config.ts';
import { memoryEvents } from './events.ts';
import type { Needs } from './host.ts';
import { knowledgeJob, memoryJob, sweep } from './jobs.ts';
import type { Folder } from './knowledge.ts';
import type { AgentSettings } from './learner.ts';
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

const KNOWLEDGE_ONLY: AgentSettings = {
  tokens: 512,
  tools: true,
  messages: false,
  extract: false,
  lessons: false,
  knowledgeOnly: true,
};

function foldersOf(given: readonly (Omit<Folder, 'name'> & { name?: string })[], base: string): Folder[] {
  const names = new Set<string>();
  return given.map((each) => {
    const folder = resolve(base, each.folder);
    const { name = basename(folder) } = each;
    if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
      throw new LongreinError(
        'invalid_config',
        `knowledge: ${folder} is no folder.`,
        "A relative path starts at the config's folder.",
      );
    if (names.has(name))
      throw new LongreinError(
        'invalid_config',
        `knowledge: two folders are named "${name}".`,
        'Give one of them a `name`.',
      );
    names.add(name);
    return { ...each, folder, name };
  });
}

export const memoryPlugin = definePlugin({
  name: 'memory',
  routes: async () => (await import('./routes.ts')).memoryRoutes,
  tables,
  config: {
    /** Settings for all agents that have `memory`. */
    memory: memorySchema.optional(),
    /** Folders of documents that agents answer from and cite, in every tenant. */
    knowledge: knowledgeSchema.optional(),
    /**
     * Where memory's graph is walked. By default that is the store. It also takes `{ url, user, password, database,
     * timeout }`. Neo4j sees the graph's shape and dates, and was tested at 5.26 Community.
     */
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
  async configure({ config, agents, deployment }, needs: Needs) {
    if (config.neo4j) await (await import('./store/neo4j.ts')).loadDriver();
    const folders = foldersOf([config.knowledge ?? []].flat(), deployment.source.folder);
    const byAgent = new Map<string, AgentSettings>();
    for (const [name, { memory: given }] of agents) {
      if (given === undefined && folders.length > 0) byAgent.set(name, KNOWLEDGE_ONLY);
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
      anyAgentRemembers: byAgent.values().some(({ knowledgeOnly }) => !knowledgeOnly),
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
          (turns ??= new Made(host, config.memory ?? {}, byAgent, folders));
        const start = async (): Promise<Turns> => started(await load());
        const settingsOf = ({ run: { task } }: RunScope) =>
          task.kind === 'agent' ? byAgent.get(task.name) : undefined;

        const forRuns: Middleware | undefined = loaded && {
          prefetch(task) {
            if (task.kind === 'agent' && byAgent.has(task.name)) started(loaded).prefetch(task);
          },
          async input(scope, input, task) {
            const own = settingsOf(scope);
            if (own) await started(loaded).begin(scope, input, own, task);
            return input;
          },
          async handedOver(scope, message) {
            const own = settingsOf(scope);
            if (own) await started(loaded).recall(scope, message, own);
            return message;
          },
          tools(scope, offered) {
            const own = settingsOf(scope);
            // The model of an agent without tools may take none.
            if (own?.knowledgeOnly && offered.length === 0) return offered;
            return own?.tools ? [...offered, ...started(loaded).toolsFor(scope, own)] : offered;
          },
          childEnded: adoptSources,
          fit: (scope) => started(loaded).beforeStep(scope),
          observe(session, event) {
            if (event.type === 'task.accepted') turns?.accepted(event.task);
            const task = session.state.run?.task;
            const hasEnded = event.type === 'run.ended' && event.runId === task?.runId;
            const runId = event.type === 'message.joined' ? event.task.runId : hasEnded && event.runId;
            const own = runId && byAgent.get(task?.name ?? '');
            if (own && !own.knowledgeOnly) started(loaded).learner.learnSoon(session, runId);
          },
        };

        return {
          middleware: {
            ...forRuns,
            delegate(scope, child) {
              const { task } = scope.run;
              if (loaded) setMarksApart(scope, child);
              if (task.memoryScope) child.memoryScope = task.memoryScope;
            },
            async forgetSession(session) {
              await host.database.query(sql`DELETE FROM longrein_memory_jobs WHERE session = ${session}`);
              await host.database.query(sql`DELETE FROM longrein_memory_forgotten_turns WHERE session = ${session}`);
              await sweep(host, start, 'memory.delete', sql`origin = ${session}`);
            },
            async *exportUser(user) {
              const { memoryApi } = await import('./api.ts');
              yield { path: 'memories.json', json: await memoryApi(await start(), undefined).export({ user }) };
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
          jobs: [memoryJob(host, start), ...(folders.length > 0 ? [knowledgeJob(start)] : [])],
          reindexContent: async (row) => (await import('./store/rebuild.ts')).rebuildCopied(host, row),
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
