// An agent with many tools is offered a search, and then the tools that it finds, instead of every schema.
import { isRecord } from '../../base/json.ts';
import type { RunScope, Middleware } from '../../kernel/runtime/scope.ts';
import type { ToolSpec } from '../../models/model.ts';
import type { ToolSearch } from '../../tools/search/search.ts';
import { DEFAULT_TIMEOUT_MS, type Tool } from '../../tools/tool.ts';
import { toolboxEvents } from './events.ts';

export type SearchPolicy = {
  /** With more tools than this, the model searches for them. 40 by default. */
  above: number;
  /** How many one search finds. 8 by default. */
  limit: number;
  /** Tools that are offered without a search. */
  always: readonly string[];
};

export const DEFAULT_SEARCH: SearchPolicy = { above: 40, limit: 8, always: [] };

// The first search embeds every tool. That goes on meanwhile, and a later search gains from it.
const PATIENCE_MS = 5000;
const LONGEST_SUMMARY = 300;

const SEARCH_SPEC: ToolSpec = {
  name: 'search_tools',
  description:
    'You have many more tools than are listed. This finds them, and those that it finds become callable. ' +
    'Search before you say that something cannot be done.',
  inputSchema: {
    type: 'object',
    properties: {
      query: { type: 'string', description: 'What you need to do, in a few words, or the name of a tool.' },
    },
    required: ['query'],
  },
};

// For a config that has a tool of its own by that name.
const SPARE_SPEC: ToolSpec = { ...SEARCH_SPEC, name: 'longrein_search_tools' };

function searchTool(scope: RunScope, among: readonly Tool[], limit: number, search: () => Promise<ToolSearch>): Tool {
  const spec = scope.services.tools.find(SEARCH_SPEC.name) ? SPARE_SPEC : SEARCH_SPEC;
  return {
    name: spec.name,
    spec,
    effect: 'read',
    keepsPlaceholders: true,
    timeoutMs: DEFAULT_TIMEOUT_MS,
    retry: { attempts: 0, delayMs: 0 },
    validate: (input) =>
      isRecord(input) && typeof input.query === 'string' ? { value: input } : { issues: ['query: must be text'] },
    async execute(args, { signal }) {
      const { query } = args as { query: string };
      const allowed = new Set(among.map((tool) => tool.name));
      const patience = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
      const found = await (await search()).find(query, (tool) => allowed.has(tool.name), limit, patience);
      signal.throwIfAborted();
      if (found.length === 0) return 'No tool fits. Try other words.';
      toolboxEvents.append(scope, { type: 'toolbox.found', tools: found.map(({ tool }) => tool.name) });
      return found.map(({ tool }) => ({
        name: tool.name,
        description: tool.spec.description.slice(0, LONGEST_SUMMARY),
      }));
    },
  };
}

export function offering(
  policyOf: (agent: string) => SearchPolicy,
  search: () => Promise<ToolSearch>,
): NonNullable<Middleware['tools']> {
  return (scope, offered) => {
    const { above, limit, always } = policyOf(scope.run.task.name);
    if (offered.length <= above) return offered;
    const { tools } = scope.services;
    const kept = new Set(tools.select(always));
    // What a plug-in has added, such as a hand-over, is not in the registry and could not be found.
    const listed = offered.filter((tool) => kept.has(tool) || !tools.get(tool.name));
    const found = toolboxEvents
      .of(scope.session.state)
      .found.flatMap((name) => offered.find((tool) => tool.name === name) ?? []);
    const finder = searchTool(scope, offered, limit, search);
    return [...listed, finder, ...found.filter((tool) => !kept.has(tool))];
  };
}
