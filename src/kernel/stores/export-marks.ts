import type { Scope, SessionRow } from '../journal/store.ts';
import { settledUntil, writtenSince } from './changes.ts';
import { CONTENT_JOURNAL } from './content-journal.ts';
import type { Database } from './database.ts';
import { inScope, SESSION } from './sql-store.ts';
import { allOf, type Sql, sql } from './sql.ts';

export type UnreadMessage = { session: string; position: number; id: string; payload: Uint8Array };
export type Unread = SessionRow & { readSeq: number };

/** Filled up, so that every page uses the same prepared statement. */
export const padded = <T>(items: readonly T[], filler: T): T[] =>
  Array.from({ length: ExportMarks.PAGE }, (_, n) => items[n] ?? filler);

/** How far one reader has got in each journal. A global sequence would skip a record that commits late. */
export class ExportMarks {
  static readonly PAGE = 100;
  readonly #database: Database;
  readonly #reader: string;
  readonly #readsAll: boolean;

  /** A reader of audit entries finds none in journals of content or in inboxes. One that `readsAll` gets those too. */
  constructor(database: Database, reader: string, { readsAll = false } = {}) {
    this.#readsAll = readsAll;
    this.#database = database;
    this.#reader = reader;
  }

  unread(scope: Scope, sinceMs: number, afterId: string): Promise<Unread[]> {
    return this.#unread(sql`id > ${afterId} AND ${inScope(scope)} AND updated_at >= ${sinceMs}`);
  }

  /** Of at most a page of journals. */
  unreadOf(ids: readonly string[]): Promise<Unread[]> {
    return this.#unread(sql`id IN (${padded(ids, '')})`);
  }

  /**
   * The journals with an unread record from before `beforeMs`, and that record's time. Each step takes a bounded time,
   * however few it finds. A whole pass saves how far everything has been read, and the next starts there.
   */
  async *behind(beforeMs: number, nowMs: number): AsyncGenerator<{ id: string; sinceMs: number }[]> {
    let readUntilMs = await settledUntil(this.#database, nowMs);
    for await (const which of writtenSince(this.#database, await this.place('swept'))) {
      const rows = await this.#database.query<{ id: string; sinceMs: number }>(sql`
        SELECT id, coalesce((SELECT at FROM longrein_records WHERE session = s.id AND seq = ${this.#readSeq} + 1), 0) AS "sinceMs"
        FROM longrein_sessions AS s WHERE ${which} AND ${this.#isUnread}`);
      for (const { sinceMs } of rows) readUntilMs = Math.min(readUntilMs, Math.floor(sinceMs));
      yield rows.filter(({ sinceMs }) => sinceMs < beforeMs);
    }
    if (this.#readsAll) {
      const waiting = await this.#database.query<{ id: string }>(
        sql`SELECT DISTINCT session AS id FROM longrein_inbox AS i WHERE ${this.#isUnreadMessage}`,
      );
      yield waiting.map(({ id }) => ({ id, sinceMs: nowMs }));
    }
    await this.raisePlaces([['swept', readUntilMs]]);
  }

  /** Of at most a page of journals. In the order of their ids, so that two readers cannot deadlock. */
  async advance(rows: readonly Pick<SessionRow, 'id' | 'seq'>[]): Promise<void> {
    if (rows.length === 0) return;
    const values = padded(rows, { id: '', seq: 0 })
      .map(({ id, seq }) => sql`(${id}, CAST(${seq} AS integer))`)
      .reduce((all, row) => sql`${all}, ${row}`);
    await this.#database.query(sql`
      INSERT INTO longrein_export_marks AS m
      SELECT s.id, ${this.#reader}, v.column2 FROM (VALUES ${values}) AS v JOIN longrein_sessions AS s ON s.id = v.column1
      WHERE TRUE ORDER BY s.id
      ON CONFLICT (session, reader) DO UPDATE SET seq = excluded.seq WHERE m.seq < excluded.seq`);
  }

  /** What lies in the inboxes of at most a page of sessions, a session at a time. Each is marked when the next is asked for. */
  async *unreadMessages(ids: readonly string[]): AsyncGenerator<UnreadMessage[]> {
    const from = sql`FROM longrein_inbox AS i WHERE ${this.#isUnreadMessage}`;
    const sessions = await this.#database.query<{ id: string }>(
      sql`SELECT DISTINCT session AS id ${from} AND session IN (${padded(ids, '')})`,
    );
    for (const { id } of sessions) {
      const messages = await this.#database.query<UnreadMessage>(
        sql`SELECT session, position, id, payload ${from} AND session = ${id} ORDER BY position`,
      );
      const last = messages.at(-1);
      if (!last) continue;
      yield messages;
      await new ExportMarks(this.#database, `${this.#reader}/inbox`).advance([{ id, seq: last.position }]);
    }
  }

  /** A condition. What is stored apart from the record that names it has a mark of its own, by a `name`. */
  hasPassed(session: Sql, name: Sql): Sql {
    return sql`EXISTS (
      SELECT 1 FROM longrein_export_marks AS m WHERE m.session = ${session} AND m.reader = ${this.#reader} || '/' || ${name})`;
  }

  /** `items` selects a `session` and a `name`. */
  async pass(items: Sql): Promise<void> {
    await this.#database.query(sql`
      INSERT INTO longrein_export_marks SELECT session, ${this.#reader} || '/' || name, 0 FROM (${items}) AS items
      WHERE TRUE ON CONFLICT DO NOTHING`);
  }

  /** The ids of the destroyed keys that have no place yet. */
  async unreadErasures(): Promise<string[]> {
    const keys = await this.#database.query<{ id: string }>(sql`
      SELECT id FROM longrein_keys AS k WHERE length(wrapped) = 0
        AND NOT EXISTS (SELECT 1 FROM longrein_export_places WHERE reader = ${this.#reader} AND name = k.id)`);
    return keys.map(({ id }) => id);
  }

  /** The value of the place whose name that expression gives. */
  placeOf(name: Sql): Sql {
    return sql`coalesce((SELECT value FROM longrein_export_places AS p WHERE reader = ${this.#reader} AND p.name = ${name}), 0)`;
  }

  async place(name: string): Promise<number> {
    const [row] = await this.#database.query<{ value: number }>(
      sql`SELECT value FROM longrein_export_places WHERE reader = ${this.#reader} AND name = ${name}`,
    );
    return row?.value ?? 0;
  }

  async raisePlaces(places: readonly [name: string, value: number][]): Promise<void> {
    if (places.length === 0) return;
    await this.#database.transaction(
      places
        .toSorted(([a], [b]) => (a < b ? -1 : 1))
        .map(
          (place) => sql`
            INSERT INTO longrein_export_places AS p VALUES (${this.#reader}, ${place})
            ON CONFLICT (reader, name) DO UPDATE SET value = excluded.value WHERE p.value < excluded.value`,
        ),
    );
  }

  /** True for one of the processes that ask, and then for none until `forMs` has passed. */
  async takeTurn(forMs: number): Promise<boolean> {
    const taken = await this.#database.query(sql`
      INSERT INTO longrein_export_places AS p VALUES (${this.#reader}, 'turn', longrein_now() + ${forMs})
      ON CONFLICT (reader, name) DO UPDATE SET value = excluded.value WHERE p.value <= longrein_now() RETURNING name`);
    return taken.length > 0;
  }

  async keepTurn(forMs: number): Promise<void> {
    await this.#database.query(sql`
      UPDATE longrein_export_places SET value = longrein_now() + ${forMs} WHERE reader = ${this.#reader} AND name = 'turn'`);
  }

  async drop(): Promise<void> {
    await this.#database.query(sql`DELETE FROM longrein_export_marks WHERE reader = ${this.#reader}`);
  }

  get #readSeq(): Sql {
    return sql`coalesce(
      (SELECT m.seq FROM longrein_export_marks AS m WHERE m.session = s.id AND m.reader = ${this.#reader}), 0)`;
  }

  get #isUnreadMessage(): Sql {
    return sql`position > coalesce(
      (SELECT m.seq FROM longrein_export_marks AS m WHERE m.session = i.session AND m.reader = ${`${this.#reader}/inbox`}), 0)`;
  }

  get #isUnread(): Sql {
    return allOf(!this.#readsAll && sql`name_id <> ${CONTENT_JOURNAL}`, sql`seq > ${this.#readSeq}`);
  }

  #unread(which: Sql): Promise<Unread[]> {
    return this.#database.query(sql`
      SELECT ${SESSION}, ${this.#readSeq} AS "readSeq" FROM longrein_sessions AS s
      WHERE ${which} AND ${this.#isUnread} ORDER BY id LIMIT ${ExportMarks.PAGE}`);
  }
}
