import type { JournalEvent } from '../../kernel/runtime/events.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';

export type ToolboxEvent =
  /** The model's next answer is recorded with `tool`, where it wrote `asked`. */
  | { type: 'toolbox.routed'; asked: string; tool: string; by: 'alias' | 'near-miss' }
  | { type: 'toolbox.found'; tools: string[] };

export type ToolboxState = {
  /** The tools that searches have found, oldest first. They stay on offer. */
  found: string[];
};

const MOST_FOUND = 40;

export const initialToolboxState = (): ToolboxState => ({ found: [] });

export function foldToolbox({ toolbox }: SessionState, event: JournalEvent): void {
  if (event.type !== 'toolbox.found') return;
  // Known tools keep their place, so that a search that finds nothing new leaves the request's front as it was.
  const all = [...new Set([...toolbox.found, ...event.tools])];
  const dropped = all.filter((name) => !event.tools.includes(name)).slice(0, Math.max(0, all.length - MOST_FOUND));
  toolbox.found = all.filter((name) => !dropped.includes(name));
}
