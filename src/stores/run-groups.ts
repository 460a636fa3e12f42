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

export const inGroup = (tenant: string): Sql => sql`status = g.status AND tenant = ${tenant} AND name = g.name`;

/** Selects the ids of each group's page. `page` is the end of a query, from its FROM. */
export function idsByGroup(dialect: Dialect, groups: Groups, page: Sql): Sql {
  return dialect === 'postgres'
    ? sql`${withGroups(groups)} SELECT r.id FROM groups AS g, LATERAL (SELECT id ${page}) AS r`
    : sql`${withGroups(groups)} SELECT r.id FROM groups AS g CROSS JOIN longrein_runs AS r WHERE r.id IN (SELECT id ${page})`;
}
