// What is valid, and yet most likely not what was meant.
import { distance } from 'fastest-levenshtein';
import { LOCAL_USER } from '../../base/identity.ts';
import { isGranted, PERMISSIONS } from '../../base/permissions.ts';
import { suggest } from '../../base/spelling.ts';
import { fitsWildcard } from '../../base/wildcard.ts';
import { oneLine } from '../../kernel/cli/terminal.ts';
import { findWarnings } from '../../tools/review.ts';
import type { Project } from '../harness.ts';

const BUILT_IN = Object.keys(PERMISSIONS);
const areaOf = (permission: string): string => permission.split(':')[0] ?? '';

/** A workflow's code may ask for any permission, so only a grant that is close to one of Longrein's own is doubted. */
function concernsOfGrants({ roles, tools, agents, workflows }: Project): string[] {
  const asked = [
    ...BUILT_IN,
    ...[...tools.all, ...agents.values(), ...workflows.values()].flatMap(({ permissions = [] }) => permissions),
    ...tools.all.flatMap(({ approval, fieldPermissions = {} }) => [
      approval?.by,
      approval?.escalate?.by,
      ...Object.values(fieldPermissions),
    ]),
  ];
  return [...roles].flatMap(([role, grants]) =>
    grants.flatMap((grant) => {
      if (asked.some((each) => each !== undefined && fitsWildcard(grant, each))) return [];
      const choices = grant.endsWith(':*') ? BUILT_IN.map((each) => `${areaOf(each)}:*`) : BUILT_IN;
      const close = choices.filter((each) => distance(each, grant.toLowerCase()) <= 2);
      const meant = close.length > 0 ? close : choices.filter((each) => areaOf(each) === areaOf(grant));
      if (meant.length === 0) return [];
      return `The role "${role}" grants "${grant}", which is not one of Longrein's permissions. ${suggest(grant, meant)}`;
    }),
  );
}

export function concernsOfConfig(project: Project): string[] {
  const { plugins, tools, roles } = project;
  const ofPlugins = plugins.flatMap(({ checks }) => checks?.warnings?.() ?? []);
  const ofTools = tools.all.flatMap((tool) => findWarnings(tool, roles));
  return [...ofPlugins, ...concernsOfGrants(project), ...ofTools.map(({ tool, message }) => `${tool} ${message}`)];
}

/** A role need not be listed, since a plug-in may use it only to share data. */
export const concernsOfRoles = ({ roles }: Project, given: readonly string[] = []): string[] =>
  given
    .filter((role) => roles.size > 0 && !roles.has(role))
    .map((role) => `"${role}" is not under \`roles\`, so it grants no permission. ${suggest(role, roles.keys())}`);

/** A model that is not offered a tool only says that it cannot help, which leaves no trace of the cause. */
export function concernsOfNoRole({ agents, tools, roles }: Project, name?: string): string[] {
  const agent = name === undefined && agents.size === 1 ? agents.values().next().value : agents.get(name ?? '');
  if (!agent || typeof agent.tools === 'function') return [];
  const hidden = tools.select(agent.tools).filter(({ permissions }) => permissions?.length);
  const needed = hidden.flatMap(({ permissions = [] }) => permissions);
  const useful = [...roles.keys()].filter((role) =>
    needed.some((each) => isGranted(roles, { ...LOCAL_USER, roles: [role] }, each)),
  );
  if (useful.length === 0) return [];
  const names = oneLine(hidden.map((tool) => tool.name).join(', '), 160);
  return [`A user with no role is not offered ${names}. Add --role ${useful.join(' or ')}.`];
}
