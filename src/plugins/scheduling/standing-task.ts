// A task in the config, for a schedule or an event to start.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { configError, type Path } from '../../base/config/source.ts';
import type { User } from '../../base/identity.ts';
import { suggest } from '../../base/spelling.ts';
import type { Deployment } from '../../kernel/deployment.ts';

export type StandingTask = z.output<typeof standingTask>;

export const priority = field.number(
  'a whole number from -1000 to 1000',
  (value) => Number.isInteger(value) && Math.abs(value) <= 1000,
);

export const standingTask = z.strictObject({
  /** May be left out where the config has only one. */
  agent: field.name.optional(),
  /** Runs this in place of an agent. */
  workflow: field.name.optional(),
  /** Text, or data that an agent gets as JSON. */
  input: z.unknown().optional(),
  /** Whom it runs as. `local`, who has no roles, by default. */
  user: z
    .strictObject({
      /** Unique within the tenant. */
      id: field.name,
      /** Names under the config's `roles`. */
      roles: field.listOf(field.name).optional(),
      /** The organisation that the user belongs to. */
      tenant: field.name.optional(),
      /** Further facts, for `bind`, tools and hooks. */
      claims: (z.record(z.string(), z.unknown()) as z.ZodType<Record<string, unknown>, User['claims']>).optional(),
    })
    .optional(),
  /** The conversation that it goes on with. */
  session: field.name.optional(),
  /** Laid over the config's and the agent's. */
  limits: field.limits.optional(),
  /** Among queued tasks, the higher starts first. 0 by default. */
  priority: priority.optional(),
});

/** So that a wrong name is found at the start, and not at three in the morning. */
export function checkTarget({ agent, workflow }: StandingTask, path: Path, deployment: Deployment): void {
  const { agents, workflows, source } = deployment;
  if (agent !== undefined && workflow !== undefined)
    throw configError(source, path, 'the task names an agent and a workflow.', 'Keep one of them.');
  if (agent !== undefined && !agents.has(agent))
    throw configError(source, [...path, 'agent'], `"${agent}" is not an agent.`, suggest(agent, agents.keys()));
  if (workflow !== undefined && !workflows.has(workflow)) {
    const hint = suggest(workflow, workflows.keys());
    throw configError(source, [...path, 'workflow'], `"${workflow}" is not a workflow.`, hint);
  }
  if ((agent ?? workflow) === undefined && agents.size !== 1)
    throw configError(source, path, 'the task does not say who is to do it.', 'Add `agent` or `workflow`.');
}
