import { setImmediate } from 'node:timers/promises';
import { CONTENT_JOURNAL } from './content-journal.ts';
import type { Database } from './database.ts';
import { anonymizeEffects } from './ledger.ts';
import { type Sql, sql, tableNamed } from './sql.ts';

const SESSIONS_PER_COMMIT = 200;
/** These are indexed by the session's name, and not by its id. */
const BY_NAME = new Set(['longrein_runs', 'longrein_waits']);

/** Nothing in the session `s` is running, queued, due or waiting. A journal of content has lifetimes of its own. */
export const IS_IDLE = sql`
  s.name_id <> ${CONTENT_JOURNAL} AND s.holder IS NULL AND s.due_at IS NULL AND s.posted = s.taken
  AND NOT EXISTS (SELECT 1 FROM longrein_waits AS w WHERE w.name_id = s.name_id AND w.owner = s.owner AND w.status = 'open')
  AND NOT EXISTS (SELECT 1 FROM longrein_runs AS r
    WHERE r.name_id = s.name_id AND r.owner = s.owner AND r.status || '' IN ('queued', 'running', 'waiting'))`;

const hasExpired = (beforeMs: number): Sql => sql`s.idle_since < ${beforeMs} AND ${IS_IDLE}`;

/** The oldest first, so that it reads no session that is too young. */
export const findExpired = (database: Database, beforeMs: number, fromMs = 0) =>
  database.query<{ id: string; nameId: string; sinceMs: number }>(sql`
    SELECT id, name_id AS "nameId", idle_since AS "sinceMs" FROM longrein_sessions AS s
    WHERE idle_since >= ${fromMs - 1} AND ${hasExpired(beforeMs)} ORDER BY idle_since LIMIT ${SESSIONS_PER_COMMIT}`);

/** Removes the expired journals, and every row that has one as its `session`. Yields their ids after each commit. */
export async function* removeExpired(database: Database, beforeMs: number): AsyncGenerator<string[]> {
  const tables = await database.tablesWith('session');
  for (let found = await findExpired(database, beforeMs); found.length > 0;) {
    // Padded, so that every batch uses the same prepared statements.
    const padded = (values: string[]): string[] =>
      Array.from({ length: SESSIONS_PER_COMMIT }, (_, n) => values[n] ?? '');
    const [ids, names] = [padded(found.map(({ id }) => id)), padded(found.map(({ nameId }) => nameId))];
    // A session may have come back to life since it was found, so the others follow what the first statement did.
    const [removed = []] = await database.transaction([
      sql`DELETE FROM longrein_sessions AS s WHERE id IN (${ids}) AND ${hasExpired(beforeMs)} RETURNING id`,
      anonymizeEffects(
        sql`made_in IN (${ids}) AND NOT EXISTS (SELECT 1 FROM longrein_sessions AS s WHERE s.id = e.made_in)`,
      ),
      ...tables.map(
        (table) => sql`
          DELETE FROM ${tableNamed(table)} AS t
          WHERE session IN (${ids}) AND ${BY_NAME.has(table) ? sql`name_id IN (${names})` : sql`TRUE`}
            AND NOT EXISTS (SELECT 1 FROM longrein_sessions AS s WHERE s.id = t.session)`,
      ),
    ]);
    yield (removed as { id: string }[]).map(({ id }) => id);
    await setImmediate();
    found = await findExpired(database, beforeMs, found.at(-1)?.sinceMs);
  }
}
