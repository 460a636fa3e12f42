// What a worker does for memory: it takes up the turns that other processes left, sweeps what has expired,
// and tells Neo4j what it has missed.
import type { Job } from '../../kernel/plugin/supervisor.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { type Sql, sql } from '../../kernel/stores/sql.ts';
import type { MemoryHost } from './host.ts';
import { liftOldExpiries } from './old-expiries.ts';
import type { Turns } from './turns.ts';

const EVERY_MS = 60_000;

/** Removes what has expired or came from a deleted session, and puts that on record. */
export async function sweep(
  host: MemoryHost,
  start: () => Promise<Turns>,
  action: string,
  condition: Sql,
): Promise<void> {
  if ((await host.database.query(sql`SELECT 1 FROM longrein_memories WHERE ${condition} LIMIT 1`)).length === 0) return;
  const { removeWhere } = await import('./store/removal.ts');
  for (const [owner, count] of await removeWhere(host, condition)) {
    await recordAudit(host, { who: 'system', action, object: owner, verdict: 'done', reason: `${count} versions` });
    if (host.neo4j) await (await start()).library.mirror?.removed(owner);
  }
}

export const memoryJob = (host: MemoryHost, start: () => Promise<Turns>): Job => ({
  name: 'memory-catch-up',
  everyMs: EVERY_MS,
  async run({ signal }) {
    const [old] = await host.database.query(sql`SELECT 1 FROM longrein_memory_old_expiries LIMIT 1`);
    if (old) await liftOldExpiries((await start()).library, signal);
    await sweep(host, start, 'memory.expire', sql`expires_at <= ${host.journal.clock.nowMs()}`);
    const [job] = await host.database.query(sql`SELECT 1 FROM longrein_memory_jobs LIMIT 1`);
    if (job) await (await start()).learner.catchUp(signal);
    if (host.neo4j) await (await start()).library.mirror?.catchUp(signal);
  },
});

/** So that the first run after a start or a change finds the config's knowledge loaded. */
export const knowledgeJob = (start: () => Promise<Turns>): Job => ({
  name: 'knowledge-sync',
  everyMs: EVERY_MS,
  run: async () => (await start()).library.configured?.sync(),
});
