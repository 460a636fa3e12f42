import { sameBytes } from '../../journal/chain.ts';
import type { Append, AppendResult, Bytes, JournalRecord, InboxEntry, Returned, RunRow } from '../../journal/store.ts';
import { forgetArchivedContent } from '../archive/part.ts';
import { KEPT_SNAPSHOTS } from '../database.ts';
import { ridersOf, statementFor } from '../riders.ts';
import { type Sql, sql } from '../sql.ts';
import { addToTotals } from '../usage.ts';
import { ledgerChanges } from './effects.ts';

// The same rules for PostgreSQL are in ../postgres/functions.ts, and one suite tests both.

/** Runs one statement inside the caller's transaction. */
type Execute = <Row>(statement: Sql) => Row[];

type Lease = { epoch: number; seq: number; head: Bytes; holder: string | null; posted: number; taken: number };

const readLease = (execute: Execute, session: string): Lease | undefined =>
  execute<Lease>(sql`SELECT epoch, seq, head, holder, posted, taken FROM longrein_sessions
    WHERE id = ${session} AND key_id <> ''`)[0];

const ofSession = (session: string): Sql =>
  sql`(name_id, owner) = (SELECT name_id, owner FROM longrein_sessions WHERE id = ${session})`;

/** A deleted chat's runs keep their ids, or a task that was checked just before the deletion would run again. */
function addRun(execute: Execute, session: string, run: RunRow, seq: number | null): boolean {
  const added = execute(sql`
    INSERT INTO longrein_runs (id, session, owner, tenant, key_id, name_id, name, status, first_seq, last_seq, created_at, view)
    SELECT ${run.id}, id, owner, tenant, key_id, name_id, ${[run.name, run.status, seq, seq, run.createdAtMs, run.view]}
    FROM longrein_sessions WHERE id = ${session} AND NOT EXISTS (SELECT 1 FROM longrein_deleted_runs WHERE id = ${run.id})
    ON CONFLICT DO NOTHING RETURNING id`);
  return added.length > 0;
}

function addRecord(execute: Execute, session: string, { seq, atMs, kind, mac, payload }: JournalRecord): void {
  if (kind === 'deletion') {
    execute(sql`
      UPDATE longrein_records SET digest = sha256(payload), payload = NULL
      WHERE session = ${session} AND payload IS NOT NULL`);
    execute(forgetArchivedContent(sql`${session}`));
    execute(sql`DELETE FROM longrein_snapshots WHERE session = ${session}`);
    execute(sql`UPDATE longrein_effects SET words = NULL, sameness = NULL WHERE made_in = ${session}`);
    execute(sql`DELETE FROM longrein_runs WHERE ${ofSession(session)} AND first_seq IS NOT NULL`);
    execute(sql`DELETE FROM longrein_waits WHERE ${ofSession(session)}`);
    execute(sql`UPDATE longrein_sessions SET label = NULL WHERE id = ${session} AND posted = taken`);
  }
  execute(sql`INSERT INTO longrein_records (session, seq, at, kind, mac, digest, payload)
    VALUES (${session}, ${seq}, ${atMs}, ${kind}, ${mac}, NULL, ${payload})`);
  execute(sql`UPDATE longrein_sessions SET seq = ${seq}, head = ${mac}, updated_at = ${atMs} WHERE id = ${session}`);
}

function writeIndexes(execute: Execute, { session, runs = [], waits = [], snapshot }: Append, seq: number): void {
  for (const run of runs) {
    const { id, status, view } = run;
    const updated = execute(sql`
      UPDATE longrein_runs SET status = ${status}, view = ${view}, first_seq = coalesce(first_seq, ${seq}), last_seq = ${seq}
      WHERE id = ${id} RETURNING 1`);
    if (updated.length === 0) addRun(execute, session, run, seq);
  }
  for (const { id, runId, kind, open, createdAtMs, view } of waits) {
    execute(sql`
      INSERT INTO longrein_waits (id, run_id, session, owner, tenant, key_id, name_id, kind, status, closed_by, created_at, view)
      SELECT ${[id, runId]}, id, owner, tenant, key_id, name_id, ${[kind, open ? 'open' : 'closed', null, createdAtMs, view]}
      FROM longrein_sessions WHERE id = ${session}
      ON CONFLICT (id) DO UPDATE SET view = excluded.view, status = excluded.status WHERE status = 'open'`);
  }
  if (!snapshot) return;
  execute(sql`INSERT INTO longrein_snapshots (session, seq, version, payload)
    VALUES (${[session, seq, snapshot.version, snapshot.payload]})`);
  execute(sql`
    DELETE FROM longrein_snapshots WHERE session = ${session} AND (version <> ${snapshot.version} OR seq NOT IN (
      SELECT seq FROM longrein_snapshots WHERE session = ${session} ORDER BY seq DESC LIMIT ${KEPT_SNAPSHOTS}))`);
}

function applyAppend(execute: Execute, append: Append): AppendResult {
  const { session, record, release } = append;
  const lease = readLease(execute, session);
  if (lease?.epoch !== append.epoch) return { outcome: 'fenced' };
  const { posted } = lease;
  if (lease.seq !== append.seq || lease.holder === null) {
    const wasTaken = record ? sameBytes(lease.head, record.mac) : lease.holder === null;
    return wasTaken ? { outcome: lease.holder === null ? 'released' : 'held', posted } : { outcome: 'fenced' };
  }
  if (append.newRun && !addRun(execute, session, append.newRun, lease.seq + 1)) return { outcome: 'duplicate-run' };

  // Before the record, so that a deletion blanks these entries too.
  for (const change of ledgerChanges(append)) execute(change);
  for (const row of append.usage ?? []) for (const addition of addToTotals(session, row)) execute(addition);
  if (record) addRecord(execute, session, record);
  writeIndexes(execute, append, record?.seq ?? lease.seq);
  if (append.taken !== undefined) {
    execute(sql`DELETE FROM longrein_inbox WHERE session = ${session} AND position <= ${append.taken}`);
    execute(sql`UPDATE longrein_sessions SET taken = ${append.taken} WHERE id = ${session}`);
  }
  if (release && posted === (append.taken ?? lease.taken)) {
    execute(sql`
      UPDATE longrein_sessions SET holder = NULL, due_at = longrein_now() + ${release.dueInMs} WHERE id = ${session}`);
    return { outcome: 'released', posted };
  }
  if (append.renewMs !== undefined) {
    execute(sql`UPDATE longrein_sessions SET due_at = longrein_now() + ${append.renewMs} WHERE id = ${session}`);
  }
  return { outcome: 'held', posted };
}

export function applyAppends(execute: Execute, appends: readonly Append[]): AppendResult[] {
  const carriers: Append[] = [];
  const returned: Returned = {};
  const results = appends.map((append) => {
    const isNew = append.rides && readLease(execute, append.session)?.seq === append.seq;
    const result = applyAppend(execute, append);
    if (!isNew || !('posted' in result)) return result;
    carriers.push(append);
    return { ...result, returned };
  });
  for (const [rider, rows] of ridersOf(carriers)) returned[rider.name] = execute(statementFor('sqlite', rider, rows));
  return results;
}

export function applyPost(
  execute: Execute,
  { session, id, payload, newRun, closesWait }: InboxEntry,
): number | undefined {
  const lease = readLease(execute, session);
  if (!lease) return undefined;
  const [earlier] = execute<{ position: number }>(
    sql`SELECT position FROM longrein_inbox WHERE session = ${session} AND id = ${id}`,
  );
  if (earlier) return earlier.position;
  if (newRun && !addRun(execute, session, newRun, null)) return undefined;
  if (closesWait !== undefined) {
    const closed = execute(sql`
      UPDATE longrein_waits SET status = 'closed', closed_by = ${id} WHERE id = ${closesWait} AND status = 'open'
      RETURNING id`);
    if (closed.length === 0) {
      const ours = execute(sql`SELECT id FROM longrein_waits WHERE id = ${closesWait} AND closed_by = ${id}`);
      return ours.length > 0 ? lease.taken : undefined;
    }
    execute(sql`UPDATE longrein_runs SET status = 'queued' WHERE ${ofSession(session)} AND +status = 'waiting'`);
  }
  const position = lease.posted + 1;
  execute(sql`INSERT INTO longrein_inbox (session, position, id, payload)
    VALUES (${[session, position, id, payload]})`);
  execute(sql`
    UPDATE longrein_sessions SET posted = ${position},
      due_at = CASE WHEN holder IS NOT NULL OR due_at < longrein_now() THEN due_at ELSE longrein_now() END
    WHERE id = ${session}`);
  return position;
}
