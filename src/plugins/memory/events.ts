import type { Message } from '../../base/messages/message.ts';
import { defineEvents } from '../../kernel/runtime/fold/plugin-events.ts';
import type { ContextEvent } from '../context/events.ts';

/** `note` goes before the turn's message. Each of `recalled` names one version of a memory. */
export type MemoryEvent =
  | { type: 'memory.recalled'; recalled: string[]; note: string }
  /** These memories have been forgotten. `edits` replace the messages of the history that held them, by place. */
  | { type: 'memory.withdrawn'; ids: string[]; edits: [at: number, message: Message][] };

export type MemoryState = {
  /** The versions that the model can still see, and so need not be shown again. */
  shown: Set<string>;
};

export const memoryEvents = defineEvents<MemoryEvent, MemoryState, ContextEvent>({
  name: 'memory',
  version: 2,
  initial: () => ({ shown: new Set() }),
  reducers: {
    'memory.recalled'({ shown }, { recalled, note }, { notes }) {
      for (const version of recalled) shown.add(version);
      notes.push(note);
    },
    'memory.withdrawn'({ shown }, { ids, edits }, session) {
      // Requests are cached by the history's array.
      session.history = [...session.history];
      for (const [at, message] of edits) if (session.history[at]) session.history[at] = Object.freeze(message);
      for (const version of shown) if (ids.includes(version.slice(0, version.lastIndexOf('@')))) shown.delete(version);
    },
    'context.compacted': ({ shown }) => shown.clear(),
    'context.replaced': ({ shown }) => shown.clear(),
  },
  modelOnly: ['memory.withdrawn'],
  details: { 'memory.recalled': ({ note }) => note, 'memory.withdrawn': ({ ids }) => ids.join(', ') },
  spans: {
    'memory.recalled': ({ recalled }) => ({
      name: 'recall_memory',
      attributes: { 'longrein.memory.recalled': recalled.length },
    }),
  },
});
