import { isLocal, type User } from '../base/identity.ts';
import { isGranted, type Roles } from '../base/permissions.ts';
import { fitsWildcard } from '../base/wildcard.ts';
import type { Tool } from './tool.ts';

const TAG = 'tag:';
// An agent's `tools` may be a function, which can make a new pattern for every user.
const MOST_KEPT_PATTERNS = 1000;

export class ToolRegistry {
  #all: readonly Tool[] = [];
  #byName = new Map<string, Tool>();
  #byAlias = new Map<string, Tool>();
  readonly #byPattern = new Map<string, readonly Tool[]>();

  constructor(tools: readonly Tool[]) {
    this.replace(tools);
  }

  /** Calls in flight keep the tool that they started with. */
  replace(tools: readonly Tool[]): void {
    this.#all = tools;
    this.#byName = new Map(tools.map((tool) => [tool.name, tool]));
    this.#byAlias = new Map(tools.flatMap((tool) => (tool.aliases ?? []).map((alias) => [alias, tool] as const)));
    this.#byPattern.clear();
  }

  /** The same array until the tools change. */
  get all(): readonly Tool[] {
    return this.#all;
  }

  get(name: string): Tool | undefined {
    return this.#byName.get(name);
  }

  /** By name or alias. */
  find(name: string): Tool | undefined {
    return this.#byName.get(name) ?? this.#byAlias.get(name);
  }

  names(): string[] {
    return [...this.#byName.keys()];
  }

  /** The tools that names, globs or `tag:NAME` stand for, in a fixed order, which keeps requests cacheable. */
  select(patterns: readonly string[]): Tool[] {
    return [...new Set(patterns.flatMap((pattern) => this.find(pattern) ?? this.#matching(pattern)))];
  }

  #matching(pattern: string): readonly Tool[] {
    const known = this.#byPattern.get(pattern);
    if (known) return known;
    const tag = pattern.startsWith(TAG) && pattern.slice(TAG.length);
    const tools = this.#all.filter((tool) => (tag ? tool.tags?.includes(tag) : fitsWildcard(pattern, tool.name)));
    if (this.#byPattern.size >= MOST_KEPT_PATTERNS) this.#byPattern.clear();
    this.#byPattern.set(pattern, tools);
    return tools;
  }
}

/** Why this user may not call the tool, if they may not. */
export function findBar(tool: Tool, user: User, roles: Roles): string | undefined {
  if (tool.tenant !== undefined && tool.tenant !== user.tenant) return 'it is not for this user';
  if (tool.authRequired && isLocal(user)) return 'it needs a signed-in user';
  const missing = tool.permissions?.find((permission) => !isGranted(roles, user, permission));
  return missing && `the user lacks the permission "${missing}"`;
}
