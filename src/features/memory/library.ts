import { LRUCache } from 'lru-cache';
import { messageOf } from '../../errors.ts';
import { type Draft, isShared, type Memory, type StoredMemory, wordingOf } from '../../memory/memory.ts';
import { DAY_MS } from '../../memory/periods.ts';
import { rank, type Ranked } from '../../memory/rank.ts';
import type { Entry, Shelf } from '../../memory/shelf.ts';
import { MemoryStore, type Terms } from '../../memory/store.ts';
import { identityOf, nextVersion } from '../../memory/versions.ts';
import { unlessAborted } from '../../resilience/deadline.ts';
import type { MaskedValue } from '../../runtime/fold/guards.ts';
import { recordAudit } from '../../runtime/trail.ts';
import type { Actor } from '../../security/audit/entry.ts';
import type { User } from '../../security/identity.ts';
import type { Host } from '../feature.ts';
import type { MemorySettings } from '../memory.ts';

export type Rerank = (query: string, texts: string[]) => readonly number[] | Promise<readonly number[]>;

/** Who acts, on whose memories, and in which run. */
export type Act = { who: Actor; user: User; runId?: string };

// Nineteen in twenty requests on other subjects stay below MiniLM's, against all of a long conversation.
const MIN_SIMILARITY: Record<string, number> = { 'local/Xenova/all-MiniLM-L6-v2': 0.4 };
const USUAL_MIN_SIMILARITY = 0.65;
const EMBEDDED_AT_ONCE = 64;
const RERANKED = 30;
const LONGEST_QUERY = 2000;
/** An entry's `object` holds 500 characters, and an id at most 200. */
const LONGEST_ID_LIST = 290;

/** Every read and write of memories, each with its audit entry. */
export class Library {
  readonly host: Host;
  readonly store: MemoryStore;
  readonly #settings: MemorySettings;
  readonly #warned = new LRUCache<string, true>({ max: 10, ttl: 60_000 });

  constructor(host: Host, settings: MemorySettings) {
    this.host = host;
    this.#settings = settings;
    this.store = new MemoryStore(host.database, host.journal.keyring, host.deployment.embedder?.id);
  }

  get nowMs(): number {
    return this.host.journal.clock.nowMs();
  }

  ownerOf(user: User, shared = false): string {
    const { journal, runtime } = this.host;
    return shared ? journal.keyring.pseudonym('shared memory', user.tenant) : runtime.addresses.owner(user);
  }

  /** The user's own or their tenant's. */
  shelfOf(user: User, shared = false): Promise<Shelf> {
    return this.store.shelf(this.ownerOf(user, shared));
  }

  shelvesOf(user: User): Promise<[Shelf, Shelf]> {
    return Promise.all([this.shelfOf(user), this.shelfOf(user, true)]);
  }

  /** Entries about a user's memories are kept, and erased, with that user. */
  async audit({ who, user, runId }: Act, action: string, ids: readonly string[], shared = false): Promise<void> {
    const objects = [''];
    for (const id of ids) objects.push(objects.at(-1)!.length > LONGEST_ID_LIST ? id : `${objects.pop()} ${id}`.trim());
    const entry = { who, action: `memory.${action}`, verdict: 'allowed', runId };
    await Promise.all(
      objects.map((object) => recordAudit(this.host, { ...entry, object: object || 'none' }, shared ? 'system' : user)),
    );
  }

  /** A memory that comes from a run keeps its placeholders, with their values beside them. */
  withValues(draft: Draft, known: readonly MaskedValue[]): Draft {
    const named = new Set(this.host.deployment.masker?.scanner.placeholdersIn(JSON.stringify(draft)));
    const masked = new Map(known.filter((each) => named.has(each.placeholder)).map((each) => [each.placeholder, each]));
    return masked.size > 0 ? { ...draft, masked: [...masked.values()] } : draft;
  }

  /** The drafts are all shared, or all the user's. Returns what now stands for each. */
  async save(act: Act, drafts: readonly Draft[], terms?: Terms): Promise<StoredMemory[]> {
    const shared = drafts.some(({ tier }) => isShared(tier));
    const owner = this.ownerOf(act.user, shared);
    const { session = DAY_MS, profile = 365 * DAY_MS, event } = this.#settings.lifetimes ?? {};
    const lifetimes: Partial<Record<Draft['tier'], number>> = { session, profile, event };
    const audited = new Set<string>();
    let standing: StoredMemory[] = [];
    const decide = async (shelf: Shelf): Promise<StoredMemory[]> => {
      const { nowMs } = this;
      const latest = new Map<string, StoredMemory>();
      const versions: StoredMemory[] = [];
      standing = drafts.map((draft) => {
        const identity = identityOf(draft, draft.at ?? new Date(nowMs).toISOString());
        const id = draft.id ?? `mem_${this.host.journal.keyring.pseudonym('memory id', owner, identity).slice(0, 12)}`;
        const earlier = latest.get(id) ?? shelf.latest(id)?.memory;
        const next = nextVersion(
          id,
          { ...draft, lifetimeMs: draft.lifetimeMs ?? lifetimes[draft.tier] },
          earlier,
          nowMs,
        );
        if (next !== earlier) versions.push(next);
        latest.set(id, next);
        return next;
      });
      // The entry comes first, so that no crash leaves a change without one.
      const fresh = versions.filter(({ id }) => !audited.has(id));
      for (const [action, some] of Map.groupBy(fresh, ({ version }) => (version === 1 ? 'create' : 'update')))
        await this.audit(
          act,
          action,
          some.map(({ id }) => id),
          shared,
        );
      for (const { id } of fresh) audited.add(id);
      return versions;
    };
    await this.store.write(owner, decide, terms);
    return standing;
  }

  async remove(act: Act, ids: readonly string[], shared = false): Promise<void> {
    if (ids.length === 0) return;
    await this.audit(act, 'delete', ids, shared);
    await this.store.remove(this.ownerOf(act.user, shared), ids);
  }

  /** Gives vectors to the memories that have none from this embedder. Never rejects: words still find them. */
  embed(shelf: Shelf): Promise<void> {
    const {
      deployment: { embedder },
      runtime,
    } = this.host;
    if (!embedder || shelf.unembedded.size === 0) return Promise.resolve();
    const embedAll = async (): Promise<void> => {
      while (shelf.unembedded.size > 0) {
        const entries = [...shelf.unembedded.values().take(EMBEDDED_AT_ONCE)];
        const texts = entries.map(({ memory }) => this.#forOutsiders(wordingOf(memory)));
        const vectors = await embedder.embed(texts, runtime.services.closing);
        await runtime.operate(() => this.store.keepVectors(shelf, entries, vectors));
      }
    };
    return (shelf.embedding ??= embedAll()
      .catch((error: unknown) => this.#degrade('embedder', error))
      .finally(() => (shelf.embedding = undefined)));
  }

  /** Once `patience` aborts, the search makes do with the vectors that there are. */
  async search(
    shelves: readonly Shelf[],
    query: string,
    allows: (entry: Entry) => boolean,
    patience = this.host.runtime.services.closing,
  ): Promise<Ranked[]> {
    if (shelves.every(({ entries }) => entries.length === 0)) return [];
    const { embedder } = this.host.deployment;
    const { minSimilarity = MIN_SIMILARITY[embedder?.id ?? ''] ?? USUAL_MIN_SIMILARITY, rerank } = this.#settings;
    const text = this.#forOutsiders(query).slice(0, LONGEST_QUERY);
    let vector: Float32Array | undefined;
    try {
      [vector] = embedder ? await unlessAborted(embedder.embed([text], patience), patience) : [];
      if (vector) await unlessAborted(Promise.all(shelves.map((shelf) => this.embed(shelf))), patience);
    } catch (error) {
      this.#degrade('embedder', error);
    }
    const ranked = rank(
      shelves,
      { text: query.slice(0, LONGEST_QUERY), vector, minSimilarity, nowMs: this.nowMs },
      allows,
    );
    if (!rerank || ranked.length < 2) return ranked;
    try {
      const best = ranked.slice(0, RERANKED);
      const texts = best.map(({ entry }) => this.#forOutsiders(wordingOf(entry.memory)));
      const scores = await unlessAborted(rerank(text, texts), patience);
      if (scores.length !== best.length || !scores.every(Number.isFinite))
        throw new Error('not one score for each text');
      const order = [...best.keys()].sort((a, b) => scores[b]! - scores[a]!);
      // The scores keep their places, so that they stay comparable with those further down.
      return ranked.map(({ entry, score }, place) => ({ entry: best[order[place] ?? -1]?.entry ?? entry, score }));
    } catch (error) {
      this.#degrade('reranker', error);
      return ranked;
    }
  }

  /** A copy, in which what the user typed is whole and other masked values are `***1234`. */
  show({ masked, ...memory }: StoredMemory): Memory {
    const copy = JSON.parse(JSON.stringify(memory)) as Memory;
    return (masked && this.host.deployment.masker?.showPlaceholders(copy, { masked, requests: [] })) ?? copy;
  }

  #forOutsiders(text: string): string {
    return this.host.deployment.masker?.forPeople(text) ?? text;
  }

  #degrade(part: string, error: unknown): void {
    if (this.#warned.has(part) || this.host.runtime.services.closing.aborted) return;
    this.#warned.set(part, true);
    const message = `Memories are recalled without the ${part} for now: ${messageOf(error)}`;
    this.host.runtime.services.log({ level: 'warn', code: 'memory_degraded', message });
  }
}
