// What a worker does for memory: it takes up the turns that other processes left, sweeps what has expired,
// and tells Neo4j what it has missed.
import { sleep } from '../../base/clock.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { type Sql, sql } from '../../kernel/stores/sql.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Turns } from './turns.ts';

const EVERY_MS = 60_000;

/** Removes what has expired or came from a deleted session, and puts that on record. */
export async function sweep(host: Host, start: () => Promise<Turns>, action: string, condition: Sql): Promise<void> {
  if ((await host.database.query(sql`SELECT 1 FROM longrein_memories WHERE ${condition} LIMIT 1`)).length === 0) return;
  const { removeWhere } = await import('./store/removal.ts');
  for (const [owner, count] of await removeWhere(host, condition)) {
    await recordAudit(host, { who: 'system', action, object: owner, verdict: 'done', reason: `${count} versions` });
    if (host.deployment.neo4j) await (await start()).library.mirror?.removed(owner);
  }
}

export async function keepUp(
  host: Host,
  start: () => Promise<Turns>,
  { until, signal }: { until?: 'idle'; signal: AbortSignal },
): Promise<void> {
  const { runtime, database, journal } = host;
  while (!signal.aborted) {
    try {
      await runtime.operate(async () => {
        await sweep(host, start, 'memory.expire', sql`expires_at <= ${journal.clock.nowMs()}`);
        const [job] = await database.query(sql`SELECT 1 FROM longrein_memory_jobs LIMIT 1`);
        if (job) await (await start()).learner.catchUp(signal);
        if (host.deployment.neo4j) await (await start()).library.mirror?.catchUp(signal);
      });
    } catch (error) {
      if (codeOf(error) === 'harness_closed') return;
      runtime.services.log({ level: 'error', code: 'upkeep_failed', alert: true, message: messageOf(error) });
    }
    if (until === 'idle') return;
    await sleep(journal.clock, EVERY_MS, signal);
  }
}
