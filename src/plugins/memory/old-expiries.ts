// Format 1 let a verified fact expire after a year, like any field of a profile. Now it is kept.
import type { Migration } from '../../kernel/stores/migrations/migration.ts';
import { sql } from '../../kernel/stores/sql.ts';
import type { Library } from './library.ts';

/** Whether a memory is verified is sealed, so this only notes those that were given the usual year. */
export const oldExpiries: Migration = {
  name: 'old-expiries',
  script: ({ id }) => `
    CREATE TABLE longrein_memory_old_expiries (owner ${id} NOT NULL, seq integer NOT NULL, PRIMARY KEY (owner, seq));
    INSERT INTO longrein_memory_old_expiries
      SELECT owner, seq FROM longrein_memories WHERE expires_at - recorded_at = 31536000000;`,
};

/** Writes each verified one among them again, with no end. A year that the config asks for stays. */
export async function liftOldExpiries(library: Library, signal: AbortSignal): Promise<void> {
  const { store, host, settings } = library;
  const rows = await host.database.query<{ owner: string; seq: number }>(
    sql`SELECT owner, seq FROM longrein_memory_old_expiries`,
  );
  for (const [owner, own] of Map.groupBy(rows, (row) => row.owner)) {
    if (signal.aborted) return;
    const noted = new Set(own.map(({ seq }) => seq));
    const isLeft = sql`EXISTS (SELECT 1 FROM longrein_memory_old_expiries WHERE owner = ${owner})`;
    if (!settings.lifetimes?.profile) {
      await store.write(
        owner,
        async ({ latest }) => {
          const recordedAt = new Date(library.nowMs).toISOString();
          const entries = [...latest.values()].filter(
            ({ card }) => noted.has(card.seq) && card.scope.tier === 'profile',
          );
          return (await store.open(entries))
            .filter(({ card, memory }) => memory.verified && card.expiresAtMs > library.nowMs)
            .map(({ memory }) => ({ ...memory, version: memory.version + 1, recordedAt, expiresAt: undefined }));
        },
        { onlyIf: isLeft },
      );
    }
    await host.database.query(sql`DELETE FROM longrein_memory_old_expiries WHERE owner = ${owner}`);
  }
}
