// An owner's memories are a journal of their own, so the audit's chain and checkpoints cover every version.
import { EMPTY_HEAD, macOf, recordPlace } from '../../../kernel/journal/chain.ts';
import type { Journal } from '../../../kernel/journal/journal.ts';
import type { Keyring, UserKey } from '../../../kernel/journal/keyring.ts';
import { type Bytes, NO_KEY } from '../../../kernel/journal/store.ts';
import { microsecondTime } from '../../../kernel/journal/time.ts';
import { tablesOf } from '../../../kernel/stores/batches.ts';
import { type ContentHead, ContentJournal } from '../../../kernel/stores/content-journal.ts';
import type { Database } from '../../../kernel/stores/database.ts';
import { type Sql, sql } from '../../../kernel/stores/sql.ts';
import type { StoredMemory } from './memory.ts';
import { DAY_MS } from './periods.ts';

export type Storage = { journal: Journal; database: Database };

/** Each is a record of its own, so that forgetting can blank one version and leave the others. */
export type LogEvent = { type: 'memory.written'; memory: StoredMemory } | { type: 'memory.forgotten'; seqs: number[] };

export type LogHead = ContentHead;

export type Version = { seq: number; memory: StoredMemory };

/** Nothing is written unless `onlyIf` holds. `tenant` is a pseudonym, and counts for a new journal only. */
export type Terms = { tenant?: string; onlyIf?: Sql };

export type Row = { seq: number; mac: Bytes; payload: Bytes | null };

export const rowIdOf = (keyring: Keyring, owner: string, id: string): string => keyring.pseudonym('memory', owner, id);

export class MemoryLog {
  readonly id: string;
  readonly owner: string;
  readonly chain: ContentJournal;
  readonly #storage: Storage;

  constructor(storage: Storage, owner: string) {
    this.#storage = storage;
    this.owner = owner;
    this.id = storage.journal.keyring.pseudonym('memory journal', owner);
    this.chain = new ContentJournal(storage.database, this.id);
  }

  static async heads(logs: readonly MemoryLog[]): Promise<LogHead[]> {
    if (!logs[0]) return [];
    const heads = await ContentJournal.heads(
      logs[0].#storage.database,
      logs.map(({ id }) => id),
    );
    return logs.map(({ id }) => heads.get(id) ?? { ...EMPTY_HEAD, epoch: 0, keyId: NO_KEY });
  }

  async head(): Promise<LogHead> {
    return (await MemoryLog.heads([this]))[0]!;
  }

  /** The statements that list these versions in `longrein_memories`, if `condition` holds. */
  index(versions: readonly Version[], condition: Sql): Sql[] {
    const { journal, database } = this.#storage;
    const rows = versions.map(({ seq, memory: { id, origin = null, tier, recordedAt, expiresAt } }) => {
      const times = [Date.parse(recordedAt), expiresAt ? Date.parse(expiresAt) : null];
      return [seq, rowIdOf(journal.keyring, this.owner, id), origin, Number(tier === 'session'), ...times];
    });
    return tablesOf(database, ['integer', 'text', 'text', 'integer', 'time', 'time'], rows).map(
      (table) => sql`
        INSERT INTO longrein_memories (owner, seq, id, origin, is_hot, recorded_at, expires_at)
        SELECT ${this.owner}, v.* FROM ${table} WHERE ${condition}
        ON CONFLICT (owner, seq) DO UPDATE SET id = excluded.id, origin = excluded.origin, is_hot = excluded.is_hot,
          recorded_at = excluded.recorded_at, expires_at = excluded.expires_at`,
    );
  }

  /** False if the journal has moved on from `from`. What `beside` gives is done in the same transaction. */
  async append(
    from: LogHead,
    key: UserKey,
    events: readonly LogEvent[],
    terms: Terms,
    beside?: (isTaken: Sql) => Sql[],
  ) {
    const { journal, database } = this.#storage;
    const atMs = microsecondTime(journal.clock);
    let { seq: lastSeq, head } = from;
    const records = events.map((event) => {
      const kind = event.type === 'memory.forgotten' ? 'deletion' : 'events';
      const seq = ++lastSeq;
      const record = {
        seq,
        atMs,
        kind,
        payload: key.seal(recordPlace(this.id, seq), JSON.stringify([event])),
      } as const;
      return { ...record, event, mac: (head = macOf(journal.keyring.chainKey, this.id, head, record)) };
    });
    const epoch = from.epoch + Number(records.some(({ kind }) => kind === 'deletion'));
    const isTaken = this.chain.endsAt(head);
    const to = { owner: this.owner, tenant: terms.tenant ?? '', keyId: key.id, seq: lastSeq, head, epoch, atMs };
    const written = records.flatMap(({ seq, mac, event }) =>
      'memory' in event ? { seq, mac, memory: event.memory } : [],
    );
    const [won] = await database.transaction([
      ...this.chain.append(from, to, records, terms.onlyIf),
      ...this.index(written, isTaken),
      ...(beside?.(isTaken) ?? []),
    ]);
    if (!won?.length) return false;
    journal.announce(this.id, records.at(-1)!);
    for (const { mac, memory } of written) this.#keepHot(key, mac, memory);
    return true;
  }

  /** With Redis, the store says only which versions of the session tier there are, and Redis gives their content. */
  async read(key: UserKey, which: Sql): Promise<Version[]> {
    return this.open(key, await this.sealed(which));
  }

  sealed(which: Sql): Promise<Row[]> {
    return this.#rows(which, Boolean(this.#storage.journal.copies));
  }

  async open(key: UserKey, rows: readonly Row[]): Promise<Version[]> {
    const redis = this.#storage.journal.copies;
    const open = ({ seq, payload }: Row): StoredMemory =>
      key.unsealJson<[{ memory: StoredMemory }]>(recordPlace(this.id, seq), payload!)[0].memory;
    const fetchHot = async ({ seq, mac }: Row): Promise<Version[]> => {
      const kept = await redis?.recall(this.#hotName(mac), key);
      if (kept) return [{ seq, memory: JSON.parse(kept.toString()) as StoredMemory }];
      const versions = (await this.#rows(sql`m.seq = ${seq}`, false)).map((row) => ({ seq, memory: open(row) }));
      for (const { memory } of versions) this.#keepHot(key, mac, memory);
      return versions;
    };
    const versions = rows.map(async (row) => (row.payload ? { seq: row.seq, memory: open(row) } : fetchHot(row)));
    return (await Promise.all(versions)).flat();
  }

  /** For records that have just been blanked. */
  async dropHot(macs: readonly Bytes[]): Promise<void> {
    await Promise.all(macs.map(async (mac) => this.#storage.journal.copies?.drop(this.#hotName(mac))));
  }

  #rows(which: Sql, leaveHot: boolean): Promise<Row[]> {
    return this.#storage.database.query(sql`
      SELECT m.seq, r.mac, ${leaveHot ? sql`CASE WHEN m.is_hot = 0 THEN r.payload END` : sql`r.payload`} AS payload
      FROM longrein_memories AS m CROSS JOIN ${this.chain.records} AS r
      WHERE m.owner = ${this.owner} AND ${which} AND r.seq = m.seq AND r.payload IS NOT NULL
      ORDER BY m.seq`);
  }

  /** The MAC names one record for good, so Redis cannot give an older value. */
  #hotName(mac: Bytes): string {
    return this.#storage.journal.copies!.name('memory', Buffer.from(mac).toString('hex'));
  }

  #keepHot(key: UserKey, mac: Bytes, memory: StoredMemory): void {
    const { journal } = this.#storage;
    const redis = journal.copies;
    if (!redis || memory.tier !== 'session') return;
    const leftMs = memory.expiresAt ? Math.floor(Date.parse(memory.expiresAt) - journal.clock.nowMs()) : DAY_MS;
    if (leftMs > 0) void redis.keep(this.#hotName(mac), key, JSON.stringify(memory), Math.min(leftMs, DAY_MS));
  }
}
