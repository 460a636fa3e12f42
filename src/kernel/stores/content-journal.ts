// A journal that holds what is known of a user, and no runs. It has no lease, and its records are blanked one by one.
// These are statements and conditions, so that a plug-in can change its own tables in the same transaction.
import type { Head } from '../journal/chain.ts';
import type { Bytes, JournalRecord } from '../journal/store.ts';
import { tablesOf } from './batches.ts';
import type { Database } from './database.ts';
import { type Sql, sql } from './sql.ts';

/** Stands where a session has the pseudonym of its name. Retention and exports leave these journals alone. */
export const CONTENT_JOURNAL = 'memory';

/** `epoch` grows with each deletion, which tells every process to drop what it holds of the journal. */
export type ContentHead = Head & { epoch: number; keyId: string };

/** A table of every journal's `id`, `owner` and `seq`, to join with. */
export const JOURNAL_HEADS = sql`(SELECT id, owner, seq FROM longrein_sessions)`;

export class ContentJournal {
  readonly #database: Database;
  readonly #id: string;

  constructor(database: Database, id: string) {
    this.#database = database;
    this.#id = id;
  }

  /** By id, in one statement. A journal that has never been written has none. */
  static async heads(database: Database, ids: readonly string[]): Promise<Map<string, ContentHead>> {
    const rows = await database.query<ContentHead & { id: string }>(
      sql`SELECT id, seq, head, epoch, key_id AS "keyId" FROM longrein_sessions WHERE id IN (${ids})`,
    );
    return new Map(rows.map(({ id, ...head }) => [id, head]));
  }

  /** A table of its records' `seq`, `mac` and `payload`, to join with. */
  get records(): Sql {
    return sql`(SELECT seq, mac, payload FROM longrein_records WHERE session = ${this.#id})`;
  }

  endsAt(head: Bytes): Sql {
    return sql`EXISTS (SELECT 1 FROM longrein_sessions WHERE id = ${this.#id} AND head = ${head})`;
  }

  /** A statement that holds the journal until its transaction ends, and a condition that nothing has been deleted. */
  lockAt(epoch: number): [lock: Sql, isUnchanged: Sql] {
    const row = sql`id = ${this.#id} AND epoch = ${epoch}`;
    return [
      sql`UPDATE longrein_sessions SET epoch = epoch WHERE ${row}`,
      sql`EXISTS (SELECT 1 FROM longrein_sessions WHERE ${row})`,
    ];
  }

  /** It returns a row if the journal still ends at `head`. */
  raiseEpoch(head: Bytes): Sql {
    return sql`UPDATE longrein_sessions SET epoch = epoch + 1 WHERE id = ${this.#id} AND head = ${head} RETURNING id`;
  }

  /** The first statement returns a row if the journal was still at `from`, its key is alive and `onlyIf` holds. */
  append(
    from: ContentHead,
    to: ContentHead & { owner: string; tenant: string; atMs: number },
    records: readonly JournalRecord[],
    onlyIf: Sql = sql`TRUE`,
  ): Sql[] {
    const { owner, tenant, keyId, seq, head, epoch, atMs } = to;
    const rows = records.map((record) => [record.seq, record.kind, record.mac, record.payload]);
    return [
      sql`INSERT INTO longrein_sessions AS s (id, owner, tenant, key_id, name_id, seq, head, epoch, created_at, updated_at)
          SELECT ${[this.#id, owner, tenant, keyId, CONTENT_JOURNAL, seq, head, epoch, atMs, atMs]}
          WHERE ${onlyIf} AND EXISTS (SELECT 1 FROM longrein_keys WHERE id = ${keyId} AND length(wrapped) > 0)
          ON CONFLICT (id) DO UPDATE SET key_id = excluded.key_id, seq = excluded.seq, head = excluded.head,
            epoch = excluded.epoch, updated_at = excluded.updated_at
          WHERE s.head = ${from.head} AND s.epoch = ${from.epoch} RETURNING seq`,
      ...tablesOf(this.#database, ['integer', 'text', 'bytes', 'bytes'], rows).map(
        (table) => sql`
          INSERT INTO longrein_records (session, at, seq, kind, mac, payload)
          SELECT ${[this.#id, atMs]}, v.* FROM ${table} WHERE ${this.endsAt(head)}`,
      ),
    ];
  }

  blank(seqs: readonly number[], onlyIf: Sql): Sql {
    return sql`UPDATE longrein_records SET digest = sha256(payload), payload = NULL
      WHERE session = ${this.#id} AND seq IN (${seqs}) AND payload IS NOT NULL AND ${onlyIf}`;
  }
}
