import { setImmediate } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import { LRUCache } from 'lru-cache';
import type { UserKey } from '../../../kernel/journal/keyring.ts';
import { type Bytes, NO_KEY } from '../../../kernel/journal/store.ts';
import { tablesOf } from '../../../kernel/stores/batches.ts';
import { type Sql, sql } from '../../../kernel/stores/sql.ts';
import { type LogHead, MemoryLog, type Row, type Storage, type Terms } from './log.ts';
import { isShared, type StoredMemory } from './memory.ts';
import { Page, PAGE_FORMAT, PAGE_RECORDS, pageNumberOf, type Words } from './page.ts';
import { type Entry, type Opened, Shelf } from './shelf.ts';
import { TurnsByKey } from './turns-by-key.ts';
import type { Codes } from './vectors.ts';

const CACHED_BYTES = 2 ** 29;
const SEQS_PER_READ = 100;
// An older V8 cannot read what a newer one wrote.
const FORMAT = `${PAGE_FORMAT}/${Number.parseInt(process.versions.v8, 10)}`;

/** The parts of a stored page. `pgvector` only says that its vectors are there. */
type Parts = { words: Words; codes: Codes; pgvector: true };

const between = (afterSeq: number, lastSeq: number): Sql => sql`m.seq > ${afterSeq} AND m.seq <= ${lastSeq}`;

/** Padded, so that every read uses the same prepared statement. */
function* inLists(entries: readonly Entry[]): Generator<[Shelf, Sql]> {
  for (const [shelf, own] of Map.groupBy(entries, (entry) => entry.shelf)) {
    for (let from = 0; from < own.length; from += SEQS_PER_READ)
      yield [shelf, sql`m.seq IN (${Array.from({ length: SEQS_PER_READ }, (_, n) => own[from + n]?.card.seq ?? 0)})`];
  }
}

/** Reads shelves from their owners' journals and stored pages, and keeps those in use. */
export class MemoryStore {
  readonly #storage: Storage;
  readonly #embedderId: string;
  readonly #shelves = new LRUCache<string, Shelf>({ maxSize: CACHED_BYTES });
  readonly #reads = new TurnsByKey();
  readonly #writes = new TurnsByKey();

  constructor(storage: Storage, embedderId = '') {
    this.#storage = storage;
    this.#embedderId = embedderId;
    // A tenant's shelf loses an erased user's lessons by a deletion, and is too dear to read again for each erasure.
    storage.journal.keyring.onErasure(() => {
      for (const [owner, { entries }] of this.#shelves.entries().toArray())
        if (!entries[0] || !isShared(entries[0].card.scope.tier)) this.#shelves.delete(owner);
    });
  }

  /** Up to date with every process's writes. When nothing has changed, that takes one look at an index. */
  async shelf(owner: string): Promise<Shelf> {
    return (await this.shelves([owner]))[0]!;
  }

  /** With `expectsNews`, the first owner's next records are read beside the heads, which spares a round trip. */
  async shelves(owners: readonly string[], expectsNews = false): Promise<Shelf[]> {
    const logs = owners.map((owner) => this.#shelves.peek(owner)?.log ?? new MemoryLog(this.#storage, owner));
    const seq = this.#shelves.peek(owners[0]!)?.head.seq ?? 0;
    const [heads, ahead] = await Promise.all([
      MemoryLog.heads(logs),
      expectsNews ? logs[0]!.sealed(between(seq, seq + SEQS_PER_READ)) : [],
    ]);
    return Promise.all(logs.map((log, at) => this.#shelfAt(log, heads[at]!, at === 0 ? ahead : [])));
  }

  async #shelfAt(log: MemoryLog, head: LogHead, ahead: readonly Row[]): Promise<Shelf> {
    const { owner } = log;
    if (head.keyId === NO_KEY) return Object.assign(new Shelf(log, head), { head });
    return this.#reads.take(owner, async () => {
      const cached = this.#shelves.get(owner);
      const shelf = cached && cached.head.epoch >= head.epoch ? cached : new Shelf(log, head);
      // If reading fails, it is left half read. And the cache sizes an item only when it is new to it.
      this.#shelves.delete(owner);
      if (shelf.head.seq < head.seq) await this.#readOn(shelf, head, ahead);
      this.#shelves.set(owner, shelf, { size: Math.min(shelf.bytes, CACHED_BYTES / 2) });
      return shelf;
    });
  }

  async #readOn(shelf: Shelf, head: LogHead, ahead: readonly Row[]): Promise<void> {
    const key = await this.#keyOf(shelf);
    for (let { seq } = shelf.head; seq < head.seq;) {
      const number = pageNumberOf(seq + 1);
      const pageEnd = (number + 1) * PAGE_RECORDS;
      const stored = !shelf.pages[number] && pageEnd <= head.seq && (await this.#readPage(shelf, key, number));
      const page = (shelf.pages[number] ??= stored || new Page(number));
      const end = Math.min(pageEnd, head.seq);
      if (stored) for (const card of page.cards) shelf.add(card);
      else {
        // A deletion is a record too, and has no row. So if none is missing up to the head, none of them is deleted.
        const isRead = ahead.filter((row) => row.seq > seq && row.seq <= head.seq).length === head.seq - seq;
        const rows = isRead
          ? ahead.filter((row) => row.seq > seq && row.seq <= end)
          : await shelf.log.sealed(between(seq, end));
        for (const version of await shelf.log.open(key, rows))
          shelf.setMemory(shelf.add(page.add(version)), version.memory);
        if (end === pageEnd) await this.keepPart(shelf, page, 'words', page.pack());
      }
      if ((seq = end) < head.seq) await setImmediate();
    }
    shelf.head = head;
  }

  /** A part that is damaged, or of another format or embedder, counts as missing. */
  async #readPage(shelf: Shelf, key: UserKey, number: number): Promise<Page | undefined> {
    const rows = await this.#storage.database.query<{ part: keyof Parts; payload: Bytes }>(
      sql`SELECT part, payload FROM longrein_memory_page_index WHERE owner = ${shelf.log.owner} AND number = ${number}`,
    );
    const parts: Partial<Parts> = {};
    for (const { part, payload } of rows) {
      const bytes = key.tryUnseal(this.#partPlace(shelf, number, part), payload);
      if (bytes) parts[part] = deserialize(bytes) as never;
    }
    const { words, codes, pgvector = false } = parts;
    return (
      words && Object.assign(new Page(number, words), { codes, isEmbedded: Boolean(codes), isInPgvector: pgvector })
    );
  }

  async keepPart<Part extends keyof Parts>(shelf: Shelf, { number }: Page, part: Part, content: Parts[Part]) {
    const payload = (await this.#keyOf(shelf)).seal(this.#partPlace(shelf, number, part), serialize(content));
    // A page that was made before a deletion still has the words of what was deleted.
    const [lock, isUnchanged] = shelf.log.chain.lockAt(shelf.head.epoch);
    await this.#storage.database.transaction([
      lock,
      sql`INSERT INTO longrein_memory_page_index SELECT ${[shelf.log.owner, number, part, payload]} WHERE ${isUnchanged}
          ON CONFLICT (owner, number, part) DO UPDATE SET payload = excluded.payload`,
    ]);
  }

  /** In the same order, with their texts. What has been forgotten meanwhile is left out. */
  async open(entries: readonly Entry[]): Promise<Opened[]> {
    for (const [shelf, which] of inLists(entries.filter(({ memory }) => !memory))) {
      for (const { seq, memory } of await shelf.log.read(await this.#keyOf(shelf), which))
        shelf.setMemory(shelf.bySeq[seq]!, memory);
    }
    return entries.filter((entry): entry is Opened => entry.memory !== undefined);
  }

  /** Gives the entries the vectors that the present embedder has made of them, in any process. */
  async fetchVectors(entries: readonly Entry[]): Promise<void> {
    for (const [shelf, which] of inLists(entries.filter(({ vector }) => !vector))) {
      const key = await this.#keyOf(shelf);
      const rows = await this.#storage.database.query<{ seq: number; vector: Bytes }>(sql`
        SELECT seq, vector FROM longrein_memories AS m WHERE owner = ${shelf.log.owner} AND ${which} AND vector IS NOT NULL`);
      for (const { seq, vector } of rows) {
        const bytes = key.tryUnseal(this.#vectorPlace(shelf, seq), vector);
        if (bytes) shelf.setVector(shelf.bySeq[seq]!, new Float32Array(new Uint8Array(bytes).buffer));
      }
    }
  }

  async keepVectors(shelf: Shelf, entries: readonly Entry[], vectors: readonly Float32Array[]): Promise<void> {
    const key = await this.#keyOf(shelf);
    const { database } = this.#storage;
    const rows = entries.map(({ card: { seq } }, index) => {
      const bytes = new Uint8Array(Float32Array.from(vectors[index]!).buffer);
      return [seq, key.seal(this.#vectorPlace(shelf, seq), bytes)];
    });
    await database.transaction(
      tablesOf(database, ['integer', 'bytes'], rows).map(
        (table) => sql`
          UPDATE longrein_memories AS m SET vector = v.column2 FROM ${table}
          WHERE m.owner = ${shelf.log.owner} AND m.seq = v.column1`,
      ),
    );
    for (const [index, entry] of entries.entries()) shelf.setVector(entry, vectors[index]!);
  }

  /**
   * Appends the versions that `decide` makes from the present shelf. If another process was quicker, it is asked again.
   * False if `onlyIf` does not hold.
   */
  write(owner: string, decide: (shelf: Shelf) => Promise<StoredMemory[]>, terms: Terms): Promise<boolean> {
    const { database, journal } = this.#storage;
    return this.#writes.take(owner, async () => {
      while (!terms.onlyIf || (await database.query(sql`SELECT 1 WHERE ${terms.onlyIf}`)).length > 0) {
        const key = await journal.keyring.keyOfOwner(owner);
        const shelf = await this.shelf(owner);
        const { head } = shelf;
        const events = (await decide(shelf)).map((memory) => ({ type: 'memory.written', memory }) as const);
        if (events.length === 0) return true;
        if (await shelf.log.append(head, key, events, terms)) {
          // The writer indexes the pages that it has filled, so that no recall has to.
          if (pageNumberOf(head.seq + events.length + 1) > pageNumberOf(head.seq + 1)) await this.shelf(owner);
          return true;
        }
        await journal.keyring.refresh();
      }
      return false;
    });
  }

  /** Lets go of what this process holds of the owner. */
  drop(owner: string): void {
    this.#shelves.delete(owner);
  }

  #keyOf({ head }: Shelf): Promise<UserKey> {
    return this.#storage.journal.keyring.keyById(head.keyId);
  }

  // With the embedder in the place, another's vectors and codes do not even open.
  #vectorPlace({ log }: Shelf, seq: number): string {
    return `memory-vector/${log.id}/${seq}/${this.#embedderId}`;
  }

  #partPlace({ log }: Shelf, number: number, part: keyof Parts): string {
    return `memory-page/${FORMAT}/${log.id}/${number}/${part}/${part === 'words' ? '' : this.#embedderId}`;
  }
}
