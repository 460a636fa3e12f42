// Takes what has been forgotten out of a session's history, so that it no longer reaches a model from there.
import { toText } from '../../base/json.ts';
import type { Message } from '../../base/messages/message.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import { sql } from '../../kernel/stores/sql.ts';
import { redactDigest } from '../context/digest-note.ts';
import { contextEvents } from '../context/events.ts';
import { memoryEvents } from './events.ts';
import type { Learner } from './learner.ts';
import type { Act, Library } from './library.ts';
import { personalLines, readLine } from './store/note.ts';
import type { Opened, Shelf } from './store/shelf.ts';
import { memoryTerms } from './store/terms.ts';

const FORGOTTEN = '[forgotten]';
/** A sentence with this share of a forgotten text's words repeats it. */
const REPEATING_SHARE = 0.5;
const SENTENCE = /[^\s<](?:[^.!?。！？\n]|[.!?](?=\S))*[.!?。！？]?/g;

/** An answer says "Rex", and not "dog: Rex". */
const withoutField = (text: string): string => text.replace(/^[^:\n]{1,100}: /, '');

/** Forgets a user's memories, with the stored messages that they came from and those sessions' summaries. `alsoTurn` is the request to forget. */
export async function forgetOwn(
  library: Library,
  learner: Learner,
  act: Act,
  meant: readonly Opened[],
  alsoTurn?: Turn,
) {
  const turns = meant.flatMap(({ memory: { origin, source } }) =>
    origin && source.runId ? { session: origin, runId: source.runId } : [],
  );
  const sessions = new Map([...turns, ...(alsoTurn ? [alsoTurn] : [])].map(({ runId, session }) => [runId, session]));
  // A job that is tried again would bring it back.
  await learner.drop([...sessions.keys()]);
  const { database } = library.host;
  for (const [runId, session] of sessions) {
    const row = [session, runId, library.ownerOf(act.user)];
    await database.query(sql`INSERT INTO longrein_memory_forgotten_turns VALUES (${row}) ON CONFLICT DO NOTHING`);
  }
  const saidIn = new Set(meant.map(({ memory }) => memory.source.session));
  const { entries } = await library.shelfOf(act.user);
  const said = await library.store.open(
    entries.filter(
      ({ card }) => (card.scope.isMessage || card.scope.tier === 'session') && saidIn.has(card.scope.saidIn),
    ),
  );
  const messages = said.filter(({ memory: { tier, source } }) =>
    // A session's summary retells all its turns.
    tier === 'session' ? source.by === 'extraction' : sessions.has(source.runId ?? ''),
  );
  await library.remove(act, [...new Set([...meant, ...messages].map(({ card }) => card.id))]);
}

type Turn = { session: string; runId: string };

const holdsMemories = (message: Message): boolean =>
  (message.role === 'tool' || (message.role === 'user' && message.note === true)) &&
  message.content.startsWith('<memories>');

/** The same id may have been written again since, as a profile's field is. */
function goneFrom(shelves: readonly Shelf[], shown: ReadonlySet<string>): (id: string) => boolean {
  const versions = Map.groupBy(shown, (version) => version.slice(0, version.lastIndexOf('@')));
  return (id) => {
    const shelf = shelves.find(({ latest }) => latest.has(id));
    if (!shelf) return true;
    const firstAtMs = shelf.entries.find(({ card }) => card.id === id)!.card.recordedAtMs;
    return (versions.get(id) ?? []).some(
      (version) => Date.parse(version.slice(version.lastIndexOf('/') + 1)) < firstAtMs,
    );
  };
}

function withoutRepeats(text: string, forgotten: readonly Set<string>[]): string {
  return text.replaceAll(SENTENCE, (sentence) => {
    const terms = new Set(memoryTerms(sentence));
    const repeats = forgotten.some((own) => own.size > 0 && own.intersection(terms).size >= REPEATING_SHARE * own.size);
    return repeats ? FORGOTTEN : sentence;
  });
}

/** What the user wrote in the session's forgotten turns, as the history has it, by run. */
async function forgottenMessages({ host }: Library, { session, run }: RunScope): Promise<Map<string, string[]>> {
  const rows = await host.database.query<{ id: string }>(
    sql`SELECT run_id AS id FROM longrein_memory_forgotten_turns WHERE session = ${session.id} AND run_id <> ${run.task.runId}`,
  );
  const byRun = new Map<string, string[]>();
  for (const { id } of rows) {
    const inputs: string[] = [];
    byRun.set(id, inputs);
    for (const event of await host.harness().runs.events(id)) {
      if (event.type === 'task.accepted') inputs.push(toText(event.task.input));
      if (event.type === 'run.prepared' && 'input' in event) inputs.push(toText(event.input));
    }
  }
  return byRun;
}

/** The texts of these memories as the model was given them. Only the session's journal still has them. */
async function givenTexts({ host }: Library, state: SessionState, ids: readonly string[]): Promise<string[]> {
  const { given } = memoryEvents.of(state);
  const notes: string[] = [];
  for (const runId of new Set(ids.flatMap((id) => given.get(id)?.runs ?? []))) {
    for (const event of await host.harness().runs.events(runId)) {
      if (event.type === 'tool.finished') notes.push(event.result.content);
      else if ('note' in event && typeof event.note === 'string') notes.push(event.note);
    }
  }
  return notes.flatMap(personalLines).flatMap(({ id, text }) => (ids.includes(id) ? [withoutField(text)] : []));
}

/** A summary is shorter than what it retells, so each sentence of a forgotten text is looked for by itself. */
function redactSummaries({ host }: Library, scope: RunScope, texts: readonly string[]): void {
  const sentences = texts.flatMap((text) => text.match(SENTENCE) ?? []);
  const forgotten = sentences.map((sentence) => new Set(memoryTerms(sentence)));
  const mask = (text: string): string => host.masker?.forModel(scope, text) ?? text;
  redactDigest(scope, (text) => withoutRepeats(text, forgotten), mask);
}

/** The messages that must change, by their place. What tools were asked and answered stays, since it has happened. */
function editsOf({ history, run }: SessionState, isGone: (id: string) => boolean, inputs: ReadonlySet<string>) {
  const forgotten: Set<string>[] = [];
  const ids = new Set<string>();
  const request = run?.prepared
    ? history.findLastIndex((message) => message.role === 'user' && !message.note)
    : history.length;
  let isInForgottenTurn = false;

  function keepsLine(line: string): boolean {
    const memory = readLine(line);
    if (!memory || !isGone(memory.id)) return true;
    ids.add(memory.id);
    forgotten.push(new Set(memoryTerms(withoutField(memory.text))));
    return false;
  }

  function edit(message: Message, at: number): Message {
    if (holdsMemories(message))
      return { ...message, content: message.content.split('\n').filter(keepsLine).join('\n') };
    if (message.role === 'user' && !message.note) {
      isInForgottenTurn = at !== request && inputs.has(message.content);
      if (!isInForgottenTurn) return message;
      forgotten.push(new Set(memoryTerms(message.content)));
      return { ...message, content: FORGOTTEN };
    }
    if (message.role !== 'assistant' || forgotten.length === 0) return message;
    const content = isInForgottenTurn ? message.content && FORGOTTEN : withoutRepeats(message.content, forgotten);
    const calls = message.calls?.map((call) =>
      isInForgottenTurn && /^(remember|search_memory)$/.test(call.name) ? { ...call, arguments: '{}' } : call,
    );
    // A turn under way needs its reasoning back.
    const reasoning =
      at > request || (content === message.content && !isInForgottenTurn) ? message.reasoning : undefined;
    return { ...message, content, calls, reasoning };
  }

  const edits = history.flatMap((message, at): [number, Message][] => {
    const edited = edit(message, at);
    return edited === message || JSON.stringify(edited) === JSON.stringify(message) ? [] : [[at, edited]];
  });
  return { edits, ids: [...ids] };
}

/** For each session, the deletions that its history has been checked against, and in which run. */
const checked = new WeakMap<SessionState, string>();

/** Before each recall and each step. Every deletion raises its shelf's epoch, so there is mostly nothing to look at. */
export async function withdrawForgotten(library: Library, scope: RunScope, justRead?: readonly Shelf[]): Promise<void> {
  const { state } = scope.session;
  if (state.history.length < 2 && !contextEvents.of(state).digest) return;
  const shelves = justRead ?? (await library.shelvesOf(scope.run.task.user));
  const epochs = shelves.map(({ head }) => head.epoch);
  const stamp = [scope.run.task.runId, ...epochs].join();
  if (!epochs.some(Boolean) || checked.get(state) === stamp) return;
  const inputs = await forgottenMessages(library, scope);
  const { shown, given, withdrawnTurns } = memoryEvents.of(state);
  const isGone = goneFrom(
    shelves,
    new Set([...shown, ...given.values().flatMap(({ version }) => (version ? [version] : []))]),
  );
  const gone = [...given.keys()].filter(isGone);
  const turns = [...inputs.keys()].filter((runId) => !withdrawnTurns.has(runId));
  if (contextEvents.of(state).digest && gone.length + turns.length > 0) {
    const texts = [...(await givenTexts(library, state, gone)), ...turns.flatMap((runId) => inputs.get(runId) ?? [])];
    redactSummaries(library, scope, texts);
  }
  const { edits, ids } = editsOf(state, isGone, new Set([...inputs.values()].flat()));
  if (edits.length + gone.length + turns.length > 0)
    memoryEvents.append(scope, { type: 'memory.withdrawn', ids: [...new Set([...ids, ...gone])], turns, edits });
  checked.set(state, stamp);
}
