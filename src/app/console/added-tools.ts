// How the tools that were added in the console join the config's own.
import { mkdir } from 'node:fs/promises';
import { LongreinError } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import type { ToolCatalog } from '../../tools/config/catalog.ts';
import { stampFiles } from '../../tools/config/files.ts';
import { agentTag } from './config.ts';

/** Before the agents and workflows are built, so that they can name these tools. */
export async function takeUpAddedTools(folder: string, tools: ToolCatalog): Promise<void> {
  await mkdir(folder, { recursive: true });
  await tools.addFiles(folder, await stampFiles(folder));
  tools.open();
}

type Listing = { tools?: unknown; stages?: Record<string, { tools?: unknown }> };

/** Of a sequence's steps, with their fallbacks and compensations. */
const toolsOfSteps = (steps: unknown): unknown[] =>
  [steps]
    .flat()
    .filter(isRecord)
    .flatMap((step) => [step.tool, ...toolsOfSteps(step.fallback), ...toolsOfSteps(step.compensate)]);

/** Code declares no tools, so those that its text has in quotes stand for them. */
const quotedIn = ({ run }: { run: unknown }): string[] => String(run).match(/(?<=['"`])[\w.-]+(?=['"`])/g) ?? [];

/** The next start or run would fail without a tool that an agent or a workflow names, so it cannot be taken away. */
export function keepListedTools(
  { tools, workflows }: Pick<Deployment, 'tools' | 'workflows'>,
  config: { agents?: Record<string, Listing>; workflows?: readonly unknown[] },
): void {
  const isAdded = (pattern: unknown): pattern is string =>
    typeof pattern === 'string' &&
    tools.select([pattern]).some(({ tags }) => tags?.some((tag) => tag.startsWith('console:')));
  function keep(whom: string, named: unknown[]): void {
    const listed = named.filter(isAdded);
    tools.checks.push(() => {
      const lost = listed.find((pattern) => tools.select([pattern]).length === 0);
      if (lost)
        throw new LongreinError('invalid_tool', `The config gives "${lost}" to ${whom}.`, 'Take it out there first.');
    });
  }
  for (const [name, agent] of Object.entries(config.agents ?? {}))
    keep(
      `the agent "${name}"`,
      [agent, ...Object.values(agent.stages ?? {})].flatMap((each) => each.tools),
    );
  for (const { name, steps } of (config.workflows ?? []).filter(isRecord))
    keep(`the workflow "${String(name)}"`, toolsOfSteps(steps));
  for (const [name, { versions }] of workflows) keep(`the workflow "${name}"`, versions.flatMap(quotedIn));
}

export function offerByTag({ agents }: Deployment): void {
  for (const agent of agents.values()) {
    const [own, added] = [agent.tools, `tag:${agentTag(agent.name)}`];
    agent.tools = own instanceof Function ? async (given) => [...(await own(given)), added] : [...own, added];
  }
}
