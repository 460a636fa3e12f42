import { BrokenChain, EMPTY_HEAD, walkChain } from './chain.ts';
import type { Journal } from './journal.ts';

export type AuditProblem = { session: string; seq: number; message: string };
export type Verification = { ok: boolean; sessions: number; records: number; problems: AuditProblem[] };

const SESSIONS_PER_READ = 200;

/** Walks every chain and names the first bad record of each. It needs no user's key. */
export async function verifyChains({ store, keyring }: Journal): Promise<Verification> {
  const problems: AuditProblem[] = [];
  let [sessions, records, after] = [0, 0, ''];
  for (;;) {
    const rows = await store.scanSessions(after, SESSIONS_PER_READ);
    if (rows.length === 0) return { ok: problems.length === 0, sessions, records, problems };
    for (const row of rows) {
      after = row.id;
      sessions++;
      try {
        for await (const page of walkChain(store, keyring.chainKey, row.id, EMPTY_HEAD, row)) records += page.length;
      } catch (error) {
        if (!(error instanceof BrokenChain)) throw error;
        const message = `Record ${error.seq} of session ${row.id} ${error.message}.`;
        problems.push({ session: row.id, seq: error.seq, message });
      }
    }
  }
}
