// A tenant's runs, read in groups of one status and one agent. Each group is one stretch of the index of statuses, so
// that index serves every mix of filters, and a rare agent or a small tenant is found without a scan.
import type { Dialect } from './database.ts';
import { type Sql, sql } from './sql.ts';

const STATUSES = ['queued', 'running', 'waiting', 'completed', 'stopped', 'failed', 'cancelled'];

export type Groups = { tenant: string; statuses?: readonly string[]; name?: string };

/** Defines the table `groups`. Without a `name`, it hops through the index from each name to the next. */
export function withGroups({ tenant, statuses = STATUSES, name }: Groups): Sql {
  const rows = [...new Set(statuses)].map((status) => sql`(CAST(${status} AS text))`);
  const wanted = sql`(VALUES ${rows.reduce((all, row) => sql`${all}, ${row}`)}) AS wanted`;
  if (name !== undefined)
    return sql`WITH groups (status, name) AS (SELECT column1, CAST(${name} AS text) FROM ${wanted})`;
  const nameAfter = (status: Sql, after: Sql): Sql => sql`(
    SELECT name FROM longrein_runs WHERE status = ${status} AND tenant = ${tenant} AND name > ${after}
    ORDER BY name LIMIT 1)`;
  return sql`WITH RECURSIVE groups (status, name) AS (
    SELECT column1, ${nameAfter(sql`column1`, sql`''`)} FROM ${wanted}
    UNION ALL SELECT status, ${nameAfter(sql`g.status`, sql`g.name`)} FROM groups AS g WHERE name IS NOT NULL)`;
}

/** Selects the ids of the newest runs that are `older`, from the newest of each group. */
export function newestOfGroups(dialect: Dialect, groups: Groups, older: Sql, limit: number): Sql {
  const runs = sql`FROM longrein_runs WHERE status = g.status AND tenant = ${groups.tenant} AND ${older}`;
  const newest = sql`created_at DESC, id DESC LIMIT ${limit}`;
  // Given `name =`, PostgreSQL may walk the index of times instead, to its end for a group that is small.
  const ofGroup =
    dialect === 'postgres'
      ? sql`LATERAL (SELECT id, created_at ${runs} AND name BETWEEN g.name AND g.name ORDER BY name DESC, ${newest}) AS r`
      : sql`longrein_runs WHERE id IN (SELECT id ${runs} AND name = g.name ORDER BY ${newest})`;
  return sql`${withGroups(groups)} SELECT id FROM groups AS g CROSS JOIN ${ofGroup} ORDER BY ${newest}`;
}
