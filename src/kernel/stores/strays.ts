import { setImmediate } from 'node:timers/promises';
import type { Database } from './database.ts';
import { type Sql, sql } from './sql.ts';

const ROWS_PER_QUERY = 1000;

/** Conditions on `column` that together cover every value, each about as much as a page of the ids of `table`. */
async function* ranges(database: Database, table: Sql, column: Sql): AsyncGenerator<Sql> {
  for (let after: string | undefined = ''; after !== undefined; await setImmediate()) {
    const [last]: { id: string }[] = await database.query(
      sql`SELECT id FROM ${table} WHERE id > ${after} ORDER BY id LIMIT 1 OFFSET ${ROWS_PER_QUERY}`,
    );
    yield sql`${column} > ${after} AND ${last ? sql`${column} <= ${last.id}` : sql`TRUE`}`;
    after = last?.id;
  }
}

/** Each journal's first record that lies past its head or has no head at all, which walking the chains never reaches. */
export async function* strayRecords(database: Database): AsyncGenerator<{ session: string; seq: number }> {
  for await (const inRange of ranges(database, sql`longrein_sessions`, sql`r.session`)) {
    yield* await database.query<{ session: string; seq: number }>(sql`
      SELECT r.session, min(r.seq) AS seq FROM longrein_records AS r LEFT JOIN longrein_sessions AS s ON s.id = r.session
      WHERE ${inRange} AND (s.id IS NULL OR r.seq > s.seq) GROUP BY r.session`);
  }
}

/** The rows of runs and waits that the check of their session does not come upon. */
export async function* strayIndexRows(database: Database): AsyncGenerator<{ id: string; session: string }> {
  for (const table of [sql`longrein_runs`, sql`longrein_waits`]) {
    for await (const inRange of ranges(database, table, sql`t.id`)) {
      yield* await database.query<{ id: string; session: string }>(sql`
        SELECT id, session FROM ${table} AS t WHERE ${inRange} AND NOT EXISTS (
          SELECT 1 FROM longrein_sessions AS s WHERE s.id = t.session AND s.owner = t.owner AND s.name_id = t.name_id)`);
    }
  }
}
