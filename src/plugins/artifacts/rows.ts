// The artifacts' rows as they are stored, for those who check or copy them.
import type { Database } from '../../kernel/stores/database.ts';
import { type ExportMarks, padded } from '../../kernel/stores/export-marks.ts';
import { idsOfPage, isKeptSince } from '../../kernel/stores/sessions.ts';
import { Sql, sql, type SqlValue, tableNamed } from '../../kernel/stores/sql.ts';
import type { ArtifactKind, Home } from './store.ts';

export type ListedArtifact = Home & { id: string; kind: ArtifactKind };
export type ArtifactRow = Record<string, SqlValue> & { id: string; session: string; created_at: number };

/** With its time, since the same file may be stored again after its session was deleted. */
const MARK = sql`a.id || '/' || CAST(a.created_at AS bigint)`;

export const artifactsAfter = (database: Database, afterId: string, limit: number): Promise<ListedArtifact[]> =>
  database.query(
    sql`SELECT id, owner, session, kind FROM longrein_artifacts WHERE id > ${afterId} ORDER BY id LIMIT ${limit}`,
  );

export const artifactsIn = (database: Database, page: readonly string[]): Promise<ListedArtifact[]> =>
  database.query(sql`SELECT id, owner, session, kind FROM longrein_artifacts WHERE session IN (${idsOfPage(page)})`);

/** Those of a page of sessions that the reader has not had. Each is marked when the next is asked for. */
export async function* unreadArtifacts(database: Database, marks: ExportMarks, sessions: readonly string[]) {
  const unread = await database.query<{ id: string }>(sql`
    SELECT id FROM longrein_artifacts AS a
    WHERE session IN (${padded(sessions, '')}) AND NOT ${marks.hasPassed(sql`a.session`, MARK)}`);
  for (const { id } of unread) {
    const [row] = await database.query<ArtifactRow>(sql`SELECT * FROM longrein_artifacts WHERE id = ${id}`);
    if (!row) continue;
    yield row;
    await marks.pass(sql`SELECT session, ${MARK} AS name FROM longrein_artifacts AS a WHERE id = ${id}`);
  }
}

/** Puts a copied row back, unless its user has been erased since, or its session deleted. */
export function restoreArtifact(keyId: string, row: ArtifactRow): Sql[] {
  const names = Object.keys(row).map((name) => tableNamed(name).text);
  const artifact = sql`
    INSERT INTO longrein_artifacts (${new Sql(names.join())}) SELECT ${Object.values(row)}
    WHERE ${isKeptSince(row.session, keyId, row.created_at)} ON CONFLICT DO NOTHING`;
  if (!row.object) return [artifact];
  // Listed in any case, so that an object which has no artifact is removed from the bucket.
  const object = [row.object, row.id, row.session, row.created_at];
  return [artifact, sql`INSERT INTO longrein_objects VALUES (${object}) ON CONFLICT DO NOTHING`];
}
