import type { JournalEvent } from '../events.ts';
import type { SessionState } from '../state.ts';

/** `note` goes before the turn's message. Each of `recalled` names one version of a memory. */
export type MemoryEvent = { type: 'memory.recalled'; recalled: string[]; note: string };

/** The versions that the model can still see, and so need not be shown again. */
export type MemoryState = { shown: Set<string> };

export const initialMemoryState = (): MemoryState => ({ shown: new Set() });

/** Sees every event, after the kernel's own fold has. */
export function foldMemory({ memory, notes }: SessionState, event: JournalEvent): void {
  if (event.type === 'context.compacted' || event.type === 'context.replaced') memory.shown.clear();
  if (event.type !== 'memory.recalled') return;
  for (const version of event.recalled) memory.shown.add(version);
  notes.push(event.note);
}
