import { defineEvents } from '../../kernel/runtime/fold/plugin-events.ts';
import type { ContextEvent } from '../context/events.ts';

/** `note` goes before the turn's message. Each of `recalled` names one version of a memory. */
export type MemoryEvent = { type: 'memory.recalled'; recalled: string[]; note: string };

export type MemoryState = {
  /** The versions that the model can still see, and so need not be shown again. */
  shown: Set<string>;
};

export const memoryEvents = defineEvents<MemoryEvent, MemoryState, ContextEvent>({
  name: 'memory',
  version: 1,
  initial: () => ({ shown: new Set() }),
  reducers: {
    'memory.recalled'({ shown }, { recalled, note }, { notes }) {
      for (const version of recalled) shown.add(version);
      notes.push(note);
    },
    'context.compacted': ({ shown }) => shown.clear(),
    'context.replaced': ({ shown }) => shown.clear(),
  },
  details: { 'memory.recalled': ({ note }) => note },
  spans: {
    'memory.recalled': ({ recalled }) => ({
      name: 'recall_memory',
      attributes: { 'longrein.memory.recalled': recalled.length },
    }),
  },
});
