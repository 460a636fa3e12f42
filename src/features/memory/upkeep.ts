// What a worker does for memory: it takes up the turns that other processes left, and sweeps what has expired.
import { sleep } from '../../clock.ts';
import { codeOf, messageOf } from '../../errors.ts';
import { removeWhere } from '../../memory/removal.ts';
import { recordAudit } from '../../runtime/trail.ts';
import { sql } from '../../stores/sql.ts';
import type { Host } from '../feature.ts';
import type { Turns } from './turns.ts';

const EVERY_MS = 60_000;

export async function keepUp(
  host: Host,
  start: () => Promise<Turns>,
  { until, signal }: { until?: 'idle'; signal: AbortSignal },
): Promise<void> {
  const { runtime, database, journal } = host;
  while (!signal.aborted) {
    try {
      await runtime.operate(async () => {
        const { length } = await removeWhere(database, sql`expires_at <= ${journal.clock.nowMs()}`);
        if (length > 0)
          await recordAudit(host, {
            who: 'system',
            action: 'memory.expire',
            object: `${length} owners`,
            verdict: 'done',
          });
        const [job] = await database.query(sql`SELECT 1 FROM longrein_memory_jobs LIMIT 1`);
        if (job) await (await start()).learner.catchUp(signal);
      });
    } catch (error) {
      if (codeOf(error) === 'harness_closed') return;
      runtime.services.log({ level: 'error', code: 'upkeep_failed', alert: true, message: messageOf(error) });
    }
    if (until === 'idle') return;
    await sleep(journal.clock, EVERY_MS, signal);
  }
}
