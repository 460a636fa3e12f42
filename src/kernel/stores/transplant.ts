// Writing journals that were made elsewhere into a store that no node uses, byte for byte.
import { hash } from 'node:crypto';
import { type Append, type JournalRecord, NO_KEY, type RunRow, type SessionRow } from '../journal/store.ts';
import { forgetArchivedContent } from './archive/part.ts';
import { CONTENT_JOURNAL } from './content-journal.ts';
import type { Database } from './database.ts';
import { NOBODY } from './erasure.ts';
import type { UnreadMessage } from './export-marks.ts';
import { anonymizeEffects } from './ledger.ts';
import { type Sql, sql, tableNamed } from './sql.ts';
import { addToBacklog } from './usage.ts';

/** The rows of runs and waits that a journal's records give. */
type Indexes = {
  runs: ReadonlyMap<string, NonNullable<Append['runs']>[number] & { firstSeq: number; lastSeq: number }>;
  waits: ReadonlyMap<string, NonNullable<Append['waits']>[number]>;
  isUnfinished: boolean;
};

const blank = (sessions: Sql): Sql[] => [
  sql`
  UPDATE longrein_records SET digest = sha256(payload), payload = NULL WHERE session IN (${sessions}) AND payload IS NOT NULL`,
  forgetArchivedContent(sessions),
];

/** The records that told how a running call ended are gone. */
const blankEffects = (session: string): Sql => sql`
  UPDATE longrein_effects SET words = NULL, sameness = NULL, wait_id = NULL,
    outcome = CASE WHEN outcome = 'running' THEN 'unknown' ELSE outcome END
  WHERE made_in = ${session}`;

function insertRecord(session: string, record: JournalRecord, isBlanked: boolean): Sql {
  const { seq, atMs, kind, mac, digest = null, payload } = record;
  const content = isBlanked && payload ? [hash('sha256', payload, 'buffer'), null] : [digest, payload];
  return sql`INSERT INTO longrein_records (session, seq, at, kind, mac, digest, payload)
    VALUES (${[session, seq, atMs, kind, mac, ...content]})`;
}

/** Keeps a key that the store has never had from being added. Returns its owner if it has it, and they are not erased. */
export async function barKey(database: Database, keyId: string): Promise<string | undefined> {
  const [{ owner } = { owner: NOBODY }] = await database.query<{ owner: string }>(sql`
    INSERT INTO longrein_keys VALUES (${[keyId, NOBODY + keyId, new Uint8Array()]})
    ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING owner`);
  return owner.startsWith(NOBODY) ? undefined : owner;
}

/** Adds no deletion to the chains. */
export async function blankJournalsOf(database: Database, owner: string): Promise<void> {
  await database.transaction(blank(sql`SELECT id FROM longrein_sessions WHERE owner = ${owner}`));
}

/** `row` is the session as it is after `records`. All that comes before a deletion is blanked, and all that has no key. */
export async function extendJournal(database: Database, row: SessionRow, records: readonly JournalRecord[]) {
  const { id, owner, tenant, nameId, createdAtMs, keyId, label, seq, head, epoch, updatedAtMs, taken, posted } = row;
  // In a journal of content, a deletion concerns only the records that it names.
  const deletedAt = nameId === CONTENT_JOURNAL ? 0 : (records.findLast(({ kind }) => kind === 'deletion')?.seq ?? 0);
  await database.transaction([
    ...(deletedAt > 0
      ? [...blank(sql`${id}`), sql`DELETE FROM longrein_snapshots WHERE session = ${id}`, blankEffects(id)]
      : []),
    ...records.map((record) => insertRecord(id, record, keyId === NO_KEY || record.seq < deletedAt)),
    ...(label && records[0] ? [addToBacklog({ session: id, afterSeq: records[0].seq - 1, lastSeq: seq })] : []),
    sql`DELETE FROM longrein_inbox WHERE session = ${id} AND position <= ${taken}`,
    sql`INSERT INTO longrein_sessions
          (id, owner, tenant, name_id, created_at, key_id, label, seq, head, epoch, updated_at, taken, posted)
        VALUES (${[id, owner, tenant, nameId, createdAtMs, keyId, keyId === NO_KEY ? null : label]},
          ${[seq, head, epoch, updatedAtMs, taken, posted]})
        ON CONFLICT (id) DO UPDATE SET (key_id, label, seq, head, epoch, updated_at, taken, posted) = (excluded.key_id,
          excluded.label, excluded.seq, excluded.head, excluded.epoch, excluded.updated_at, excluded.taken, excluded.posted)`,
  ]);
}

/** `row` is the session as it was when the messages lay in its inbox, and `runs` are those of the tasks among them. */
export async function extendInbox(database: Database, row: SessionRow, messages: UnreadMessage[], runs: RunRow[]) {
  const { id, owner, tenant, nameId, createdAtMs, keyId, label, head, updatedAtMs } = row;
  const posted = messages.at(-1)?.position ?? 0;
  await database.transaction([
    sql`INSERT INTO longrein_sessions AS s (id, owner, tenant, name_id, created_at, key_id, label, head, updated_at, posted)
        VALUES (${[id, owner, tenant, nameId, createdAtMs, keyId, label, head, updatedAtMs, posted]})
        ON CONFLICT (id) DO UPDATE SET key_id = excluded.key_id, label = coalesce(s.label, excluded.label),
          posted = CASE WHEN s.posted > excluded.posted THEN s.posted ELSE excluded.posted END`,
    ...messages.map(
      (message) => sql`
        INSERT INTO longrein_inbox (session, position, id, payload)
        VALUES (${[id, message.position, message.id, message.payload]}) ON CONFLICT DO NOTHING`,
    ),
    ...runs.map(
      (run) => sql`
        INSERT INTO longrein_runs (id, session, owner, tenant, key_id, name_id, name, status, created_at, view)
        VALUES (${[run.id, id, owner, tenant, keyId, nameId, run.name, run.status, run.createdAtMs, run.view]})
        ON CONFLICT DO NOTHING`,
    ),
  ]);
}

/** With every row that has it as its `session`. */
export async function removeJournal(database: Database, id: string): Promise<void> {
  const tables = await database.tablesWith('session');
  await database.transaction([
    sql`DELETE FROM longrein_sessions WHERE id = ${id}`,
    anonymizeEffects(sql`made_in = ${id}`),
    ...tables.map((name) => sql`DELETE FROM ${tableNamed(name)} WHERE session = ${id}`),
  ]);
}

/** Frees the session too. The rows of runs that are still in the inbox stay. */
export async function replaceIndexes(database: Database, row: SessionRow, indexes: Indexes): Promise<void> {
  const { id, owner, tenant, keyId, nameId } = row;
  const place = [id, owner, tenant, keyId, nameId];
  const hasUnread = row.posted > row.taken;
  const ofSession = sql`name_id = ${nameId} AND owner = ${owner}`;
  await database.transaction([
    sql`DELETE FROM longrein_runs WHERE ${ofSession} AND ${hasUnread ? sql`first_seq IS NOT NULL` : sql`TRUE`}`,
    sql`DELETE FROM longrein_waits WHERE ${ofSession}`,
    ...[...indexes.runs.values()].flatMap((run) => [
      sql`DELETE FROM longrein_runs WHERE id = ${run.id}`,
      sql`INSERT INTO longrein_runs
          (id, session, owner, tenant, key_id, name_id, name, status, first_seq, last_seq, created_at, view)
          VALUES (${[run.id, ...place, run.name, run.status, run.firstSeq, run.lastSeq, run.createdAtMs, run.view]})`,
    ]),
    ...[...indexes.waits.values()].map(
      (wait) => sql`
        INSERT INTO longrein_waits (id, run_id, session, owner, tenant, key_id, name_id, kind, status, created_at, view)
        VALUES (${[wait.id, wait.runId, ...place, wait.kind, wait.open ? 'open' : 'closed', wait.createdAtMs, wait.view]})`,
    ),
    sql`UPDATE longrein_sessions SET holder = NULL, priority = NULL, turn = NULL,
          due_at = ${hasUnread || indexes.isUnfinished ? sql`longrein_now()` : null} WHERE id = ${id}`,
  ]);
}
