import { resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { Actor, AuditEntry } from '../../kernel/runtime/audit-entry.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import type { Erasure } from '../../kernel/stores/backup/erasure-list.ts';
import { inBatches } from '../../kernel/stores/batches.ts';
import type { Sql } from '../../kernel/stores/sql.ts';
import { LocalReranker } from '../../models/embedders/local.ts';
import { listErasures } from '../erasures/list.ts';
import type { MaskedValue } from '../masking/events.ts';
import type { MemorySettings, Rerank } from './config.ts';
import type { MemoryHost } from './host.ts';
import { Meaning } from './meaning.ts';
import { Mirror } from './mirror.ts';
import { type Around, aroundInStore } from './store/graph.ts';
import { rowIdOf } from './store/log.ts';
import { type Draft, isShared, type Memory, type StoredMemory } from './store/memory.ts';
import { DAY_MS } from './store/periods.ts';
import { removeMemories } from './store/removal.ts';
import type { Shelf } from './store/shelf.ts';
import { MemoryStore } from './store/store.ts';
import { identityOf, nextVersion } from './store/versions.ts';

/** Who acts, on whose memories, and in which run. */
export type Act = { who: Actor; user: User; runId?: string };

/** Stands for the owner of the config's knowledge. No user is this object, whatever their id. */
export const EVERY_TENANT: User = Object.freeze({ id: 'every tenant' });

/** An entry's `object` holds 500 characters, and an id at most 200. */
const LONGEST_ID_LIST = 290;

/** The ids, in as many lists as the audit needs entries for them. */
export function listsOf(ids: readonly string[]): string[] {
  const lists = [''];
  for (const id of ids) lists.push(lists.at(-1)!.length > LONGEST_ID_LIST ? id : `${lists.pop()} ${id}`.trim());
  return lists.map((list) => list || 'none');
}

/** Every read and write of memories, each with its audit entry. */
export class Library {
  readonly host: MemoryHost;
  readonly store: MemoryStore;
  readonly settings: MemorySettings;
  readonly meaning: Meaning | undefined;
  readonly mirror: Mirror | undefined;
  readonly around: Around;
  readonly rerank: Rerank | undefined;
  /** Keeps the config's knowledge in step with its files. */
  configured: { ready(): Promise<void>; sync(): Promise<void>; idle(): Promise<void> } | undefined;
  #reranker: LocalReranker | undefined;
  readonly #warned = new LRUCache<string, true>({ max: 10, ttl: 60_000 });

  constructor(host: MemoryHost, settings: MemorySettings) {
    const { embedder, neo4j } = host;
    const { source, log } = host.deployment;
    this.host = host;
    this.settings = settings;
    this.store = new MemoryStore(host, embedder?.id);
    this.meaning = embedder && new Meaning(this, embedder);
    this.mirror = neo4j && new Mirror(host, this.store, neo4j);
    this.around = this.mirror?.around ?? aroundInStore;
    const { rerank } = settings;
    if (typeof rerank === 'string') {
      const model = rerank.startsWith('.') ? resolve(source.folder, rerank) : rerank;
      const reranker = (this.#reranker = new LocalReranker(model, log));
      this.rerank = (query, texts, signal) => reranker.score(query, texts, signal);
    } else this.rerank = rerank;
  }

  get nowMs(): number {
    return this.host.journal.clock.nowMs();
  }

  ownerOf(user: User, shared = false): string {
    const { journal, runtime } = this.host;
    if (user === EVERY_TENANT) return journal.keyring.pseudonym('configured knowledge');
    return shared ? journal.keyring.pseudonym('shared memory', user.tenant) : runtime.addresses.owner(user);
  }

  /** The user's own or their tenant's. */
  shelfOf(user: User, shared = false): Promise<Shelf> {
    return this.store.shelf(this.ownerOf(user, shared));
  }

  /** The config's knowledge, if it has any. */
  async configuredShelves(): Promise<Shelf[]> {
    await this.configured?.ready();
    return this.configured ? [await this.shelfOf(EVERY_TENANT, true)] : [];
  }

  /** The user's own comes first. */
  async shelvesOf(user: User, expectsNews = false): Promise<Shelf[]> {
    await this.configured?.ready();
    const owners = [this.ownerOf(user), this.ownerOf(user, true)];
    return this.store.shelves(this.configured ? [...owners, this.ownerOf(EVERY_TENANT)] : owners, expectsNews);
  }

  /** Records that these were handed out. */
  auditRead(act: Act, memories: readonly StoredMemory[], action = 'read'): Promise<void> {
    const { ids, ...about } = this.describe(memories);
    return this.audit(act, action, ids, false, about);
  }

  /** What the audit says of memories: their ids, their tiers and the kinds of sensitive data in them. */
  describe(memories: readonly StoredMemory[]): { ids: string[] } & Pick<AuditEntry, 'tiers' | 'sensitive'> {
    const ids = [...new Set(memories.map(({ id }) => id))];
    const tiers = [...new Set(memories.map(({ tier }) => tier))];
    const kinds = new Set(memories.flatMap(({ masked = [] }) => masked.map(({ kind }) => kind)));
    // What was added through the API has not been masked.
    for (const { text } of memories)
      this.host.masker?.scanner.swap(text, { value: (kind) => void kinds.add(kind), placeholder: () => undefined });
    const sensitive = [...kinds];
    return { ids, ...(tiers.length > 0 && { tiers }), ...(sensitive.length > 0 && { sensitive }) };
  }

  /** Entries about a user's memories are kept, and erased, with that user. */
  async audit(
    { who, user, runId }: Act,
    action: string,
    ids: readonly string[],
    shared = false,
    about?: Pick<AuditEntry, 'tiers' | 'sensitive'>,
  ): Promise<void> {
    const entry = { who, action: `memory.${action}`, verdict: 'allowed', runId, ...about };
    await Promise.all(
      listsOf(ids).map((object) => recordAudit(this.host, { ...entry, object }, shared ? 'system' : user)),
    );
  }

  /** A memory that comes from a run keeps its placeholders, with their values beside them. */
  withValues(draft: Draft, known: readonly MaskedValue[]): Draft {
    const named = new Set(this.host.masker?.scanner.placeholdersIn(JSON.stringify(draft)));
    const masked = new Map(known.filter((each) => named.has(each.placeholder)).map((each) => [each.placeholder, each]));
    return masked.size > 0 ? { ...draft, masked: [...masked.values()] } : draft;
  }

  /** The drafts are all shared, or all the user's. Returns what now stands for each, or none unless `onlyIf` holds. */
  async save(act: Act, drafts: readonly Draft[], onlyIf?: Sql): Promise<StoredMemory[]> {
    const shared = drafts.some(({ tier }) => isShared(tier));
    const owner = this.ownerOf(act.user, shared);
    const { session = DAY_MS, profile = 365 * DAY_MS, event } = this.settings.lifetimes ?? {};
    const lifetimes: Partial<Record<Draft['tier'], number>> = { session, profile, event };
    const audited = new Set<string>();
    let standing: StoredMemory[] = [];
    const decide = async (shelf: Shelf): Promise<StoredMemory[]> => {
      const { nowMs } = this;
      const latest = new Map<string, StoredMemory>();
      const versions: StoredMemory[] = [];
      const named = drafts.map((draft) => {
        const identity = identityOf(draft, draft.at ?? new Date(nowMs).toISOString());
        const id = draft.id ?? `mem_${this.host.journal.keyring.pseudonym('memory id', owner, identity).slice(0, 12)}`;
        const isLasting = draft.verified && draft.tier === 'profile' && !this.settings.lifetimes?.profile;
        const usualMs = isLasting ? Infinity : (lifetimes[draft.tier] ?? Infinity);
        // Only trusted code may keep a personal memory for longer than the settings say.
        const lifetimeMs = Math.min(draft.lifetimeMs ?? usualMs, draft.source.by === 'operator' ? Infinity : usualMs);
        return { ...draft, id, lifetimeMs };
      });
      for (const { memory } of await this.store.open(named.flatMap(({ id }) => shelf.latest.get(id) ?? [])))
        latest.set(memory.id, memory);
      standing = named.map((draft) => {
        const earlier = latest.get(draft.id);
        const next = nextVersion(draft.id, draft, earlier, nowMs);
        if (next !== earlier) versions.push(next);
        latest.set(draft.id, next);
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
    const tenant = this.host.runtime.addresses.tenant(act.user.tenant);
    if (!(await this.store.write(owner, decide, { tenant, onlyIf }))) return [];
    if (drafts.some(({ relations }) => relations?.length)) await this.mirror?.added(owner);
    return standing;
  }

  async remove(act: Act, ids: readonly string[], shared = false): Promise<void> {
    if (ids.length === 0) return;
    const { host } = this;
    const owner = this.ownerOf(act.user, shared);
    const rowIds = ids.map((id) => rowIdOf(host.journal.keyring, owner, id));
    await this.audit(act, 'delete', ids, shared);
    // So that restoring an older backup does not bring them back.
    const beforeMs = String(Math.ceil(this.nowMs));
    for (const some of inBatches(rowIds))
      await listErasures(host, ...some.map((id): Erasure => ['memory', owner, id, beforeMs]));
    await removeMemories(host, owner, rowIds);
    this.store.drop(owner);
    await this.mirror?.removed(owner);
  }

  async close(): Promise<void> {
    await this.configured?.idle();
    await Promise.all([this.mirror?.close(), this.#reranker?.close()]);
  }

  /** A copy, in which what the user typed is whole and other masked values are `***1234`. */
  show({ masked, origin: _origin, ...memory }: StoredMemory): Memory {
    const copy = JSON.parse(JSON.stringify(memory)) as Memory;
    return (masked && this.host.masker?.showPlaceholders(copy, { masked })) ?? copy;
  }

  showToStaff(memory: StoredMemory): Memory {
    const shown = this.show({ ...memory, masked: undefined });
    return this.host.masker?.forPeople(shown, { masked: memory.masked ?? [] }) ?? shown;
  }

  forOutsiders(text: string): string {
    return this.host.masker?.forPeople(text) ?? text;
  }

  degrade(part: string, error: unknown): void {
    if (this.#warned.has(part) || this.host.runtime.services.closing.aborted) return;
    this.#warned.set(part, true);
    const message = `Memories are recalled without the ${part} for now: ${messageOf(error)}`;
    this.host.runtime.services.log({ level: 'warn', code: 'memory_degraded', message });
  }
}
