// What stays of a deleted chat's runs.
import type { Bytes, SessionRow } from '../journal/store.ts';
import type { Database } from './database.ts';
import { sql } from './sql.ts';

export async function readDeletedRun(database: Database, id: string) {
  const [row] = await database.query<{ keyId: string; view: Bytes }>(
    sql`SELECT key_id AS "keyId", view FROM longrein_deleted_runs WHERE id = ${id}`,
  );
  return row;
}

/** They are made from the session's row, so that nothing is added behind an erasure. */
export const keepDeletedRuns = (database: Database, session: SessionRow, runs: { id: string; view: Bytes }[]) =>
  database.transaction(
    runs.map(
      ({ id, view }) => sql`
        INSERT INTO longrein_deleted_runs
        SELECT ${id}, id, owner, key_id, ${view} FROM longrein_sessions WHERE id = ${session.id} AND key_id = ${session.keyId}
        ON CONFLICT (id) DO UPDATE SET view = excluded.view`,
    ),
  );
