// A process that dies cannot record it, so its runs stay stored as running. They wait for a worker, and read as queued.
import { isGone } from '../journal/holder.ts';
import type { RunFilter, Store, StoredRun } from '../journal/store.ts';

const FURTHER_ROWS = 200;

/** The ids of those whose lease has run out, or whose process on this machine has ended. */
export async function findOrphans(store: Store, rows: readonly StoredRun[]): Promise<Set<string>> {
  const running = rows.flatMap(({ id, status }) => (status === 'running' ? id : []));
  const held = running.length > 0 ? await store.holdersOfRuns(running) : [];
  return new Set(held.flatMap(({ id, holder }) => (holder === null || isGone(holder) ? id : [])));
}

/** Only running rows are passed over, and the workers' places bound their number. */
export async function listWithOrphans(store: Store, filter: RunFilter): Promise<StoredRun[]> {
  const wanted = filter.statuses;
  const statuses = wanted?.includes('queued') ? [...new Set([...wanted, 'running'])] : wanted;
  const found: StoredRun[] = [];
  for (let page = { ...filter, statuses }; ;) {
    const rows = await store.listRuns(page);
    const orphans = await findOrphans(store, rows);
    for (const row of rows) {
      const status = orphans.has(row.id) ? 'queued' : row.status;
      if (!wanted || wanted.includes(status)) found.push({ ...row, status });
    }
    if (rows.length < page.limit || found.length >= filter.limit) return found.slice(0, filter.limit);
    page = { ...page, before: rows.at(-1)?.id, limit: FURTHER_ROWS };
  }
}
