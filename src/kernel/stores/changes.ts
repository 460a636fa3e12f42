// What has been written since a saved time, for those who must not read every session to find out.
import { setImmediate } from 'node:timers/promises';
import type { Database } from './database.ts';
import { type Sql, sql } from './sql.ts';

const JOURNALS_PER_SCAN = 2000;
/** Far longer than a record takes from being sealed to being committed, while its owner's lease is alive. */
const LATE_COMMIT_MS = 300_000;

/** Conditions on the session `s` that together cover all that were written since then. Each takes a bounded time. */
export async function* writtenSince(database: Database, sinceMs: number): AsyncGenerator<Sql> {
  const held = sql`s.holder IS NOT NULL AND s.updated_at >= ${sinceMs}`;
  yield held;
  for (let fromMs = sinceMs; ; await setImmediate()) {
    const [end] = await database.query<{ atMs: number }>(sql`
      SELECT idle_since AS "atMs" FROM longrein_sessions WHERE idle_since >= ${fromMs}
      ORDER BY idle_since LIMIT 1 OFFSET ${JOURNALS_PER_SCAN}`);
    const toMs = end ? Math.floor(end.atMs) + 1 : Number.MAX_SAFE_INTEGER;
    yield sql`s.idle_since >= ${fromMs} AND s.idle_since < ${toMs}`;
    if (!end) break;
    fromMs = toMs;
  }
  // Again, for those that were claimed before their turn came.
  yield held;
}

export async function* idsWrittenSince(database: Database, sinceMs: number): AsyncGenerator<{ id: string }[]> {
  for await (const which of writtenSince(database, sinceMs))
    yield database.query<{ id: string }>(sql`SELECT id FROM longrein_sessions AS s WHERE ${which}`);
}

/** No record from before this time is still to come. An owner that has frozen may yet commit what it sealed before. */
export async function settledUntil(database: Database, nowMs: number): Promise<number> {
  const [frozen] = await database.query<{ atMs: number | null }>(
    sql`SELECT min(due_at) AS "atMs" FROM longrein_sessions WHERE holder IS NOT NULL AND due_at > 0`,
  );
  return Math.floor(Math.min(nowMs, frozen?.atMs ?? nowMs)) - LATE_COMMIT_MS;
}
