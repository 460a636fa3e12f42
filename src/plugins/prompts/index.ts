import { configError, type Source } from '../../base/config/source.ts';
import { definePlugin, type Host, perHost } from '../../kernel/plugin/plugin.ts';
import { promptsApi } from './api.ts';
import { promptChecks } from './checks.ts';
import { composePrompt, NAME_HINT, openLibrary, readSources, refuseFileName, requireScenario } from './compose.ts';
import { agentKeys, configKeys, taskKeys } from './config.ts';
import { type PromptedTask, promptEvents } from './events.ts';
import { GLOBAL, isPromptName } from './library.ts';
import { tables } from './tables.ts';
import { suffixOf } from './tenants.ts';

function checkPrompt(
  agent: string,
  {
    prompt,
    instructions,
    stages = {},
  }: { prompt?: string; instructions?: unknown; stages?: Record<string, { instructions?: unknown }> },
  source: Source,
): void {
  const asPrompt = `Move the file to prompts/${agent}.md. Then set \`prompts: prompts\`, and \`prompt: ${agent}\` on the agent.`;
  refuseFileName(instructions, source, ['agents', agent, 'instructions'], asPrompt);
  for (const [name, stage] of Object.entries(stages))
    refuseFileName(stage.instructions, source, ['agents', agent, 'stages', name, 'instructions'], 'Paste it here.');
  const hint = 'Give it `instructions`, or the name of a versioned `prompt`.';
  if (prompt === undefined && instructions === undefined)
    throw configError(source, ['agents', agent], `agents.${agent}.instructions is missing.`, hint);
  if (prompt === undefined || (isPromptName(prompt) && prompt !== GLOBAL && !prompt.endsWith('.md'))) return;
  const problem = `agents.${agent}.prompt is not the name of a prompt.`;
  throw configError(source, ['agents', agent, 'prompt'], problem, `Name its file without .md. ${NAME_HINT}`);
}

export const promptsPlugin = definePlugin({
  name: 'prompts',
  routes: async () => (await import('./routes.ts')).promptRoutes,
  tables,
  config: configKeys,
  agentConfig: agentKeys,
  taskKeys,
  events: promptEvents,
  commands: () => import('./commands.ts'),
  usageErrors: ['invalid_prompt'],
  async configure({ config, agents, deployment }) {
    for (const [name, agent] of agents) checkPrompt(name, agent, deployment.source);
    const sources = await readSources(config.prompts ?? {}, deployment.source);
    const libraryOf = perHost((host) => openLibrary(host, sources));
    return {
      provides: {
        /** The shared prompts or, with a tenant's pseudonym, that tenant's. */
        promptsOf: (host: Host, tenant?: string) =>
          promptsApi(host, () => libraryOf(host), undefined, tenant ? `@${tenant}` : ''),
        /** The pseudonyms of the tenants that have versions of their own. */
        promptTenantsOf: async (host: Host) => [
          ...new Set((await libraryOf(host).store.names()).flatMap((key) => key.split('@').slice(1))),
        ],
      },
      checks: promptChecks(agents, sources.folder),
      start: (host) => ({
        middleware: {
          async plan(scope, draft) {
            const { name } = scope.run.task;
            const prompt = draft.replacesPrompt ? undefined : agents.get(name)?.prompt;
            const own = { ...draft, prompt, output: deployment.agents.get(name)?.output };
            const { instructions, layers } = await composePrompt(libraryOf(host), scope, own);
            return { ...draft, instructions, staticTexts: [...(draft.staticTexts ?? []), ...layers] };
          },
        },
        async accept({ scenario, sessionPrompt }, task: PromptedTask) {
          if (scenario !== undefined)
            await requireScenario(
              libraryOf(host),
              (task.scenario = scenario),
              suffixOf(host.runtime.addresses, task.user),
            );
          if (sessionPrompt !== undefined) task.sessionPrompt = sessionPrompt;
        },
        api: (viewer) => ({ prompts: promptsApi(host, () => libraryOf(host), viewer) }),
      }),
    };
  },
});
