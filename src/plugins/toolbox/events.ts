import { defineEvents, recordOnly } from '../../kernel/runtime/fold/plugin-events.ts';

export type ToolboxEvent =
  /** The model's next answer is recorded with `tool`, where it wrote `asked`. */
  | { type: 'toolbox.routed'; asked: string; tool: string; by: 'alias' | 'near-miss' }
  | { type: 'toolbox.found'; tools: string[] };

export type ToolboxState = {
  /** The tools that searches have found, oldest first. They stay on offer. */
  found: string[];
};

const MOST_FOUND = 40;

export const toolboxEvents = defineEvents<ToolboxEvent, ToolboxState>({
  name: 'toolbox',
  version: 1,
  initial: () => ({ found: [] }),
  reducers: {
    'toolbox.routed': recordOnly,
    'toolbox.found'(own, { tools }) {
      // Known tools keep their place, so that a search that finds nothing new leaves the request's front as it was.
      const all = [...new Set([...own.found, ...tools])];
      const dropped = all.filter((name) => !tools.includes(name)).slice(0, Math.max(0, all.length - MOST_FOUND));
      own.found = all.filter((name) => !dropped.includes(name));
    },
  },
  details: {
    'toolbox.routed': ({ asked, tool }) => `${asked} was taken for ${tool}`,
    'toolbox.found': ({ tools }) => tools.join(', '),
  },
});
