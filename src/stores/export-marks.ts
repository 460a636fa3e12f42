import type { Scope, SessionRow } from '../journal/store.ts';
import type { Database } from './database.ts';
import { inScope, SESSION } from './sql-store.ts';
import { sql } from './sql.ts';

const JOURNALS_PER_READ = 100;

export type Unread = SessionRow & { readSeq: number };

/** How far one reader has got in each journal. A global sequence would skip a record that commits late. */
export class ExportMarks {
  readonly #database: Database;
  readonly #reader: string;

  constructor(database: Database, reader: string) {
    this.#database = database;
    this.#reader = reader;
  }

  unread(scope: Scope, sinceMs: number, afterId: string): Promise<Unread[]> {
    const readSeq = sql`coalesce(
      (SELECT m.seq FROM longrein_export_marks AS m WHERE m.session = s.id AND m.reader = ${this.#reader}), 0)`;
    return this.#database.query(sql`
      SELECT ${SESSION}, ${readSeq} AS "readSeq" FROM longrein_sessions AS s
      WHERE id > ${afterId} AND ${inScope(scope)} AND updated_at >= ${sinceMs} AND seq > ${readSeq}
      ORDER BY id LIMIT ${JOURNALS_PER_READ}`);
  }

  async advance(rows: readonly SessionRow[]): Promise<void> {
    await this.#database.transaction(
      rows.map(
        ({ id, seq }) => sql`
          INSERT INTO longrein_export_marks AS m SELECT id, ${this.#reader}, ${seq} FROM longrein_sessions WHERE id = ${id}
          ON CONFLICT (session, reader) DO UPDATE SET seq = excluded.seq WHERE m.seq < excluded.seq`,
      ),
    );
  }

  async drop(): Promise<void> {
    await this.#database.query(sql`DELETE FROM longrein_export_marks WHERE reader = ${this.#reader}`);
  }
}
