// Memory's part in a turn: recall before it, and a job to learn from it afterwards.
import { toText } from '../../base/json.ts';
import { clipToTokens, estimateTokens } from '../../base/messages/tokens.ts';
import type { AcceptedTask } from '../../kernel/runtime/events.ts';
import { distrust } from '../../kernel/runtime/outside-text.ts';
import type { Source } from '../../kernel/runtime/run.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Tool } from '../../tools/tool.ts';
import { nextMark } from '../citations/delegation.ts';
import { citationEvents } from '../citations/events.ts';
import { contextEvents } from '../context/events.ts';
import { keep } from '../masking/masker.ts';
import type { MemorySettings } from './config.ts';
import { memoryEvents } from './events.ts';
import { withdrawForgotten } from './forgetting.ts';
import type { MemoryHost } from './host.ts';
import { ConfiguredKnowledge, type Folder } from './knowledge.ts';
import { Learner, type AgentSettings } from './learner.ts';
import { type Act, Library, listsOf } from './library.ts';
import { search } from './search.ts';
import { type StoredMemory, wordingOf } from './store/memory.ts';
import { fitNote } from './store/note.ts';
import type { Entry, Shelf } from './store/shelf.ts';
import { type Allows, inSight } from './store/sight.ts';
import { memoryTerms } from './store/terms.ts';
import { isDryRun, memoryTools } from './tools.ts';

const PATIENCE_MS = 2000;
const MOST_CANDIDATES = 30;
/** What scores less than this share of the best has mostly just a common word with the request. */
const LEAST_SHARE = 0.35;
const ECHO_SHARE = 0.75;
const MESSAGE_TOKENS = 1500;
const LABEL_TOKENS = 20;

const versionOf = ({ id, version, recordedAt }: StoredMemory): string => `${id}@${version}/${recordedAt}`;

const actOf = ({ run: { task } }: RunScope): Act => ({ who: task.user, user: task.user, runId: task.runId });

/** Who the user is bears on every request, whatever its words. It may take half the room, verified facts first. */
async function profileOf({ store }: Library, shelf: Shelf, allows: Allows, tokens: number): Promise<StoredMemory[]> {
  let left = tokens / 2;
  return (await store.open(shelf.entries.filter((entry) => entry.card.scope.tier === 'profile' && allows(entry))))
    .map(({ memory }) => memory)
    .reverse()
    .sort((a, b) => Number(b.verified ?? 0) - Number(a.verified ?? 0))
    .filter((memory) => (left -= LABEL_TOKENS + estimateTokens(wordingOf(memory))) >= 0);
}

/** The user's earlier messages that say hardly more than the query does. They match best, and tell least. */
function echoesOf(shelves: readonly Shelf[], query: string): Set<Entry> {
  const shared = new Map<Entry, number>();
  const terms = new Set(memoryTerms(query));
  for (const term of terms) {
    shelves[0]?.eachWith(term, (entry, count) => {
      if (entry.card.scope.isMessage) shared.set(entry, (shared.get(entry) ?? 0) + count);
    });
  }
  return new Set(shared.keys().filter((entry) => shared.get(entry)! >= ECHO_SHARE * entry.card.length));
}

const isQuestion = ({ card }: Entry): boolean => card.scope.isMessage && card.isQuestion;

function sourceOf(library: Library, memory: StoredMemory): Source {
  const { file, page, title = file?.split('/').at(-1) ?? memory.id } = memory.source;
  const quote = library.forOutsiders(memory.text);
  return { title: library.forOutsiders(title), ...(file && { file }), ...(page && { page }), quote };
}

export class Turns {
  readonly library: Library;
  readonly learner: Learner;
  readonly #prefetched = new WeakMap<AcceptedTask, Promise<Shelf[]>>();
  /** The commit that has the run's last entry for the audit. */
  readonly #audited = new WeakMap<RunScope, Promise<void>>();
  readonly #tools = new WeakMap<RunScope, Tool[]>();

  constructor(
    host: MemoryHost,
    settings: MemorySettings,
    byAgent: ReadonlyMap<string, AgentSettings>,
    folders: readonly Folder[],
  ) {
    this.library = new Library(host, settings);
    if (folders.length > 0) this.library.configured = new ConfiguredKnowledge(this.library, folders);
    this.learner = new Learner(this.library, byAgent);
  }

  async #shelvesOf({ user }: AcceptedTask): Promise<Shelf[]> {
    await this.learner.messagesKept(user);
    return this.library.shelvesOf(user, true);
  }

  prefetch(task: AcceptedTask): void {
    const shelves = this.#shelvesOf(task);
    // Whoever uses them hears of a failure.
    shelves.catch(() => {});
    this.#prefetched.set(task, shelves);
  }

  /** What was prefetched serves only a run that starts at once: a hook or a wait may see memories change. */
  accepted(task: AcceptedTask): void {
    if (this.#prefetched.has(task)) setImmediate(() => this.#prefetched.delete(task));
  }

  async begin(scope: RunScope, input: unknown, settings: AgentSettings, task: AcceptedTask): Promise<void> {
    const text = toText(input);
    const shelves = await (this.#prefetched.get(task) ?? this.#shelvesOf(task));
    await withdrawForgotten(this.library, scope, shelves);
    await this.recall(scope, text, settings, shelves);
    // A delegated task is a model's words, and outside text a stranger's: neither is the user's.
    if (task.parent || task.untrusted || isDryRun(task) || !(settings.messages || settings.extract)) return;
    const masked = this.library.host.masker?.forModel(scope, text, 'user') ?? text;
    await this.learner.expect(scope, task, clipToTokens(masked, MESSAGE_TOKENS));
  }

  toolsFor(scope: RunScope, { tokens, knowledgeOnly }: AgentSettings): Tool[] {
    const tools =
      this.#tools.get(scope) ??
      memoryTools(this, scope, actOf(scope), tokens, knowledgeOnly).filter(
        ({ name }) => !scope.services.tools.get(name),
      );
    this.#tools.set(scope, tools);
    return tools;
  }

  /** No model is asked before what has been forgotten is withdrawn, and what has been recalled is on record. */
  beforeStep(scope: RunScope): void {
    scope.preflight = Promise.all([withdrawForgotten(this.library, scope), this.#audited.get(scope)]);
    scope.preflight.catch(() => {});
  }

  /** What this run may be given. */
  sightOf({ run: { task } }: RunScope): Allows {
    const within = { session: task.session, agent: task.name, memoryScope: task.memoryScope };
    return inSight({ nowMs: this.library.nowMs, roles: task.user.roles ?? [], within });
  }

  async find(scope: RunScope, shelves: Shelf[], query: string, allows: Allows): Promise<StoredMemory[]> {
    const patience = AbortSignal.any([scope.stopping, AbortSignal.timeout(PATIENCE_MS)]);
    const echoes = echoesOf(shelves, query);
    const others: Allows = (entry) => !echoes.has(entry) && allows(entry);
    const ranked = await search(this.library, shelves, { query, limit: MOST_CANDIDATES, allows: others, patience });
    const best = (ranked.find(({ entry }) => !isQuestion(entry)) ?? ranked[0])?.score ?? 0;
    const found = ranked.filter(({ score }) => score >= LEAST_SHARE * best).map(({ entry }) => entry);
    // "I am allergic to nuts" answers "Am I allergic to nuts?", so the latest echo of each kind is kept.
    const latest = [...echoes].filter(allows).sort((a, b) => b.card.seq - a.card.seq);
    const [told, asked] = [latest.find((entry) => !isQuestion(entry)), latest.find(isQuestion)];
    // One question may keep its rank, since it can hold a fact: "My lift is broken, can you help?"
    const [, ...questions] = found.filter(isQuestion);
    const ordered = [told, ...found.filter((entry) => !questions.includes(entry)), ...questions, asked];
    return (await this.library.store.open(ordered.filter((entry) => entry !== undefined))).map(({ memory }) => memory);
  }

  /** Masks those that fit, marks the knowledge among them for citing, and puts their reading on record. */
  present(scope: RunScope, memories: StoredMemory[], tokens: number) {
    const { library } = this;
    const isPassage = ({ tier }: StoredMemory): boolean => tier === 'knowledge';
    const markAt = (place: number): string => nextMark(scope, place);
    const fitted = fitNote(
      memories,
      tokens,
      library.nowMs,
      (memory) => {
        keep(scope, memory.masked ?? []);
        return library.host.masker?.forModel(scope, wordingOf(memory)) ?? wordingOf(memory);
      },
      (memory, shown) => (isPassage(memory) ? markAt(shown.filter(isPassage).length) : undefined),
    );
    const sources = fitted.shown
      .filter(isPassage)
      .map((each, at) => ({ ...sourceOf(library, each), mark: markAt(at) }));
    if (sources.length > 0) citationEvents.append(scope, { type: 'sources.given', sources });
    distrust(scope, fitted.shown.find(({ source }) => source.untrusted)?.source.untrusted, []);
    if (fitted.shown.length > 0) {
      const { ids, ...about } = library.describe(fitted.shown);
      for (const object of listsOf(ids)) memoryEvents.append(scope, { type: 'memory.read', object, ...about });
      this.#audited.set(scope, scope.session.committed());
    }
    return fitted;
  }

  async recall(
    scope: RunScope,
    text: string,
    { tokens, knowledgeOnly }: AgentSettings,
    justRead?: Shelf[],
  ): Promise<void> {
    const { task } = scope.run;
    const [state, context] = [memoryEvents.of(scope.session.state), contextEvents.of(scope.session.state)];
    const all = justRead ?? (await this.library.shelvesOf(task.user));
    // After the user's own and the tenant's comes the config's knowledge.
    const shelves = knowledgeOnly ? all.slice(2) : all;
    const maySee = this.sightOf(scope);
    // Until the history is compacted, the model still sees what was said in this session.
    const allows = (entry: Entry): boolean =>
      maySee(entry) && (entry.card.scope.saidIn !== task.session || context.digest !== undefined);
    const profile = knowledgeOnly ? [] : await profileOf(this.library, shelves[0]!, allows, tokens);
    const found = [...profile, ...(await this.find(scope, shelves, text, allows))];
    const unseen = [...new Set(found)].filter((memory) => !state.shown.has(versionOf(memory)));
    const { shown, note } = this.present(scope, unseen, tokens);
    if (shown.length > 0) memoryEvents.append(scope, { type: 'memory.recalled', recalled: shown.map(versionOf), note });
  }
}
