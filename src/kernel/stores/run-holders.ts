import type { RunHolder } from '../journal/store.ts';
import type { Database } from './database.ts';
import { sql } from './sql.ts';

const RUNS_PER_READ = 50;

/** One statement reads the status and the lease, so a run that has just ended cannot look abandoned. */
export async function holdersOfRuns(database: Database, ids: readonly string[]): Promise<RunHolder[]> {
  const found: RunHolder[] = [];
  for (let from = 0; from < ids.length; from += RUNS_PER_READ) {
    // Filled up, since each length is a prepared statement of its own.
    const page = ids.length === 1 ? ids : Array.from({ length: RUNS_PER_READ }, (_, n) => ids[from + n] ?? '');
    const rows = await database.query<RunHolder>(sql`
      SELECT r.id, CASE WHEN s.due_at > longrein_now() THEN s.holder END AS holder
      FROM longrein_runs AS r JOIN longrein_sessions AS s ON s.id = r.session
      WHERE r.id IN (${page}) AND r.status || '' = 'running'`);
    found.push(...rows);
  }
  return found;
}
