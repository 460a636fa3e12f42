// How the tools that were added in the console join the config's own.
import { mkdir } from 'node:fs/promises';
import { LongreinError } from '../../base/errors.ts';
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

/** The next start would fail without a tool that an agent's config lists, so such a tool cannot be taken away. */
export function keepListedTools({ tools }: Deployment, agents: ReadonlyMap<string, Listing>): void {
  const isAdded = (pattern: unknown): pattern is string =>
    typeof pattern === 'string' &&
    tools.select([pattern]).some(({ tags }) => tags?.some((tag) => tag.startsWith('console:')));
  for (const [name, agent] of agents) {
    const listed = [agent, ...Object.values(agent.stages ?? {})].flatMap((each) => each.tools).filter(isAdded);
    tools.checks.push(() => {
      const lost = listed.find((pattern) => tools.select([pattern]).length === 0);
      if (lost)
        throw new LongreinError(
          'invalid_tool',
          `The config gives "${lost}" to the agent "${name}".`,
          'Take it out there first.',
        );
    });
  }
}

export function offerByTag({ agents }: Deployment): void {
  for (const agent of agents.values()) {
    const [own, added] = [agent.tools, `tag:${agentTag(agent.name)}`];
    agent.tools = own instanceof Function ? async (given) => [...(await own(given)), added] : [...own, added];
  }
}
