// Makes memory's tables anew from the journals, which are verified on the way.
import { corrupt } from '../../../kernel/journal/keyring.ts';
import { NO_KEY, type SessionRow } from '../../../kernel/journal/store.ts';
import { hasMoved, scanJournals } from '../../../kernel/journal/verify.ts';
import { inBatches } from '../../../kernel/stores/batches.ts';
import { CONTENT_JOURNAL } from '../../../kernel/stores/content-journal.ts';
import { sql } from '../../../kernel/stores/sql.ts';
import { type LogEvent, MemoryLog, type Storage, type Version } from './log.ts';

async function versionsIn({ journal }: Storage, row: SessionRow): Promise<Version[]> {
  const versions = new Map<number, Version | undefined>();
  await journal.read<LogEvent>(row, 0, ([event], seq, { kind }) => {
    if (event?.type === 'memory.forgotten') for (const gone of event.seqs) versions.delete(gone);
    // An erasure, or a deletion that one has blanked.
    else if (kind === 'deletion') versions.clear();
    else versions.set(seq, event && { seq, memory: event.memory });
  });
  return Array.from(versions, ([seq, version]) => {
    if (!version) throw corrupt(`Record ${seq} of session ${row.id}`);
    return version;
  });
}

/** Nothing if the journal moved meanwhile. Vectors that are still there are kept. */
async function rebuildOne(storage: Storage, row: SessionRow): Promise<number | undefined> {
  const { owner, head } = row;
  const log = new MemoryLog(storage, owner);
  const versions = await versionsIn(storage, row);
  const isUnmoved = log.chain.endsAt(head);
  const [held] = await storage.database.transaction([
    log.chain.raiseEpoch(head),
    sql`DELETE FROM longrein_memory_page_index WHERE owner = ${owner} AND ${isUnmoved}`,
    sql`UPDATE longrein_memories SET id = '' WHERE owner = ${owner} AND ${isUnmoved}`,
    ...log.index(versions, isUnmoved),
    sql`DELETE FROM longrein_memories WHERE owner = ${owner} AND id = ''`,
  ]);
  return held?.length ? versions.length : undefined;
}

/** For a journal whose records were copied in as they came: blanks those that later ones forget, and lists the rest. */
export async function rebuildCopied(storage: Storage, row: SessionRow): Promise<void> {
  const { chain } = new MemoryLog(storage, row.owner);
  const forgotten: number[] = [];
  await storage.journal.read<LogEvent>(row, 0, ([event]) => {
    if (event?.type === 'memory.forgotten') for (const seq of event.seqs) forgotten.push(seq);
  });
  for (const some of inBatches(forgotten)) await storage.database.query(chain.blank(some, sql`TRUE`));
  await rebuildOne(storage, row);
}

/** Yields each owner with the number of their versions. */
export async function* rebuild(storage: Storage): AsyncGenerator<[owner: string, versions: number]> {
  const { journal } = storage;
  for await (const rows of scanJournals(journal)) {
    for (const { id, owner } of rows.filter(({ nameId }) => nameId === CONTENT_JOURNAL)) {
      let count: number | undefined;
      while (count === undefined) {
        const row = await journal.store.readSession(id);
        if (!row || row.keyId === NO_KEY) break;
        count = await rebuildOne(storage, row).catch(async (error: unknown) => {
          if (!hasMoved(row, await journal.store.readSession(id))) throw error;
          return undefined;
        });
      }
      if (count !== undefined) yield [owner, count];
    }
  }
}
