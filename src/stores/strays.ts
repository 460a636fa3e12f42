import { setImmediate } from 'node:timers/promises';
import type { Database } from './database.ts';
import { sql } from './sql.ts';

const SESSIONS_PER_QUERY = 1000;

/** Each journal's first record that lies past its head or has no head at all, which walking the chains never reaches. */
export async function* strayRecords(database: Database): AsyncGenerator<{ session: string; seq: number }> {
  for (let after: string | undefined = ''; after !== undefined;) {
    const [last]: { id: string }[] = await database.query(
      sql`SELECT id FROM longrein_sessions WHERE id > ${after} ORDER BY id LIMIT 1 OFFSET ${SESSIONS_PER_QUERY}`,
    );
    yield* await database.query<{ session: string; seq: number }>(sql`
      SELECT r.session, min(r.seq) AS seq FROM longrein_records AS r LEFT JOIN longrein_sessions AS s ON s.id = r.session
      WHERE r.session > ${after} AND ${last ? sql`r.session <= ${last.id}` : sql`TRUE`} AND (s.id IS NULL OR r.seq > s.seq)
      GROUP BY r.session`);
    after = last?.id;
    await setImmediate();
  }
}
