import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Keyring, UserKey } from '../journal/keyring.ts';
import type { Database } from '../stores/database.ts';
import { type Sql, sql } from '../stores/sql.ts';
import type { StoredMemory } from './memory.ts';
import { deleteVersions } from './removal.ts';
import { type Entry, Shelf } from './shelf.ts';

const CACHED_BYTES = 2 ** 29;
const ROWS_PER_READ = 1000;

type Head = { seq: number; token: string; epoch: string };
type Row = { seq: number; payload: Uint8Array; vector: Uint8Array | null };

/** `origin` is the session that the versions come from. Nothing is written unless `onlyIf` holds. */
export type Terms = { origin?: string; onlyIf?: Sql };

const placeOf = (owner: string, seq: number, part = 'memory'): string => `${part}/${owner}/${seq}`;

/** Each owner's log of sealed versions, and the shelves that are read from it. */
export class MemoryStore {
  readonly #database: Database;
  readonly #keyring: Keyring;
  readonly #embedderId: string;
  readonly #shelves = new LRUCache<string, Shelf>({ maxSize: CACHED_BYTES });
  /** By owner, the last write in line. */
  readonly #writes = new Map<string, Promise<unknown>>();

  constructor(database: Database, keyring: Keyring, embedderId = '') {
    this.#database = database;
    this.#keyring = keyring;
    this.#embedderId = embedderId;
    keyring.onErasure(() => this.#shelves.clear());
  }

  /** Up to date with every process's writes. When nothing has changed, that takes one look at an index. */
  async shelf(owner: string): Promise<Shelf> {
    const [head] = await this.#database.query<Head>(
      sql`SELECT seq, token, epoch FROM longrein_memory_heads WHERE owner = ${owner}`,
    );
    if (!head) return new Shelf(owner, randomUUID());
    const key = await this.#keyring.keyOfOwner(owner);
    const cached = this.#shelves.get(owner);
    const shelf = cached?.epoch === head.epoch ? cached : new Shelf(owner, head.epoch);
    while (shelf.seq < head.seq) await this.#readOn(shelf, key, head.seq);
    if (shelf.seq === head.seq) shelf.token = head.token;
    // The cache sizes an item only when it is new to it.
    this.#shelves.delete(owner);
    this.#shelves.set(owner, shelf, { size: Math.min(shelf.bytes, CACHED_BYTES / 2) });
    return shelf;
  }

  async #readOn(shelf: Shelf, key: UserKey, lastSeq: number): Promise<void> {
    const { owner } = shelf;
    const rows = await this.#database.query<Row>(sql`
      SELECT seq, payload, CASE WHEN embedder = ${this.#embedderId} THEN vector END AS vector FROM longrein_memories
      WHERE owner = ${owner} AND seq > ${shelf.seq} AND seq <= ${lastSeq} ORDER BY seq LIMIT ${ROWS_PER_READ}`);
    for (const { seq, payload, vector } of rows) {
      // Another reader may have got there first.
      if (seq <= shelf.seq) continue;
      const bytes = vector && new Uint8Array(key.unseal(placeOf(owner, seq, 'vector'), vector));
      const memory = key.unsealJson<StoredMemory>(placeOf(owner, seq), payload);
      shelf.add(seq, memory, bytes ? new Float32Array(bytes.buffer) : undefined);
      shelf.seq = seq;
    }
    if (rows.length < ROWS_PER_READ) shelf.seq = Math.max(shelf.seq, lastSeq);
    else await setImmediate();
  }

  /** Appends the versions that `decide` makes from the present shelf. If another process was quicker, it is asked again. */
  write(owner: string, decide: (shelf: Shelf) => Promise<StoredMemory[]>, terms: Terms = {}): Promise<void> {
    const written = (this.#writes.get(owner) ?? Promise.resolve()).then(() => this.#write(owner, decide, terms));
    const settled: Promise<unknown> = written
      .catch(() => {})
      .then(() => this.#writes.get(owner) === settled && this.#writes.delete(owner));
    this.#writes.set(owner, settled);
    return written;
  }

  async #write(owner: string, decide: (shelf: Shelf) => Promise<StoredMemory[]>, terms: Terms): Promise<void> {
    const { origin = null, onlyIf } = terms;
    while (!onlyIf || (await this.#database.query(sql`SELECT 1 WHERE ${onlyIf}`)).length > 0) {
      const key = await this.#keyring.keyOfOwner(owner);
      const shelf = await this.shelf(owner);
      const { seq: lastSeq, token: lastToken, epoch } = shelf;
      const versions = await decide(shelf);
      if (versions.length === 0) return;
      const token = randomUUID();
      const [won] = await this.#database.transaction([
        sql`INSERT INTO longrein_memory_heads SELECT ${[owner, lastSeq + versions.length, token, epoch]}
            WHERE ${onlyIf ?? sql`TRUE`} AND EXISTS (SELECT 1 FROM longrein_keys WHERE id = ${key.id} AND length(wrapped) > 0)
            ON CONFLICT (owner) DO UPDATE SET seq = excluded.seq, token = excluded.token
            WHERE longrein_memory_heads.token = ${lastToken} AND longrein_memory_heads.seq = ${lastSeq} RETURNING seq`,
        ...versions.map((memory, index) => {
          const seq = lastSeq + index + 1;
          const expiresAtMs = memory.expiresAt ? Date.parse(memory.expiresAt) : null;
          const payload = key.seal(placeOf(owner, seq), JSON.stringify(memory));
          return sql`
            INSERT INTO longrein_memories (owner, seq, id, origin, expires_at, payload)
            SELECT ${[owner, seq, this.#rowId(owner, memory.id), origin, expiresAtMs, payload]}
            FROM longrein_memory_heads WHERE owner = ${owner} AND token = ${token}`;
        }),
      ]);
      if (won?.length) return;
      await this.#keyring.refresh();
    }
  }

  async keepVectors(shelf: Shelf, entries: readonly Entry[], vectors: readonly Float32Array[]): Promise<void> {
    const { owner, epoch } = shelf;
    const key = await this.#keyring.keyOfOwner(owner);
    await this.#database.transaction(
      entries.map(({ seq }, index) => {
        const sealed = key.seal(
          placeOf(owner, seq, 'vector'),
          new Uint8Array(Float32Array.from(vectors[index]!).buffer),
        );
        return sql`
          UPDATE longrein_memories SET embedder = ${this.#embedderId}, vector = ${sealed}
          WHERE owner = ${owner} AND seq = ${seq}
            AND EXISTS (SELECT 1 FROM longrein_memory_heads WHERE owner = ${owner} AND epoch = ${epoch})`;
      }),
    );
    for (const [index, entry] of entries.entries()) shelf.setVector(entry, vectors[index]!);
  }

  /** With all their versions and vectors. */
  async remove(owner: string, ids: readonly string[]): Promise<void> {
    await this.#database.transaction(
      deleteVersions(
        owner,
        ids.map((id) => sql`id = ${this.#rowId(owner, id)}`),
      ),
    );
    this.#shelves.delete(owner);
  }

  #rowId(owner: string, id: string): string {
    return this.#keyring.pseudonym('memory', owner, id);
  }
}
