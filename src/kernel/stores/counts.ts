// What only the store knows, since it covers every process.
import type { Scope } from '../journal/store.ts';
import type { Database } from './database.ts';
import { withGroups } from './run-groups.ts';
import { inScope } from './sql-store.ts';
import { allOf, matches, sql } from './sql.ts';

const HOUR_MS = 3_600_000;

/** Keeps the run of an eval or a fork out of these counts. */
export const markDryRun = (database: Database, runId: string, owner: string, session: string, createdAtMs: number) =>
  database.query(
    sql`INSERT INTO longrein_dry_runs VALUES (${[runId, owner, session, createdAtMs]}) ON CONFLICT DO NOTHING`,
  );

export const openWaits = (database: Database, scope: Scope = {}) =>
  database.query<{ kind: string; count: number; oldestAtMs: number }>(sql`
    SELECT kind, CAST(count(*) AS integer) AS count, min(created_at) AS "oldestAtMs" FROM longrein_waits AS w
    WHERE status = 'open' AND ${inScope(scope)}
      AND NOT EXISTS (SELECT 1 FROM longrein_dry_runs AS d WHERE d.run_id = w.run_id) GROUP BY kind`);

export async function queuedRuns(database: Database): Promise<number> {
  const [row] = await database.query<{ count: number }>(
    sql`SELECT CAST(count(*) AS integer) AS count FROM longrein_runs WHERE status = 'queued'`,
  );
  return row?.count ?? 0;
}

/** The runs made in the last 24 hours. */
export async function runsOfTheDay(database: Database, scope: Scope, nowMs: number) {
  const fromMs = Math.floor(nowMs) - 24 * HOUR_MS;
  const { tenant } = scope;
  const [groups, runs] =
    tenant === undefined
      ? [sql``, sql`longrein_runs AS r WHERE TRUE`]
      : [
          withGroups({ tenant }),
          sql`groups AS g CROSS JOIN longrein_runs AS r WHERE r.status = g.status AND r.tenant = ${tenant} AND r.name = g.name`,
        ];
  const hours = sql`CAST(floor((r.created_at - ${fromMs}) / 3600000.0) AS integer) AS hour, r.status`;
  // Dry runs are taken off afterwards, so that all the others are counted from an index alone.
  const rows = await database.query<{ hour: number; status: string; count: number }>(sql`${groups}
    SELECT ${hours}, CAST(count(*) AS integer) AS count FROM ${runs} AND r.created_at >= ${fromMs} GROUP BY 1, 2
    UNION ALL SELECT ${hours}, CAST(-count(*) AS integer) FROM longrein_dry_runs AS d CROSS JOIN longrein_runs AS r
    WHERE d.created_at >= ${fromMs} AND r.id = d.run_id AND ${allOf(matches(sql`r.tenant`, tenant))} GROUP BY 1, 2`);
  const byStatus: Record<string, number> = {};
  const byHour = Array.from({ length: 24 }, (_, hour) => ({
    at: new Date(fromMs + hour * HOUR_MS).toISOString(),
    total: 0,
    failed: 0,
  }));
  for (const { hour, status, count } of rows) {
    byStatus[status] = (byStatus[status] ?? 0) + count;
    if (byStatus[status] === 0) delete byStatus[status];
    // Another machine's clock may be ahead.
    const bar = byHour[Math.min(hour, 23)];
    if (bar) bar.total += count;
    if (bar && status === 'failed') bar.failed += count;
  }
  return { byStatus, byHour };
}

/** Counts no further than `limit` runs in all. */
export const queuedByOwner = (database: Database, limit: number) =>
  database.query<{ owner: string; queued: number }>(sql`
    SELECT owner, CAST(count(*) AS integer) AS queued
    FROM (SELECT owner FROM longrein_runs WHERE status = 'queued' LIMIT ${limit}) AS runs GROUP BY owner`);
