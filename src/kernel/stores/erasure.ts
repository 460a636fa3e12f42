// Erasing a user takes three steps, each safe to repeat: destroy the key, let other processes notice, and sweep.
// Until the sweep ends, the destroyed key's row keeps its owner. That stops a new key, and marks the work as unfinished.
import { randomBytes } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { macOf } from '../journal/chain.ts';
import type { Journal } from '../journal/journal.ts';
import { LAST_ERASURE } from '../journal/keyring.ts';
import { type Bytes, NO_KEY } from '../journal/store.ts';
import { microsecondTime } from '../journal/time.ts';
import { forgetArchivedContent } from './archive/part.ts';
import type { Database } from './database.ts';
import { anonymizeEffects } from './ledger.ts';
import { type Sql, sql, tableNamed } from './sql.ts';

const SESSIONS_PER_COMMIT = 100;
const KEPT_TABLES = new Set([
  'longrein_keys',
  'longrein_sessions',
  'longrein_records',
  'longrein_archive_parts',
  'longrein_export_marks',
]);
export const NOBODY = 'erased/';

type Chain = { id: string; seq: number; head: Bytes };

export async function destroyKey(database: Database, owner: string): Promise<void> {
  await database.transaction([
    sql`INSERT INTO longrein_keys VALUES (${[randomBytes(12).toString('hex'), owner, new Uint8Array()]})
        ON CONFLICT (owner) DO UPDATE SET wrapped = excluded.wrapped`,
    sql`INSERT INTO longrein_settings VALUES (${LAST_ERASURE}, ${randomBytes(12)})
        ON CONFLICT (name) DO UPDATE SET value = excluded.value`,
    fence(owner),
  ]);
}

export async function ownerOfLiveKey(database: Database, keyId: string): Promise<string | undefined> {
  const [key] = await database.query<{ owner: string }>(
    sql`SELECT owner FROM longrein_keys WHERE id = ${keyId} AND length(wrapped) > 0`,
  );
  return key?.owner;
}

export async function unfinishedErasures(database: Database): Promise<string[]> {
  const rows = await database.query<{ owner: string }>(
    sql`SELECT owner FROM longrein_keys WHERE length(wrapped) = 0 AND owner <> ${NOBODY} || id`,
  );
  return rows.map(({ owner }) => owner);
}

/** Keeps a slow second sweep from deleting what the user has stored since the first one ended. */
const isUnderWay = (owner: string): Sql =>
  sql`EXISTS (SELECT 1 FROM longrein_keys AS k WHERE k.owner = ${owner} AND length(k.wrapped) = 0)`;

/** No holder can append after this, and nobody can claim or post. */
const fence = (owner: string): Sql => sql`
  UPDATE longrein_sessions SET key_id = ${NO_KEY}, label = NULL, epoch = epoch + 1, holder = NULL, due_at = NULL,
    taken = posted, priority = NULL, turn = NULL
  WHERE owner = ${owner} AND ${isUnderWay(owner)}`;

/** Ends each chain with a deletion and blanks it, so that it still verifies. */
export async function blankChains(journal: Journal, database: Database, chains: Chain[]): Promise<void> {
  const deletions = chains.map(({ id, seq, head }) => {
    const record = { seq: seq + 1, atMs: microsecondTime(journal.clock), kind: 'deletion', payload: null } as const;
    return { id, record: { ...record, mac: macOf(journal.keyring.chainKey, id, head, record) } };
  });
  const results = await database.transaction(
    deletions.flatMap(({ id, record: { seq, atMs, mac } }) => [
      sql`UPDATE longrein_sessions SET seq = ${seq}, head = ${mac}, updated_at = ${atMs}
          WHERE id = ${id} AND seq = ${seq - 1} AND key_id = ${NO_KEY} RETURNING id`,
      sql`INSERT INTO longrein_records (session, seq, at, kind, mac)
          SELECT id, seq, updated_at, 'deletion', head FROM longrein_sessions WHERE id = ${id} AND head = ${mac}
          ON CONFLICT DO NOTHING`,
      sql`UPDATE longrein_records SET digest = sha256(payload), payload = NULL
          WHERE session = ${id} AND seq < ${seq} AND payload IS NOT NULL`,
      forgetArchivedContent(sql`SELECT id FROM longrein_sessions WHERE id = ${id} AND head = ${mac}`),
    ]),
  );
  for (const [index, { id, record }] of deletions.entries())
    if (results[4 * index]?.length) journal.announce(id, record);
}

/** Deletes every row that has this `owner`, or one of their sessions as its `session`. Returns how many journals it blanked. */
export async function sweep(journal: Journal, database: Database, owner: string): Promise<number> {
  await database.query(fence(owner));
  const chains = await database.query<Chain>(sql`
    SELECT id, seq, head FROM longrein_sessions AS s WHERE owner = ${owner} AND key_id = ${NO_KEY}
      AND (EXISTS (SELECT 1 FROM longrein_records WHERE session = s.id AND payload IS NOT NULL)
        OR EXISTS (SELECT 1 FROM longrein_archive_parts WHERE session = s.id AND content_key IS NOT NULL))`);
  for (let from = 0; from < chains.length; from += SESSIONS_PER_COMMIT) {
    await blankChains(journal, database, chains.slice(from, from + SESSIONS_PER_COMMIT));
    await setImmediate();
  }

  const owned = await database.tablesWith('owner');
  const ofSessions = (await database.tablesWith('session')).filter((table) => !owned.includes(table));
  const deleteFrom = (tables: string[], where: Sql): Sql[] =>
    tables
      .filter((table) => !KEPT_TABLES.has(table))
      .map((table) => sql`DELETE FROM ${tableNamed(table)} WHERE ${where} AND ${isUnderWay(owner)}`);
  await database.transaction([
    anonymizeEffects(sql`made_by = ${owner} AND ${isUnderWay(owner)}`),
    ...deleteFrom(owned, sql`owner = ${owner}`),
    ...deleteFrom(ofSessions, sql`session IN (SELECT id FROM longrein_sessions WHERE owner = ${owner})`),
    sql`UPDATE longrein_keys SET owner = ${NOBODY} || id WHERE owner = ${owner} AND length(wrapped) = 0`,
  ]);
  return chains.length;
}
