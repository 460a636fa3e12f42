import type { Archive } from '../journal/archive.ts';
import type { EffectFilter, StoredEffect, StoredKey } from '../journal/effects.ts';
import type {
  Append,
  AppendResult,
  Bytes,
  JournalRecord,
  KeyRow,
  InboxEntry,
  Page,
  QueuedRow,
  QueueTerms,
  RunFilter,
  RunHolder,
  Scope,
  SessionRow,
  SessionSeed,
  Snapshot,
  Store,
  StoredRun,
  StoredWait,
  WaitFilter,
} from '../journal/store.ts';
import { SYSTEM_KEYS } from '../journal/system-keys.ts';
import { ArchiveReader } from './archive/reader.ts';
import { Claims, insertSessions, RESEED } from './claims.ts';
import type { Database } from './database.ts';
import { Gatherer } from './gatherer.ts';
import { listEffects, readEffectKeys, releaseEffect } from './ledger.ts';
import { IS_TIMED } from './migrations/queue.ts';
import { cameDue, IS_TIMER, Queue, SMALL_BYTES } from './queue.ts';
import { newestOfGroups } from './run-groups.ts';
import { holdersOfRuns } from './run-holders.ts';
import { allOf, matches, Sql, sql } from './sql.ts';

const OWNED = sql`id, owner, tenant, key_id AS "keyId", created_at AS "createdAtMs"`;
export const SESSION = sql`
  ${OWNED}, name_id AS "nameId", label, seq, head, epoch, holder, posted, taken, takeovers, updated_at AS "updatedAtMs"`;

const TIMED = new Sql(IS_TIMED);

export const inScope = ({ owner, tenant }: Scope): Sql =>
  allOf(matches(sql`owner`, owner), matches(sql`tenant`, tenant));

const olderThan = (table: Sql, { before }: Page): Sql =>
  allOf(before !== undefined && sql`(created_at, id) < (SELECT created_at, id FROM ${table} WHERE id = ${before})`);

/** The end of a query for one page of `table`, newest first. */
const newestFirst = (table: Sql, where: Sql, page: Page): Sql =>
  sql`FROM ${table} WHERE ${where} AND ${olderThan(table, page)} ORDER BY created_at DESC, id DESC LIMIT ${page.limit}`;

function oldestFirst(table: Sql, where: Sql, { before, limit }: Page): Sql {
  const later =
    before !== undefined && sql`(created_at, id) > (SELECT created_at, id FROM ${table} WHERE id = ${before})`;
  return sql`FROM ${table} WHERE ${allOf(where, later)} ORDER BY created_at, id LIMIT ${limit}`;
}

/** `rest` is what follows a record's own columns: any further ones, and `FROM`. */
export async function selectRecords<More>(database: Database, rest: Sql): Promise<(JournalRecord & More)[]> {
  // The chain covers the time, and a server with `extra_float_digits = 0` would send a float without its last digit.
  const records = await database.query<JournalRecord & More>(
    sql`SELECT seq, CAST(round(at * 1000) AS bigint) AS "atMs", kind, mac, digest, payload ${rest}`,
  );
  for (const record of records) record.atMs /= 1000;
  return records;
}

type Letter = { message: InboxEntry; seed?: SessionSeed };

/** The store, in the SQL that SQLite and PostgreSQL share. */
export class SqlStore implements Store {
  /** For plug-ins that keep tables of their own. */
  readonly database: Database;
  archive?: Archive;
  readonly #archived: ArchiveReader;
  readonly #claims: Claims;
  readonly #queue: Queue;
  readonly #tasks = new Gatherer((letters: readonly Required<Letter>[]) => this.#post(letters));

  constructor(database: Database) {
    this.database = database;
    this.#archived = new ArchiveReader(database, () => this.archive);
    this.#claims = new Claims(database, SESSION);
    this.#queue = new Queue(database, SESSION);
  }

  async #first<Row>(statement: Sql): Promise<Row | undefined> {
    return (await this.database.query<Row>(statement))[0];
  }

  async #ids(statement: Sql): Promise<string[]> {
    return (await this.database.query<{ id: string }>(statement)).map((row) => row.id);
  }

  async readSetting(name: string): Promise<Bytes | undefined> {
    return (await this.#first<{ value: Bytes }>(sql`SELECT value FROM longrein_settings WHERE name = ${name}`))?.value;
  }

  async initSetting(name: string, value: Bytes): Promise<Bytes> {
    const stored = await this.#first<{ value: Bytes }>(sql`
      INSERT INTO longrein_settings VALUES (${name}, ${value})
      ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING value`);
    return stored?.value ?? value;
  }

  readKey(by: { id: string } | { owner: string }): Promise<KeyRow | undefined> {
    const where = 'id' in by ? sql`id = ${by.id}` : sql`owner = ${by.owner}`;
    return this.#first(sql`SELECT id, wrapped FROM longrein_keys WHERE ${where}`);
  }

  initKey(owner: string, key: KeyRow, systemKeys?: Bytes): Promise<KeyRow | undefined> {
    return this.#first<KeyRow>(sql`
      INSERT INTO longrein_keys SELECT ${[key.id, owner, key.wrapped]}
      WHERE NOT EXISTS (SELECT 1 FROM longrein_settings WHERE name = ${SYSTEM_KEYS} AND value <> ${systemKeys ?? null})
      ON CONFLICT (owner) DO UPDATE SET owner = excluded.owner RETURNING id, wrapped`);
  }

  readSession(id: string): Promise<SessionRow | undefined> {
    return this.#first(sql`SELECT ${SESSION} FROM longrein_sessions WHERE id = ${id}`);
  }

  listSessions(filter: Page & Scope): Promise<SessionRow[]> {
    const where = allOf(inScope(filter), sql`label IS NOT NULL AND seq + posted > 0`);
    return this.database.query(sql`SELECT ${SESSION} ${newestFirst(sql`longrein_sessions`, where, filter)}`);
  }

  scanSessions(afterId: string, limit: number): Promise<SessionRow[]> {
    return this.database.query(
      sql`SELECT ${SESSION} FROM longrein_sessions WHERE id > ${afterId} ORDER BY id LIMIT ${limit}`,
    );
  }

  claim(session: string | SessionSeed, holder: string, leaseMs: number): Promise<SessionRow | undefined> {
    return this.#claims.claim(session, holder, leaseMs);
  }

  async expire(holder: string): Promise<void> {
    await this.database.query(sql`UPDATE longrein_sessions SET due_at = 0 WHERE holder = ${holder} AND due_at > 0`);
  }

  holdersOfRuns(ids: readonly string[]): Promise<RunHolder[]> {
    return holdersOfRuns(this.database, ids);
  }

  holders(prefix = ''): Promise<string[]> {
    return this.#ids(
      sql`SELECT DISTINCT holder AS id FROM longrein_sessions WHERE holder >= ${prefix} AND holder < ${`${prefix}~`}`,
    );
  }

  async setTakeovers({ id, epoch }: SessionRow, takeovers: number): Promise<void> {
    await this.database.query(
      sql`UPDATE longrein_sessions SET takeovers = ${takeovers} WHERE id = ${id} AND epoch = ${epoch}`,
    );
  }

  async due(limit: number, tag = '', withinMs?: number): Promise<string[]> {
    const rows = await this.database.query<{ id: string; isTimer: boolean | number }>(sql`
      SELECT id, ${IS_TIMER} AS "isTimer" FROM longrein_sessions
      WHERE tag = ${tag} AND ${cameDue(withinMs)} ORDER BY due_at LIMIT ${limit}`);
    if (!rows.some(({ isTimer }) => isTimer)) return rows.map(({ id }) => id);
    await this.#queue.admitTimers(withinMs);
    return this.#ids(sql`
      SELECT id FROM longrein_sessions
      WHERE tag = ${tag} AND ${cameDue(withinMs)} AND NOT ${IS_TIMER} ORDER BY due_at LIMIT ${limit}`);
  }

  upcoming(withinMs: number): Promise<{ id: string; inMs: number }[]> {
    return this.database.query(sql`
      SELECT min(id) AS id, max(due_at) - longrein_now() AS "inMs" FROM longrein_sessions
      WHERE tag = '' AND ${TIMED} AND due_at > (SELECT longrein_now()) AND due_at <= (SELECT longrein_now() + ${withinMs})
      GROUP BY round(due_at / 50)`);
  }

  claimQueued(limit: number, holder: string, leaseMs: number, terms?: QueueTerms): Promise<QueuedRow[]> {
    return this.#queue.claim(limit, holder, leaseMs, terms);
  }

  /** With two, this process prepares one group while the server writes another, which gains a fifth in throughput. */
  get parallelAppends(): number {
    return this.database.dialect === 'postgres' ? 2 : 1;
  }

  append(appends: readonly Append[]): Promise<AppendResult[]> {
    return this.database.append(appends);
  }

  async readRecords(session: string, afterSeq: number, limit: number): Promise<JournalRecord[]> {
    const which = sql`FROM longrein_records WHERE session = ${session} AND seq > ${afterSeq} ORDER BY seq LIMIT ${limit}`;
    // The tables first: a record that is moved between the two reads is then found by the second.
    const hot: JournalRecord[] = await selectRecords(this.database, which);
    if (hot[0]?.seq === afterSeq + 1) return hot;
    const cold = await this.#archived.records(session, afterSeq, limit);
    if (cold.length === 0) return hot;
    return hot[0]?.seq === afterSeq + cold.length + 1 ? [...cold, ...hot].slice(0, limit) : cold;
  }

  async readSnapshot(session: string, version: string): Promise<Snapshot | undefined> {
    const hot = await this.#first<Snapshot>(sql`
      SELECT seq, version, payload FROM longrein_snapshots
      WHERE session = ${session} AND version = ${version} ORDER BY seq DESC LIMIT 1`);
    return hot ?? this.#archived.snapshot(session, version);
  }

  async post(message: InboxEntry, seed?: SessionSeed): Promise<number | undefined> {
    // A large task would hold up all those behind it, and only a new task is free to go in any order.
    const mayShare = seed && message.priority !== undefined && message.payload.length < SMALL_BYTES;
    return mayShare ? this.#tasks.add({ message, seed }) : (await this.#post([{ message, seed }]))[0];
  }

  async #post(letters: readonly Letter[]): Promise<(number | undefined)[]> {
    const seeds = letters.flatMap(({ seed }) => (seed ? { seed, holder: null, leaseMs: null } : []));
    if (seeds.length > 0)
      await this.database.query(
        sql`${insertSessions(seeds)} ON CONFLICT (id) DO UPDATE SET ${RESEED} WHERE s.label IS NULL`,
      );
    const messages = letters.map(({ message }) => message);
    await this.#queue.join(messages);
    return this.database.post(messages);
  }

  readInbox(session: string, afterPosition: number): Promise<{ position: number; payload: Bytes }[]> {
    return this.database.query(sql`
      SELECT position, payload FROM longrein_inbox
      WHERE session = ${session} AND position > ${afterPosition} ORDER BY position`);
  }

  withUnread(holder: string): Promise<string[]> {
    // The time passes over the leases of the past, which an open snapshot keeps in the index.
    return this.#ids(sql`
      SELECT id FROM longrein_sessions WHERE holder = ${holder} AND due_at > (SELECT longrein_now()) AND posted > taken`);
  }

  async listRuns(filter: RunFilter): Promise<StoredRun[]> {
    const { id, owner, nameId, tenant, name, statuses } = filter;
    const table = sql`longrein_runs`;
    const byGroup = tenant !== undefined && (id ?? owner ?? nameId) === undefined;
    // Most runs have completed, so for those any other index narrows more than that of statuses.
    const status = statuses?.includes('completed') ? sql`status || ''` : sql`status`;
    const inPeriod = allOf(
      filter.sinceMs !== undefined && sql`created_at >= ${filter.sinceMs}`,
      filter.untilMs !== undefined && sql`created_at < ${filter.untilMs}`,
    );
    const where = byGroup
      ? sql`id IN (${newestOfGroups(this.database.dialect, { tenant, name, statuses }, allOf(inPeriod, olderThan(table, filter)), filter.limit)})`
      : allOf(
          inScope(filter),
          matches(sql`id`, id),
          matches(sql`name_id`, nameId),
          matches(sql`name`, name),
          statuses && sql`${status} IN (${statuses})`,
          inPeriod,
        );
    const rows = await this.database.query<StoredRun>(sql`
      SELECT ${OWNED}, session, name, status, first_seq AS "firstSeq", last_seq AS "lastSeq", view
      ${newestFirst(table, where, filter)}`);
    return this.#archived.withViews(rows);
  }

  async listWaits(filter: WaitFilter): Promise<StoredWait[]> {
    const where = allOf(
      inScope(filter),
      matches(sql`id`, filter.id) || sql`status = 'open'`,
      matches(sql`run_id`, filter.runId),
      matches(sql`name_id`, filter.nameId),
      matches(sql`kind`, filter.kind),
      (filter.decidable || (filter.kind ?? 'timer') !== 'timer') && sql`kind <> 'timer'`,
    );
    const rows = await this.database.query<StoredWait>(sql`
      SELECT ${OWNED}, session, run_id AS "runId", kind, status, view
      ${(filter.oldestFirst ? oldestFirst : newestFirst)(sql`longrein_waits`, where, filter)}`);
    return this.#archived.withViews(rows);
  }

  async listEffects(filter: EffectFilter): Promise<StoredEffect[]> {
    return this.#archived.withViews(await listEffects(this.database, filter));
  }

  withViews<Row extends StoredRun | StoredWait>(rows: Row[]): Promise<Row[]> {
    return this.#archived.withViews(rows);
  }

  readEffectKeys(ids: readonly string[]): Promise<StoredKey[]> {
    return readEffectKeys(this.database, ids);
  }

  releaseEffect(id: string): Promise<boolean> {
    return releaseEffect(this.database, id);
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
