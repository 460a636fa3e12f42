// What a session has been told, and by whom. It is kept beside the history, so a summary cannot change a source.
import { mapFields } from '../../base/field-paths.ts';
import { toText } from '../../base/json.ts';
import type { ToolCall } from '../../base/messages/message.ts';
import type { AcceptedTask } from '../../kernel/runtime/events.ts';
import { defineEvents } from '../../kernel/runtime/fold/plugin-events.ts';
import { ATTACHMENT, outsideTextIn } from '../../kernel/runtime/outside-text.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import type { ContextEvent } from '../context/events.ts';

export type ProvenanceEvent =
  /** Calls were sent back for these reasons, each of which counts only once. */
  | { type: 'provenance.questioned'; keys: string[] }
  /** After outside text: the fields of a write whose values all have trusted sources. */
  | { type: 'provenance.traced'; callId: string; fields: { field: string; sources: string[] }[] };

type Call = {
  tool: string;
  /** Its arguments. */
  asked: string;
  /** The outside text that it read on its way, such as an artifact's. */
  read?: string;
  /** The session of the agent that it delegated to. */
  child?: string;
  traced?: string[];
};

/** `order` counts up through the session. A tool's trust is not kept here, since the config says it. */
export type Told = { order: number; text: string } & (
  | { by: 'person'; name: string; untrusted?: AcceptedTask['untrusted']; untrustedBy?: string }
  | { by: 'outside'; name: string }
  | { by: 'memory' }
  /** `isClean`: the session held no outside text yet. */
  | ({ by: 'tool'; isOk: boolean; isClean: boolean } & Call)
  /** The untraced arguments of a write that was made after outside text. */
  | { by: 'model' }
);

type Shelf = { told: Told[]; chars: number };

export type ProvenanceState = {
  count: number;
  /** Apart, so that no flood of results pushes out the user's words. */
  shelves: Record<'people' | 'results' | 'writes', Shelf>;
  open: Map<string, Call>;
  /** For each reason, how many calls the session had made when it was given. */
  questioned: Map<string, number>;
};

/** The oldest texts go first. A value from one of them then counts as untraced. */
export const MOST_CHARS = { people: 64_000, results: 192_000, writes: 64_000 };
const CHARS_OF_AN_ENTRY = 100;
const LONGEST_ARGUMENTS = 16_000;
const MOST_KEYS = 256;

const sizeOf = (told: Told): number => CHARS_OF_AN_ENTRY + told.text.length + ('asked' in told ? told.asked.length : 0);

type Unnumbered<Each = Told> = Each extends Told ? Omit<Each, 'order'> : never;

function keep(own: ProvenanceState, given: Unnumbered): void {
  if (given.text === '' || given.text === '{}') return;
  const place = given.by === 'model' ? 'writes' : given.by === 'person' && !given.untrusted ? 'people' : 'results';
  const shelf = own.shelves[place];
  const told = { ...given, order: own.count++, text: given.text.slice(0, MOST_CHARS[place] / 2) };
  shelf.told.push(told);
  shelf.chars += sizeOf(told);
  while (shelf.chars > MOST_CHARS[place]) shelf.chars -= sizeOf(shelf.told.shift()!);
}

function keepInput(own: ProvenanceState, session: SessionState, task: AcceptedTask, input: unknown): void {
  const { parent, untrusted } = task;
  // A model wrote this task after it had read outside text. Its values are traced in the parent's session.
  if (parent && task.untrustedBy !== undefined) return;
  const told = { by: 'person', name: parent ? 'the delegated task' : 'the user', text: toText(input ?? '') } as const;
  if (!untrusted) return keep(own, told);
  const untrustedBy = task.untrustedBy ?? `the task's ${untrusted === true ? 'input' : untrusted.join(' or ')}`;
  session.untrustedBy ??= untrustedBy;
  keep(own, { ...told, untrusted, untrustedBy });
}

function setLatest<Value>(map: Map<string, Value>, key: string, value: Value): void {
  map.set(key, value);
  if (map.size > MOST_KEYS) map.delete(map.keys().next().value!);
}

function open(own: ProvenanceState, callId: string, tool: string, asked: string): void {
  // Arguments that are too long to keep could be echoed unnoticed.
  const read = asked.length > LONGEST_ARGUMENTS ? `the result of ${tool}` : undefined;
  setLatest(own.open, callId, { read, ...own.open.get(callId), tool, asked: asked.slice(0, LONGEST_ARGUMENTS) });
}

function openAll(own: ProvenanceState, calls: readonly ToolCall[] = []): void {
  for (const call of calls) open(own, call.id, call.name, call.arguments);
}

function finish(own: ProvenanceState, session: SessionState, callId: string, text: string, isOk: boolean): void {
  const call = own.open.get(callId);
  own.open.delete(callId);
  if (call) keep(own, { by: 'tool', ...call, text, isOk, isClean: outsideTextIn(session) === undefined });
}

/** The memory plug-in's event, if that is there. */
type Recalled = { type: 'memory.recalled'; note: string };

export const provenanceEvents = defineEvents<ProvenanceEvent, ProvenanceState, ContextEvent | Recalled>({
  name: 'provenance',
  version: 3,
  initial: () => ({
    count: 0,
    shelves: { people: { told: [], chars: 0 }, results: { told: [], chars: 0 }, writes: { told: [], chars: 0 } },
    open: new Map(),
    questioned: new Map(),
  }),
  reducers: {
    'provenance.questioned'({ questioned }, { keys }, { callsNumbered }) {
      for (const key of keys) setLatest(questioned, key, callsNumbered);
    },
    'provenance.traced'(own, { callId, fields }) {
      Object.assign(own.open.get(callId) ?? {}, { traced: fields.map(({ field }) => field) });
    },
    'run.prepared'(own, _event, session) {
      const { run } = session;
      if (run && !run.task.followUp && !run.task.afterHold) keepInput(own, session, run.task, run.input);
    },
    'message.joined': (own, { task, input = task.input }, session) => keepInput(own, session, task, input),
    'staff.said': (own, { text }) => keep(own, { by: 'person', name: 'a member of staff', text }),
    'messages.imported'(own, { messages }, session) {
      for (const message of messages) {
        if (message.role === 'assistant') openAll(own, message.calls);
        else if (message.role === 'tool') finish(own, session, message.callId, message.content, !message.isError);
        else if (!message.note) keep(own, { by: 'person', name: 'the user', text: message.content });
      }
    },
    'wait.closed'(own, { verdict: { by, note } }) {
      if (note && (by === 'operator' || typeof by === 'object'))
        keep(own, { by: 'person', name: "a person's note", text: note });
    },
    'attachments.read': (own, { note }) => keep(own, { by: 'outside', name: ATTACHMENT, text: note }),
    'memory.recalled': (own, { note }) => keep(own, { by: 'memory', text: note }),
    'model.answered'(own, { calls, providerCalls = [], sources }) {
      openAll(own, calls);
      for (const { name, result } of providerCalls) keep(own, { by: 'outside', name, text: toText(result ?? '') });
      if (sources) keep(own, { by: 'outside', name: "a provider's tool", text: toText(sources) });
    },
    'tool.startedEarly': (own, { callId, tool, input }) => open(own, callId, tool, toText(input ?? '')),
    'tool.started'(own, { callId, tool, effect, input }, session) {
      open(own, callId, tool, toText(input ?? ''));
      if (effect === 'read' || outsideTextIn(session) === undefined) return;
      const traced = new Set(own.open.get(callId)?.traced);
      const untraced = mapFields(
        input ?? '',
        (path) => traced.has(path.join('.')),
        () => undefined,
      );
      keep(own, { by: 'model', text: toText(untraced) });
    },
    'child.started'(own, { callId, child }) {
      Object.assign(own.open.get(callId) ?? {}, { child: child.sessionId });
    },
    'untrusted.entered'(own, { tool, calls = [] }) {
      for (const callId of calls) Object.assign(own.open.get(callId) ?? {}, { read: tool });
    },
    'tool.finished'(own, { callId, result: { outcome, content } }, session) {
      // What Longrein says of a call that did not run is no source.
      finish(own, session, callId, outcome === 'ok' || outcome === 'failed' ? content : '', outcome === 'ok');
    },
  },
  details: {
    'provenance.traced': ({ fields }) =>
      fields.map(({ field, sources }) => `${field} from ${sources.join(' and ')}`).join(', '),
  },
});
