import { randomUUID } from 'node:crypto';
import type { Database } from '../stores/database.ts';
import { type Sql, sql } from '../stores/sql.ts';

/** The new epoch makes every process drop what it holds of the owner. */
export const deleteVersions = (owner: string, conditions: readonly Sql[]): Sql[] => [
  sql`UPDATE longrein_memory_heads SET token = ${randomUUID()}, epoch = ${randomUUID()} WHERE owner = ${owner}`,
  ...conditions.map((condition) => sql`DELETE FROM longrein_memories WHERE owner = ${owner} AND ${condition}`),
];

/** Earlier versions go too, or what was superseded would count again. Returns the owners that lost any. */
export async function removeWhere(database: Database, condition: Sql): Promise<string[]> {
  const rows = await database.query<{ owner: string }>(
    sql`SELECT DISTINCT owner FROM longrein_memories WHERE ${condition}`,
  );
  const isOrPrecedes = sql`EXISTS (SELECT 1 FROM longrein_memories AS later
    WHERE later.id = longrein_memories.id AND later.seq >= longrein_memories.seq AND ${condition})`;
  for (const { owner } of rows) await database.transaction(deleteVersions(owner, [isOrPrecedes]));
  return rows.map(({ owner }) => owner);
}
