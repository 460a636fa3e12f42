import type { Clock } from '../../base/clock.ts';
import { configError } from '../../base/config/source.ts';
import type { Log } from '../../base/log.ts';
import type { RetryPolicy } from '../../base/resilience/retry.ts';
import { suggest } from '../../base/spelling.ts';
import type { KindContext } from '../kinds/kind.ts';
import type { Tool } from '../tool.ts';
import { type BuildContext, buildTool } from './build.ts';
import type { DeclareContext, Opened } from './declare.ts';
import type { Placed } from './files.ts';
import type { Kinds } from './kinds.ts';
import type { Declaration } from './schema.ts';

/** The tools of one entry. */
export type Group = { tools: readonly Tool[]; wrong: BuildContext['wrong'] };

/** The tools that are loaded, replaced and closed together: those of one file, or of the config itself. */
export type ToolSet = { groups: Group[]; opened?: readonly Opened[]; close(): Promise<void> };

export type Surroundings = {
  kinds: Kinds;
  retry: RetryPolicy;
  clock: Clock;
  log: Log;
  code?: KindContext['code'];
  probedTags: (name: string) => Promise<readonly string[]>;
  /** A source, such as an MCP server, has a new list. */
  onChange(group: Group, tools: Tool[]): void;
};

/** Leaves nothing open if it fails. */
export async function openToolSet(entries: readonly Placed[], surroundings: Surroundings): Promise<ToolSet> {
  const opened: Opened[] = [];
  async function close(): Promise<void> {
    await Promise.allSettled(opened.map(async (each) => each.close?.()));
  }
  const groups: Group[] = [];
  try {
    for (const { entry, source, path } of entries) {
      const wrong: Group['wrong'] = (problem, hint, key) =>
        configError(source, key ? [...path, key] : path, problem, hint);
      const context: DeclareContext = { ...surroundings, folder: source.folder, wrong, keep: (it) => opened.push(it) };
      const group: Group = { tools: [], wrong };
      groups.push(group);
      if ('execute' in entry) group.tools = [await buildTool(entry, context)];
      else if ('use' in entry) group.tools = [await (await import('./declare.ts')).declareReadyMade(entry, context)];
      else if ('description' in entry)
        group.tools = [await (await import('./declare.ts')).declareTool(entry as Declaration, context)];
      else {
        const { openSource } = await import('./sources.ts');
        group.tools = await openSource(entry, context, (tools) => surroundings.onChange(group, tools));
      }
    }
  } catch (error) {
    await close();
    throw error;
  }
  return { groups, opened, close };
}

/** The tools of all shelves. Throws unless their names, aliases and fallbacks agree. */
export function gather(shelves: Iterable<ToolSet>): Tool[] {
  const groups = [...shelves].flatMap((toolSet) => toolSet.groups);
  const named = new Map<string, Tool>();
  for (const { tools, wrong } of groups) {
    for (const tool of tools) {
      for (const name of new Set([tool.name, ...(tool.aliases ?? [])])) {
        const other = named.get(name);
        if (other?.name === tool.name)
          throw wrong(`two tools are named "${name}".`, 'Rename one, or give an imported set a `prefix`.', 'name');
        if (other) throw wrong(`"${name}" names both ${other.name} and ${tool.name}.`, 'Remove that alias.', 'aliases');
        named.set(name, tool);
      }
    }
  }
  for (const { tools, wrong } of groups) for (const tool of tools) checkFallbacks(tool, named, wrong);
  return groups.flatMap((group) => group.tools);
}

function checkFallbacks(tool: Tool, named: ReadonlyMap<string, Tool>, wrong: Group['wrong']): void {
  const passed = new Set([tool.name]);
  for (let name = tool.fallback; name !== undefined; name = named.get(name)?.fallback) {
    if (named.get(name)?.name !== name) {
      const hint = suggest(named.get(name)?.name ?? name, new Set(named.values().map((each) => each.name)));
      throw wrong(`the fallback "${name}" is not a tool.`, hint, 'fallback');
    }
    if (passed.has(name)) {
      const hint = `Remove the \`fallback\` that names ${name}.`;
      throw wrong(`the fallbacks of ${tool.name} lead in a circle.`, hint, 'fallback');
    }
    passed.add(name);
  }
}
