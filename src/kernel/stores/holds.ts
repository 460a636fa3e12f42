// Finding the sessions that staff have taken over. The table has only the present holds, and so needs no index.
import type { Database } from './database.ts';
import { allOf, matches, sql } from './sql.ts';

export const noteHold = (database: Database, session: string, staff: string, atMs: number) =>
  database.query(sql`
    INSERT INTO longrein_holds SELECT id, ${staff}, owner, tenant, ${atMs} FROM longrein_sessions WHERE id = ${session}
    ON CONFLICT (session, staff) DO UPDATE SET created_at = excluded.created_at`);

/** Not if the same person has taken the session again since `atMs`. */
export const forgetHold = (database: Database, session: string, staff: string, atMs: number) =>
  database.query(
    sql`DELETE FROM longrein_holds WHERE session = ${session} AND staff = ${staff} AND created_at <= ${atMs}`,
  );

export type HoldFilter = { tenant: string; staff?: string; owner?: string; limit: number };

/** Oldest first. `seq` changes with the session. */
export const listHolds = (database: Database, { tenant, staff, owner, limit }: HoldFilter) =>
  database.query<{ session: string; staff: string; atMs: number; seq: number }>(sql`
    SELECT session, staff, h.created_at AS "atMs", seq
    FROM longrein_holds AS h JOIN longrein_sessions AS s ON s.id = h.session
    WHERE h.tenant = ${tenant} AND ${allOf(matches(sql`staff`, staff), matches(sql`h.owner`, owner))}
    ORDER BY h.created_at, session LIMIT ${limit}`);
