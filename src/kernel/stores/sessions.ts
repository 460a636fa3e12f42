// Finding journals by more than their id.
import type { Scope, SessionRow } from '../journal/store.ts';
import { TRAIL } from '../journal/trails.ts';
import { SESSIONS_PER_READ } from '../journal/verify.ts';
import { CONTENT_JOURNAL } from './content-journal.ts';
import type { Database } from './database.ts';
import { inScope, SESSION } from './sql-store.ts';
import { type Sql, sql } from './sql.ts';

const idsOf = (rows: { id: string }[]): string[] => rows.map(({ id }) => id);

/** Deleting a session and erasing its user both take its label away. */
export const sessionExists = (id: string): Sql =>
  sql`EXISTS (SELECT 1 FROM longrein_sessions WHERE id = ${id} AND label IS NOT NULL)`;

/** The session has this key, and has not been deleted at or after that time. */
export const isKeptSince = (id: string, keyId: string, sinceMs: number): Sql => sql`EXISTS (
  SELECT 1 FROM longrein_sessions AS s WHERE id = ${id} AND key_id = ${keyId} AND key_id <> '' AND NOT EXISTS (
    SELECT 1 FROM longrein_records WHERE session = s.id AND kind = 'deletion' AND at >= ${sinceMs}))`;

export const journalsOf = async (database: Database, owner: string): Promise<string[]> =>
  idsOf(await database.query(sql`SELECT id FROM longrein_sessions WHERE owner = ${owner}`));

/** The next sessions that have anything due, unread or open, or a run that could be resumed. */
export const unfinishedSessions = async (database: Database, afterId: string, limit: number): Promise<string[]> =>
  idsOf(
    await database.query(sql`
      SELECT id FROM longrein_sessions AS s WHERE id > ${afterId} AND label IS NOT NULL AND (
        due_at IS NOT NULL OR posted > taken
        OR EXISTS (SELECT 1 FROM longrein_waits AS w WHERE w.name_id = s.name_id AND w.owner = s.owner AND w.status = 'open')
        OR EXISTS (SELECT 1 FROM longrein_runs AS r
          WHERE r.name_id = s.name_id AND r.owner = s.owner AND r.status NOT IN ('completed', 'cancelled')))
      ORDER BY id LIMIT ${limit}`),
  );

/** When a session next needs an owner, after this time. */
export async function nextDueAfter(database: Database, afterMs: number): Promise<number> {
  const [next] = await database.query<{ atMs: number | null }>(
    sql`SELECT min(due_at) AS "atMs" FROM longrein_sessions WHERE due_at > ${afterMs}`,
  );
  return next?.atMs ?? Infinity;
}

export const tenantsWithSessions = async (database: Database): Promise<string[]> =>
  idsOf(await database.query(sql`SELECT DISTINCT tenant AS id FROM longrein_sessions WHERE label IS NOT NULL`));

type Period = { scope: Scope; sinceMs: number; untilMs: number; limit: number; after?: SessionRow };

/** The journals that may have records in this period, the last written first. A trail keeps deleted sessions' older ones. */
export function lastWritten(database: Database, { scope, sinceMs, untilMs, limit, after }: Period) {
  const rest = sql`${inScope(scope)} AND (created_at + 0 < ${untilMs} OR name_id = ${TRAIL})
    AND seq > 0 AND name_id <> ${CONTENT_JOURNAL}`;
  const { updatedAtMs = Number.MAX_SAFE_INTEGER, id = '' } = after ?? {};
  const within = (time: Sql): Sql =>
    sql`${time} >= ${sinceMs} AND ${time} <= ${updatedAtMs} AND (${time} < ${updatedAtMs} OR id < ${id}) AND ${rest}`;
  return database.query<SessionRow>(sql`
    SELECT * FROM (
      SELECT ${SESSION} FROM longrein_sessions WHERE ${within(sql`idle_since`)}
      ORDER BY idle_since DESC, id DESC LIMIT ${limit}) AS idle
    UNION ALL SELECT ${SESSION} FROM longrein_sessions WHERE holder IS NOT NULL AND ${within(sql`updated_at`)}
    ORDER BY "updatedAtMs" DESC, id DESC LIMIT ${limit}`);
}

/** Filled up, so that every page uses the same prepared statement. */
export const idsOfPage = (ids: readonly string[]): string[] =>
  Array.from({ length: SESSIONS_PER_READ }, (_, n) => ids[n] ?? '');

/** Of at most a page of ids, in their order. */
export const readSessions = (database: Database, ids: readonly string[]): Promise<SessionRow[]> =>
  database.query(sql`SELECT ${SESSION} FROM longrein_sessions WHERE id IN (${idsOfPage(ids)}) ORDER BY id`);
