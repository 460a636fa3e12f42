import type { JournalEvent } from '../../kernel/runtime/events.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';

/** `note` goes before the turn's message. Each of `recalled` names one version of a memory. */
export type MemoryEvent = { type: 'memory.recalled'; recalled: string[]; note: string };

export type MemoryState = {
  /** The versions that the model can still see, and so need not be shown again. */
  shown: Set<string>;
  hasImportedResults?: true;
};

/** What brought outside text into the session. Nothing is known of the tools in an imported history. */
export const outsideTextIn = ({ guards, memory }: SessionState): string | undefined =>
  guards.untrustedBy ?? (memory.hasImportedResults && 'an imported history');

export const initialMemoryState = (): MemoryState => ({ shown: new Set() });

/** Sees every event, after the kernel's own fold has. */
export function foldMemory({ memory, notes }: SessionState, event: JournalEvent): void {
  if (event.type === 'context.compacted' || event.type === 'context.replaced') memory.shown.clear();
  if (event.type === 'messages.imported' && event.messages.some(({ role }) => role === 'tool'))
    memory.hasImportedResults = true;
  if (event.type !== 'memory.recalled') return;
  for (const version of event.recalled) memory.shown.add(version);
  notes.push(event.note);
}
