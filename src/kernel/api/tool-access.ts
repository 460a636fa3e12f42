// Which tools a user may see and call without an agent in between.
import type { User } from '../../base/identity.ts';
import { isGranted } from '../../base/permissions.ts';
import { findBar } from '../../tools/registry.ts';
import type { Tool } from '../../tools/tool.ts';
import type { Deployment } from '../deployment.ts';

export const CALL_ANY_TOOL = 'tools:call';

/**
 * A tool that names no permission may be meant for a workflow, a late stage or a fallback alone. So a user who acts
 * for themselves reaches it only if they could have an agent call it at once. The same goes for any tool of a later stage.
 */
async function exposedTo(user: User, deployment: Deployment): Promise<(tool: Tool) => boolean> {
  const { agents, workflows, tools, roles } = deployment;
  if (agents.size + workflows.size === 0 || isGranted(roles, user, CALL_ANY_TOOL)) return () => true;
  const [offered, staged] = [new Set<Tool>(), new Set<Tool>()];
  for (const agent of agents.values()) {
    const lists = agent.stages?.size
      ? Array.from(agent.stages.values(), (stage) => stage.tools ?? agent.tools)
      : [agent.tools];
    for (const [index, listed] of lists.entries()) {
      const patterns = listed instanceof Function ? await listed({ user: structuredClone(user) }) : listed;
      for (const tool of tools.select(patterns)) (index === 0 ? offered : staged).add(tool);
    }
  }
  return (tool) => offered.has(tool) || (Boolean(tool.permissions?.length) && !staged.has(tool));
}

export async function visibleTo(
  user: User,
  isViewer: boolean,
  deployment: Deployment,
): Promise<(tool: Tool) => boolean> {
  const isExposed = isViewer ? await exposedTo(user, deployment) : () => true;
  return (tool) => isExposed(tool) && !findBar(tool, user, deployment.roles);
}
