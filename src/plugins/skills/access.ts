// Which skills there are, and who may use which.
import { resolve } from 'node:path';
import { configError, type Path } from '../../base/config/source.ts';
import type { User } from '../../base/identity.ts';
import { suggest } from '../../base/spelling.ts';
import { fitsWildcard } from '../../base/wildcard.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import { isFolder } from '../../sandbox/view.ts';
import type { SkillSettings } from './config.ts';
import { digestOf, readSkills, type Skill } from './library.ts';

export type Access = { digest: string; warnings: string[]; skillsOf(this: void, agent: string, user: User): Skill[] };

export function openSkills(
  { folder: folders, roles = {} }: SkillSettings,
  agents: ReadonlyMap<string, { skills?: readonly string[] }>,
  { source }: Deployment,
): Access {
  const skills = folders.flatMap((folder) => {
    const path = resolve(source.folder, folder);
    if (isFolder(path)) return readSkills(path);
    throw configError(
      source,
      ['skills'],
      `there is no folder ${folder}.`,
      `A relative path starts at ${source.folder}.`,
    );
  });
  const names = skills.map(({ name }) => name);
  for (const [index, { name, file }] of skills.entries()) {
    const first = skills[names.indexOf(name)]!;
    if (first !== skills[index])
      throw configError(source, ['skills'], `${first.file} and ${file} are both named "${name}".`, 'Rename one.');
  }
  // A misspelt pattern under `roles` would leave its skill open to all.
  function matching(pattern: string, path: Path): Skill[] {
    const found = skills.filter(({ name }) => fitsWildcard(pattern, name));
    if (found.length > 0 || pattern === '*') return found;
    const hint = names.length > 0 ? suggest(pattern, names) : 'Name a folder that holds skills under `skills`.';
    throw configError(source, path, `no skill fits "${pattern}".`, hint);
  }
  const limits = Object.entries(roles).map(([pattern, needed]) => ({
    limited: matching(pattern, ['skills', 'roles', pattern]),
    needed,
  }));
  const byAgent = new Map<string, Skill[]>();
  for (const [agent, { skills: patterns = [] }] of agents)
    byAgent.set(agent, [...new Set(patterns.flatMap((pattern) => matching(pattern, ['agents', agent, 'skills'])))]);

  const warnings = skills.flatMap(({ departures }) => departures);
  if (skills.length === 0) warnings.push('No folder under `skills` holds a SKILL.md.');
  else if (byAgent.values().every(({ length }) => length === 0))
    warnings.push("No agent uses the skills. List them under an agent's `skills`, or write `skills: ['*']` there.");
  return {
    digest: digestOf(skills),
    warnings,
    skillsOf: (agent, user) =>
      (byAgent.get(agent) ?? []).filter((skill) =>
        limits.every(
          ({ limited, needed }) => !limited.includes(skill) || needed.some((it) => user.roles?.includes(it)),
        ),
      ),
  };
}
