import { setImmediate } from 'node:timers/promises';
import { codeOf, messageOf } from '../../base/errors.ts';
import { BrokenChain, EMPTY_HEAD, walkChain } from './chain.ts';
import { type Mark, shortHead } from './checkpoint.ts';
import type { Journal } from './journal.ts';
import type { JournalRecord, SessionRow } from './store.ts';

/** `session` and `seq` name the first bad record of a journal; `checkpoint` and `artifact` name a bad one. */
export type AuditProblem = { message: string; session?: string; seq?: number; checkpoint?: number; artifact?: string };

export type Verification = {
  ok: boolean;
  sessions: number;
  records: number;
  /** Records that no checkpoint covers yet. Their removal would not show. */
  uncovered: number;
  problems: AuditProblem[];
  /** What was last written before this time had been verified already, and was not read again. */
  since?: string;
};

/** What is known of one page of journals, beside their chains. */
export type Evidence = {
  /** By journal, the records that checkpoints say it has. Also for those that the page lacks. */
  marks?: ReadonlyMap<string, readonly Mark[]>;
  /** All the records of the journals that have been read ahead. */
  records?: ReadonlyMap<SessionRow, JournalRecord[]>;
  /** It is given each verified record, and throws `store_corrupt`. */
  inspect?(row: SessionRow): Promise<{ add(record: JournalRecord): void; finish(): Promise<void> }>;
};

export const SESSIONS_PER_READ = 200;
const SESSIONS_AT_ONCE = 8;

export const badRecord = (session: string, seq: number, problem: string): AuditProblem => ({
  session,
  seq,
  message: `Record ${seq} of session ${session} ${problem}.`,
});

/** A deletion, an erasure or retention may change a journal while it is read, which then looks like damage. */
export const hasMoved = (row: SessionRow, now: SessionRow | undefined): boolean =>
  now?.seq !== row.seq || now.keyId !== row.keyId;

async function findProblem({ store, keyring }: Journal, row: SessionRow, evidence: Evidence) {
  const pending = (evidence.marks?.get(row.id) ?? []).toSorted((a, b) => b[1] - a[1]);
  const ahead = evidence.records?.get(row);
  const source = ahead
    ? { readRecords: async (_: string, from: number, most: number) => ahead.slice(from, from + most) }
    : store;
  try {
    const inspection = await evidence.inspect?.(row);
    for await (const records of walkChain(source, keyring.chainKey, row.id, EMPTY_HEAD, row)) {
      for (const record of records) {
        const { seq, mac } = record;
        while (pending.at(-1)?.[1] === seq)
          if (pending.pop()?.[2] !== shortHead(mac)) return badRecord(row.id, seq, 'is not the one in the checkpoint');
        inspection?.add(record);
      }
    }
    if (pending[0]) return badRecord(row.id, row.seq + 1, `is missing: a checkpoint has ${pending[0][1]} records`);
    await inspection?.finish();
  } catch (error) {
    if (error instanceof BrokenChain) return badRecord(row.id, error.seq, error.message);
    if (codeOf(error) !== 'store_corrupt') throw error;
    return { session: row.id, message: `Session ${row.id}: ${messageOf(error)}` };
  }
  return undefined;
}

/** Walks every chain and names the first bad record of each. A page follows the id `after`, and the last is empty. */
export async function verifyChains(
  journal: Journal,
  evidenceFor?: (page: readonly SessionRow[], after: string) => Promise<Evidence>,
  pages: AsyncIterable<SessionRow[]> = scanJournals(journal),
): Promise<Verification> {
  const { store } = journal;
  const found: Verification = { ok: true, sessions: 0, records: 0, uncovered: 0, problems: [] };

  async function check(row: SessionRow, evidence: Evidence, unseen: Set<string>): Promise<void> {
    const problem = await findProblem(journal, row, evidence);
    const now = problem && (await store.readSession(row.id));
    if (problem && hasMoved(row, now)) return now && check(now, evidence, unseen);
    if (problem) found.problems.push(problem);
    unseen.delete(row.id);
    found.sessions++;
    found.records += row.seq;
    const covered = evidence.marks?.get(row.id)?.reduce((most, [, seq]) => Math.max(most, seq), 0) ?? 0;
    found.uncovered += Math.max(0, row.seq - covered);
  }

  let after = '';
  for await (const rows of pages) {
    const evidence = (await evidenceFor?.(rows, after)) ?? {};
    const [queue, unseen] = [rows.values(), new Set(evidence.marks?.keys())];
    const checkQueue = async (): Promise<void> => {
      for (const row of queue) await check(row, evidence, unseen);
    };
    await Promise.all(Array.from({ length: SESSIONS_AT_ONCE }, checkQueue));
    for (const id of unseen) found.problems.push(badRecord(id, 1, 'is missing, and so is the whole session'));
    after = rows.at(-1)?.id ?? after;
  }
  return { ...found, ok: found.problems.length === 0 };
}

/** Every journal with an id between these, a page at a time. */
export async function* scanJournals({ store }: Journal, from = '', to = '~'): AsyncGenerator<SessionRow[]> {
  for (let after: string | undefined = from; after !== undefined;) {
    const rows: SessionRow[] = (await store.scanSessions(after, SESSIONS_PER_READ)).filter(({ id }) => id < to);
    yield rows;
    after = rows.at(-1)?.id;
    // SQLite answers without a turn of the event loop, and leases must be renewed meanwhile.
    await setImmediate();
  }
}
