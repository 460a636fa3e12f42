import type { Message } from '../../base/messages/message.ts';
import { defineEvents, recordOnly } from '../../kernel/runtime/fold/plugin-events.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import type { ContextEvent } from '../context/events.ts';
import { personalLines } from './store/note.ts';

/** `note` goes before the turn's message. Each of `recalled` names one version of a memory. */
export type MemoryEvent =
  | { type: 'memory.recalled'; recalled: string[]; note: string }
  /** The audit's entry for memories that the run was given. `object` lists their ids. */
  | { type: 'memory.read'; object: string; tiers?: string[]; sensitive?: string[] }
  /** These memories, and these runs' messages, have been forgotten. `edits` replace the messages of the history that held them, by place. */
  | { type: 'memory.withdrawn'; ids: string[]; turns?: string[]; edits: [at: number, message: Message][] };

export type MemoryState = {
  /** The versions that the model can still see, and so need not be shown again. */
  shown: Set<string>;
  /** Each of the user's memories that the model has ever been given, and so a summary may hold: in which runs, and as which version at first. */
  given: Map<string, { runs: string[]; version?: string }>;
  withdrawnTurns: Set<string>;
};

const idOf = (version: string): string => version.slice(0, version.lastIndexOf('@'));

function noteGiven({ given }: MemoryState, note: string, { run }: SessionState, versions: string[] = []): void {
  if (!run) return;
  for (const { id } of personalLines(note)) {
    const { runs = [], version = versions.find((each) => idOf(each) === id) } = given.get(id) ?? {};
    given.set(id, { runs: [...new Set([...runs, run.task.runId])], version });
  }
}

export const memoryEvents = defineEvents<MemoryEvent, MemoryState, ContextEvent>({
  name: 'memory',
  version: 4,
  initial: () => ({ shown: new Set(), given: new Map(), withdrawnTurns: new Set() }),
  reducers: {
    'memory.recalled'(own, { recalled, note }, session) {
      for (const version of recalled) own.shown.add(version);
      session.notes.push(note);
      noteGiven(own, note, session, recalled);
    },
    'memory.read': recordOnly,
    'tool.finished': (own, { result }, session) => noteGiven(own, result.content, session),
    'memory.withdrawn'({ shown, given, withdrawnTurns }, { ids, turns = [], edits }, session) {
      for (const id of ids) given.delete(id);
      for (const runId of turns) withdrawnTurns.add(runId);
      // Requests are cached by the history's array.
      session.history = [...session.history];
      for (const [at, message] of edits) if (session.history[at]) session.history[at] = Object.freeze(message);
      for (const version of shown) if (ids.includes(idOf(version))) shown.delete(version);
    },
    'context.compacted': ({ shown }) => shown.clear(),
    'context.replaced': ({ shown }) => shown.clear(),
  },
  modelOnly: ['memory.withdrawn'],
  details: {
    'memory.read': ({ object }) => object,
    'memory.recalled': ({ note }) => note,
    'memory.withdrawn': ({ ids }) => ids.join(', '),
  },
  spans: {
    'memory.recalled': ({ recalled }) => ({
      name: 'recall_memory',
      attributes: { 'longrein.memory.recalled': recalled.length },
    }),
  },
});
