// The rows of runs and waits as they are stored, for those who check or measure them.
import type { SessionRow, StoredRun, StoredWait } from '../journal/store.ts';
import type { Database } from './database.ts';
import { idsOfPage } from './sessions.ts';
import { selectRecords } from './sql-store.ts';
import { type Sql, sql } from './sql.ts';

/** A row of runs or of waits, and the session that it is listed for. */
export type Listed = ((StoredRun & { kind: null }) | StoredWait) & { foundBy: string };

/** Up to this many records, a query of its own would be most of a session's check. */
const SHORT_SESSION = 20;

/** The rows that are listed for these sessions. */
function readRows(database: Database, sessions: Sql): Promise<Listed[]> {
  const columns = sql`s.id AS "foundBy", t.id, t.session, t.tenant, t.key_id AS "keyId", t.status, t.view`;
  const joined = sql`t ON t.name_id = s.name_id AND t.owner = s.owner WHERE ${sessions}`;
  return database.query(sql`
    SELECT ${columns}, name, first_seq AS "firstSeq", last_seq AS "lastSeq", NULL AS kind, NULL AS "runId"
    FROM longrein_sessions AS s JOIN longrein_runs ${joined}
    UNION ALL SELECT ${columns}, NULL, NULL, NULL, kind, run_id FROM longrein_sessions AS s JOIN longrein_waits ${joined}`);
}

/** The rows and records of a page's short sessions. They hold only for the session's row as the page has it. */
export async function readAhead(database: Database, page: readonly SessionRow[]) {
  const isShort = sql`s.id IN (${idsOfPage(page.map(({ id }) => id))}) AND s.seq <= ${SHORT_SESSION} AND s.archived_seq = 0`;
  const rows = await readRows(database, isShort);
  const records = await selectRecords<{ foundBy: string }>(
    database,
    sql`, session AS "foundBy" FROM longrein_records
        WHERE session IN (SELECT id FROM longrein_sessions AS s WHERE ${isShort}) AND seq > 0 ORDER BY session, seq`,
  );
  // Left out are the long sessions, and those that are archived or have been in the meantime.
  const read = new Set(records.map(({ foundBy }) => foundBy));
  function bySession<Item extends { foundBy: string }>(items: Item[]): Map<SessionRow, Item[]> {
    const found = Map.groupBy(items, ({ foundBy }) => foundBy);
    return new Map(page.filter(({ id }) => read.has(id)).map((row) => [row, found.get(row.id) ?? []]));
  }
  return { rows: bySession(rows), records: bySession(records) };
}

export const listedFor = (database: Database, session: string): Promise<Listed[]> =>
  readRows(database, sql`s.id = ${session}`);

export async function openingOfWait(database: Database, id: string) {
  const [wait] = await database.query<{ kind: string; startMs: number }>(
    sql`SELECT kind, created_at AS "startMs" FROM longrein_waits WHERE id = ${id}`,
  );
  return wait;
}
