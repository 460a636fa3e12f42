// Which tools a user may see and call without an agent in between.
import type { Deployment } from '../../config/deployment.ts';
import type { User } from '../../security/identity.ts';
import { isGranted } from '../../security/permissions.ts';
import { findBar } from '../../tools/registry.ts';
import type { Tool } from '../../tools/tool.ts';

const CALL_ANY_TOOL = 'tools:call';

/**
 * A tool that names no permission may be meant for a workflow, a late stage or a fallback alone. So a user who acts
 * for themselves reaches it only if they could have an agent call it at once.
 */
async function exposedTo(user: User, deployment: Deployment): Promise<(tool: Tool) => boolean> {
  const { agents, workflows, tools, roles } = deployment;
  if (agents.size + workflows.size === 0 || isGranted(roles, user, CALL_ANY_TOOL)) return () => true;
  const offered = new Set<Tool>();
  for (const agent of agents.values()) {
    const listed = agent.stages?.values().next().value?.tools ?? agent.tools;
    const patterns = listed instanceof Function ? await listed({ user: structuredClone(user) }) : listed;
    for (const tool of tools.select(patterns)) offered.add(tool);
  }
  return (tool) => offered.has(tool) || Boolean(tool.permissions?.length);
}

export async function visibleTo(
  user: User,
  isViewer: boolean,
  deployment: Deployment,
): Promise<(tool: Tool) => boolean> {
  const isExposed = isViewer ? await exposedTo(user, deployment) : () => true;
  return (tool) => isExposed(tool) && !findBar(tool, user, deployment.roles);
}
