// Forgetting: the journal records a deletion, and the versions' records are blanked.
import { type Bytes, NO_KEY } from '../../../kernel/journal/store.ts';
import { inBatches } from '../../../kernel/stores/batches.ts';
import { type Sql, sql } from '../../../kernel/stores/sql.ts';
import { MemoryLog, type Storage } from './log.ts';
import { pageNumberOf } from './page.ts';

type Doomed = { seq: number; mac: Bytes; hot: number };

/** Each of `conditions` is about the row `m`. Returns how many versions went. */
async function removeVersions(storage: Storage, owner: string, conditions: readonly Sql[]): Promise<number> {
  const { journal, database } = storage;
  const log = new MemoryLog(storage, owner);
  for (; ; await journal.keyring.refresh()) {
    const head = await log.head();
    // The sweep of an erasure takes them all.
    if (head.keyId === NO_KEY) return 0;
    const doomed: Doomed[] = [];
    for (const condition of conditions) {
      const rows = await database.query<Doomed>(sql`
        SELECT m.seq, r.mac, m.is_hot AS hot FROM longrein_memories AS m CROSS JOIN ${log.chain.records} AS r
        WHERE m.owner || '' = ${owner} AND ${condition} AND r.seq = m.seq`);
      for (const row of rows) doomed.push(row);
    }
    if (doomed.length === 0) return 0;
    const seqs = doomed.map(({ seq }) => seq);
    const blank = (isTaken: Sql): Sql[] => [
      ...inBatches(seqs).flatMap((some) => [
        log.chain.blank(some, isTaken),
        sql`DELETE FROM longrein_memories WHERE owner = ${owner} AND seq IN (${some}) AND ${isTaken}`,
      ]),
      ...Array.from(
        new Set(seqs.map(pageNumberOf)),
        (page) =>
          sql`DELETE FROM longrein_memory_page_index WHERE owner = ${owner} AND number = ${page} AND ${isTaken}`,
      ),
    ];
    const key = await journal.keyring.keyById(head.keyId);
    if (!(await log.append(head, key, [{ type: 'memory.forgotten', seqs }], {}, blank))) continue;
    await log.dropHot(doomed.flatMap(({ hot, mac }) => (hot ? [mac] : [])));
    return seqs.length;
  }
}

/** Every version that was recorded up to `beforeMs`. The ids are those that `rowIdOf` gives. */
export const removeMemories = (
  storage: Storage,
  owner: string,
  rowIds: readonly string[],
  beforeMs = Number.MAX_VALUE,
) =>
  removeVersions(
    storage,
    owner,
    Array.from(inBatches(rowIds), (ids) => sql`m.id IN (${ids}) AND m.recorded_at <= ${beforeMs}`),
  );

/** Earlier versions go too, or what was superseded would count again. Says how many versions each owner lost. */
export async function removeWhere(storage: Storage, condition: Sql): Promise<Map<string, number>> {
  const rows = await storage.database.query<{ owner: string; id: string; seq: number }>(
    sql`SELECT owner, id, seq FROM longrein_memories WHERE ${condition}`,
  );
  const lost = new Map<string, number>();
  for (const [owner, own] of Map.groupBy(rows, (row) => row.owner)) {
    const lastSeqs = new Map(own.toSorted((a, b) => a.seq - b.seq).map(({ id, seq }) => [id, seq]));
    const conditions = Array.from(lastSeqs, ([id, seq]) => sql`m.id = ${id} AND m.seq <= ${seq}`);
    const count = await removeVersions(storage, owner, conditions);
    if (count > 0) lost.set(owner, count);
  }
  return lost;
}
