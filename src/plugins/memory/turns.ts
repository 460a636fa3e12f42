// Memory's part in a turn: recall before it, and a job to learn from it afterwards.
import { toText } from '../../base/json.ts';
import { clipToTokens, estimateTokens } from '../../base/messages/tokens.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Tool } from '../../tools/tool.ts';
import { contextEvents } from '../context/events.ts';
import { keep } from '../masking/masker.ts';
import type { MemorySettings } from './config.ts';
import { memoryEvents } from './events.ts';
import type { MemoryHost } from './host.ts';
import { Learner, type AgentSettings } from './learner.ts';
import { type Act, Library } from './library.ts';
import { search } from './search.ts';
import { type StoredMemory, wordingOf } from './store/memory.ts';
import { fitNote } from './store/note.ts';
import type { Entry, Shelf } from './store/shelf.ts';
import { type Allows, inSight } from './store/sight.ts';
import { isDryRun, memoryTools } from './tools.ts';

const PATIENCE_MS = 2000;
const MOST_CANDIDATES = 30;
/** What scores less than this share of the best has mostly just a common word with the request. */
const LEAST_SHARE = 0.35;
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

export class Turns {
  readonly library: Library;
  readonly learner: Learner;
  readonly #tools = new WeakMap<RunScope, Tool[]>();

  constructor(host: MemoryHost, settings: MemorySettings, byAgent: ReadonlyMap<string, AgentSettings>) {
    this.library = new Library(host, settings);
    this.learner = new Learner(this.library, byAgent);
  }

  async begin(scope: RunScope, input: unknown, settings: AgentSettings): Promise<void> {
    const { task } = scope.run;
    if (task.followUp) return;
    const text = toText(input);
    await this.learner.messagesKept(task.user);
    await this.#recall(scope, text, settings.tokens);
    // A delegated task is a model's words, and not the user's.
    if (task.parent || isDryRun(task) || !(settings.messages || settings.extract)) return;
    const masked = this.library.host.masker?.forModel(scope, text, 'user') ?? text;
    await this.learner.expect(scope, clipToTokens(masked, MESSAGE_TOKENS));
  }

  toolsFor(scope: RunScope, { tokens }: AgentSettings): Tool[] {
    const tools =
      this.#tools.get(scope) ??
      memoryTools(this, scope, actOf(scope), tokens).filter(({ name }) => !scope.services.tools.get(name));
    this.#tools.set(scope, tools);
    return tools;
  }

  /** What this run may be given. */
  sightOf({ run: { task } }: RunScope): Allows {
    const within = { session: task.session, agent: task.name, memoryScope: task.memoryScope };
    return inSight({ nowMs: this.library.nowMs, roles: task.user.roles ?? [], within });
  }

  async find(scope: RunScope, shelves: Shelf[], query: string, allows: Allows): Promise<StoredMemory[]> {
    const patience = AbortSignal.any([scope.stopping, AbortSignal.timeout(PATIENCE_MS)]);
    const ranked = await search(this.library, shelves, { query, limit: MOST_CANDIDATES, allows, patience });
    return ranked.filter(({ score }) => score >= LEAST_SHARE * ranked[0]!.score).map(({ entry }) => entry.memory);
  }

  /** Masks those that fit, and puts their reading on record. */
  async present(scope: RunScope, memories: StoredMemory[], tokens: number) {
    const { library } = this;
    const fitted = fitNote(memories, tokens, library.nowMs, (memory) => {
      keep(scope, memory.masked ?? []);
      return library.host.masker?.forModel(scope, wordingOf(memory)) ?? wordingOf(memory);
    });
    if (fitted.shown.length > 0)
      await library.audit(
        actOf(scope),
        'read',
        fitted.shown.map(({ id }) => id),
      );
    return fitted;
  }

  async #recall(scope: RunScope, text: string, tokens: number): Promise<void> {
    const { task } = scope.run;
    const [state, context] = [memoryEvents.of(scope.session.state), contextEvents.of(scope.session.state)];
    const shelves = await this.library.shelvesOf(task.user);
    const maySee = this.sightOf(scope);
    // Until the history is compacted, the model still sees what was said in this session.
    const allows = (entry: Entry): boolean =>
      maySee(entry) && (entry.card.scope.saidIn !== task.session || context.digest !== undefined);
    const profile = await profileOf(this.library, shelves[0], allows, tokens);
    const found = [...profile, ...(await this.find(scope, shelves, text, allows))];
    const unseen = [...new Set(found)].filter((memory) => !state.shown.has(versionOf(memory)));
    const { shown, note } = await this.present(scope, unseen, tokens);
    if (shown.length > 0) memoryEvents.append(scope, { type: 'memory.recalled', recalled: shown.map(versionOf), note });
  }
}
