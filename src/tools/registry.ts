import { isLocal, type User } from '../security/identity.ts';
import { isGranted, type Roles } from '../security/permissions.ts';
import { fitsWildcard } from '../wildcard.ts';
import type { Tool } from './tool.ts';

export class ToolRegistry {
  readonly #tools: ReadonlyMap<string, Tool>;

  constructor(tools: readonly Tool[]) {
    this.#tools = new Map(tools.map((tool) => [tool.name, tool]));
  }

  get(name: string): Tool | undefined {
    return this.#tools.get(name);
  }

  names(): string[] {
    return [...this.#tools.keys()];
  }

  /** The tools that names or globs stand for, in a fixed order, which keeps requests cacheable. */
  select(patterns: readonly string[]): Tool[] {
    const matching = (pattern: string): Tool[] =>
      pattern.includes('*')
        ? [...this.#tools.values()].filter((tool) => fitsWildcard(pattern, tool.name))
        : [this.#tools.get(pattern) ?? []].flat();
    return [...new Set(patterns.flatMap(matching))];
  }
}

/** Why this user may not call the tool, if they may not. */
export function findBar(tool: Tool, user: User, roles: Roles): string | undefined {
  if (tool.authRequired && isLocal(user)) return 'it needs a signed-in user';
  const missing = tool.permissions?.find((permission) => !isGranted(roles, user, permission));
  return missing && `the user lacks the permission "${missing}"`;
}
