// Runs in the lease keeper's thread, on a connection of its own.
import { systemClock } from '../../base/clock.ts';
import { openDatabase } from './open.ts';
import { sql } from './sql.ts';

export async function renewLeases(terms: { location: string; holder: string; leaseMs: number }): Promise<void> {
  const database = await openDatabase(terms.location, systemClock, { ifNew: [] });
  const unlessBusy = database.dialect === 'postgres' ? sql`FOR NO KEY UPDATE SKIP LOCKED` : sql``;
  try {
    await database.query(sql`
      UPDATE longrein_sessions SET due_at = longrein_now() + ${terms.leaseMs}
      WHERE id IN (SELECT id FROM longrein_sessions WHERE holder = ${terms.holder} ${unlessBusy})`);
  } finally {
    await database.close();
  }
}
