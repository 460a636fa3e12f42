// Who may start a workflow or an agent, and with what input.
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { copyData, toStorable } from '../../base/json.ts';
import { missingPermission, type Roles } from '../../base/permissions.ts';
import type { WorkflowVersion } from './workflow.ts';

type Guarded = { name: string; permissions?: readonly string[] };

/** For a user's own task. An agent is open unless it names permissions, and a workflow is closed. */
export function checkMayStart(roles: Roles, user: User, kind: 'agent' | 'workflow', target: Guarded): void {
  const forbidden = (hint: string) =>
    new LongreinError('forbidden', `"${user.id}" may not start the ${kind} "${target.name}".`, hint);
  if (kind === 'workflow' && !target.permissions)
    throw forbidden('Give the workflow `permissions`. An empty list opens it to all users.');
  const missing = missingPermission(roles, user, target);
  if (missing) throw forbidden(`That takes the permission "${missing}".`);
}

/** The input as the schema reads it, with its defaults. */
export async function readInput({ name, input: schema }: WorkflowVersion, input: unknown): Promise<unknown> {
  if (!schema) return input;
  const read = await schema.validate(copyData(input));
  if (!read.issues) return toStorable(read.value);
  const problem = `The input of the workflow "${name}" is wrong: ${read.issues.join('; ')}.`;
  throw new LongreinError('invalid_task', problem, "Make it fit the workflow's `inputSchema`.");
}
