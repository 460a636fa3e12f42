// Writing and reading the usage totals. PostgreSQL's appends write them in postgres/functions.ts.
import { randomUUID } from 'node:crypto';
import type { Bytes, Scope } from '../journal/store.ts';
import type { UsageRow } from '../journal/usage.ts';
import type { Database } from './database.ts';
import { allOf, matches, Sql, sql } from './sql.ts';

export const DAY_MS = 86_400_000;

const FIGURES = ['runs', 'model_runs', 'input_tokens', 'output_tokens', 'cached_tokens', 'cost'];
const ADDED = new Sql(FIGURES.map((name) => `${name} = t.${name} + excluded.${name}`).join());

/** Adds the row to the totals of the session's tenant, and then to those of its user. */
export function addToTotals(session: string, row: UsageRow, onlyIf = sql`TRUE`): [Sql, Sql] {
  const { day, agent, model, runs, modelRuns, inputTokens, outputTokens, cachedTokens, cost } = row;
  const values = [day, agent, model, '', runs, modelRuns, inputTokens, outputTokens, cachedTokens, cost];
  const from = sql`FROM longrein_sessions WHERE id = ${session} AND ${onlyIf}`;
  return [
    sql`INSERT INTO longrein_usage AS t SELECT tenant, ${[...values, row.tenantLabel]} ${from}
        ON CONFLICT (tenant, day, agent, model, slot) DO UPDATE SET ${ADDED}`,
    sql`INSERT INTO longrein_user_usage AS t SELECT tenant, ${[...values, row.userLabel]}, owner, key_id ${from}
        ON CONFLICT (tenant, day, agent, model, owner, slot) DO UPDATE SET ${ADDED}`,
  ];
}

export type Stretch = { session: string; afterSeq: number; lastSeq: number };

export const addToBacklog = ({ session, afterSeq, lastSeq }: Stretch): Sql =>
  sql`INSERT INTO longrein_usage_backlog VALUES (${[session, afterSeq, lastSeq, null]}) ON CONFLICT DO NOTHING`;

/** All the stretches of the next few sessions. */
export function readBacklog(database: Database, after: string, only: { session?: string; owner?: string }) {
  const where = allOf(
    sql`session > ${after}`,
    matches(sql`session`, only.session),
    only.owner !== undefined && sql`session IN (SELECT id FROM longrein_sessions WHERE owner = ${only.owner})`,
  );
  return database.query<Stretch>(sql`
    SELECT session, after_seq AS "afterSeq", last_seq AS "lastSeq" FROM longrein_usage_backlog
    WHERE session IN (SELECT session FROM longrein_usage_backlog WHERE ${where} ORDER BY session LIMIT 100)
    ORDER BY session, after_seq`);
}

/** Books each stretch unless another process has. All lock their rows in the same order, so none can deadlock. */
export async function bookBacklog(database: Database, stretches: (Stretch & { tenant: string; rows: UsageRow[] })[]) {
  const taker = randomUUID();
  const is = ({ session, afterSeq }: Stretch): Sql => sql`session = ${session} AND after_seq = ${afterSeq}`;
  const additions = stretches.flatMap((stretch) => {
    const isOurs = sql`EXISTS (SELECT 1 FROM longrein_usage_backlog WHERE ${is(stretch)} AND taken_by = ${taker})`;
    return stretch.rows.map((row) => ({
      order: JSON.stringify([stretch.tenant, row.day, row.agent, row.model]),
      statements: addToTotals(stretch.session, row, isOurs),
    }));
  });
  await database.transaction([
    ...stretches.map((each) => sql`UPDATE longrein_usage_backlog SET taken_by = ${taker} WHERE ${is(each)}`),
    ...additions.toSorted((a, b) => (a.order < b.order ? -1 : 1)).flatMap(({ statements }) => statements),
    ...stretches.map((each) => sql`DELETE FROM longrein_usage_backlog WHERE ${is(each)}`),
  ]);
}

export type Grouping = 'tenant' | 'day' | 'agent' | 'model';
export type Figures = Omit<UsageRow, Grouping | 'tenantLabel' | 'userLabel'>;
export type Total = Figures & { tenant?: string; day?: number; agent?: string; model?: string; owner?: string };
export type TotalsFilter = Scope & { fromDay?: number; beforeDay?: number };

/** With `ofUsers`, each user's totals apart. */
export async function readTotals(database: Database, by: readonly Grouping[], filter: TotalsFilter, ofUsers = false) {
  const { tenant, owner, fromDay, beforeDay } = filter;
  const columns = [...by, ...(ofUsers ? ['owner'] : [])];
  const where = allOf(
    matches(sql`tenant`, tenant),
    matches(sql`owner`, owner),
    fromDay !== undefined && sql`day >= ${fromDay}`,
    beforeDay !== undefined && sql`day < ${beforeDay}`,
  );
  return database.query<Total>(sql`
    SELECT ${new Sql(columns.map((name) => `${name},`).join(''))} sum(runs) AS runs, sum(model_runs) AS "modelRuns",
      sum(input_tokens) AS "inputTokens", sum(output_tokens) AS "outputTokens", sum(cached_tokens) AS "cachedTokens",
      sum(cost) AS cost
    FROM ${ofUsers ? sql`longrein_user_usage` : sql`longrein_usage`} WHERE ${where}
    ${new Sql(columns.length > 0 ? `GROUP BY ${columns.join()}` : '')} HAVING count(*) > 0`);
}

export async function readTenantLabel(database: Database, tenant: string): Promise<Bytes | undefined> {
  const where = sql`tenant = ${tenant}`;
  return (await database.query<{ label: Bytes }>(sql`SELECT label FROM longrein_usage WHERE ${where} LIMIT 1`))[0]
    ?.label;
}

const OWNERS_AT_ONCE = 250;

export async function* readUserLabels(database: Database, owners: readonly string[]) {
  const first = sql`FROM longrein_user_usage WHERE owner = asked.column1 LIMIT 1`;
  for (let at = 0; at < owners.length; at += OWNERS_AT_ONCE) {
    const some = owners.slice(at, at + OWNERS_AT_ONCE);
    // Both are null for a user who has been erased meanwhile.
    yield* await database.query<{ owner: string; label: Bytes | null; keyId: string | null }>(sql`
      SELECT column1 AS owner, (SELECT label ${first}) AS label, (SELECT key_id ${first}) AS "keyId"
      FROM (VALUES ${new Sql(some.map(() => '(?)').join(), some)}) AS asked`);
  }
}

/** Retention leaves the tenants' totals, and forgets which user made them. */
export async function forgetUsersBefore(database: Database, beforeMs: number): Promise<void> {
  await database.query(sql`DELETE FROM longrein_user_usage WHERE day < ${Math.floor(beforeMs / DAY_MS)}`);
}
