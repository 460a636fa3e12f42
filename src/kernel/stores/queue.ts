// The order in which free sessions get a worker: by priority, then each tenant in turn, then each of its users in turn.
import type { QueuedRow, QueueTerms } from '../journal/store.ts';
import { newLease } from './claims.ts';
import type { Database } from './database.ts';
import { IS_QUEUED, IS_TIMED } from './migrations/queue.ts';
import { listOf, Sql, sql } from './sql.ts';

const QUEUED = new Sql(IS_QUEUED);
const TIMED = new Sql(IS_TIMED);

/** A session with less than this in its inbox is claimed whatever the worker is reading. */
export const SMALL_BYTES = 64 * 2 ** 10;
/** A session gets its turn just before its task is posted. If the task never comes, it leaves the queue after this. */
const POSTING_MS = 5000;
const MOST_LANES = 128;
const MOST_TIMERS = 5000;
const HORIZON_EVERY_MS = 100;

/** One tenant's sessions of one priority. */
type Lane = { priority: number; tenant: string };

const ABOVE_ALL: Lane = { priority: 2 ** 31 - 1, tenant: '' };

const INBOX_BYTES = sql`(SELECT coalesce(sum(length(payload)), 0) FROM longrein_inbox WHERE session = s.id)`;

/** A timer's session, as against one that has a message or has lost its owner. */
export const IS_TIMER = sql`(tag = '' AND holder IS NULL AND posted = taken)`;

/** The subqueries read the clock once, which lets the index serve. */
export const cameDue = (withinMs: number | undefined): Sql =>
  sql`${TIMED} AND due_at <= (SELECT longrein_now())
    ${withinMs === undefined ? sql`` : sql`AND due_at > (SELECT longrein_now() - ${withinMs})`}`;

/**
 * While a snapshot is open, PostgreSQL keeps the index entry of every session that has left the queue, and would fetch
 * each one's row again at every look. So an entry has a ticket, its transaction's id, and those below the horizon are
 * passed over in the index. No queued session, and no transaction that could still queue one, is below the horizon.
 */
export class Queue {
  readonly #database: Database;
  readonly #columns: Sql;
  readonly #isShared: boolean;
  readonly #ticket: Sql;
  #horizon = 0;
  #horizonAtMs = -Infinity;
  #moving: Promise<void> | undefined;
  /** The tenant that was served last. */
  #last: Lane = ABOVE_ALL;

  constructor(database: Database, columns: Sql) {
    this.#database = database;
    this.#columns = columns;
    this.#isShared = database.dialect === 'postgres';
    this.#ticket = this.#isShared ? sql`pg_current_xact_id()::text::bigint` : sql`0`;
  }

  async #queued(): Promise<Sql> {
    if (this.#isShared && performance.now() - this.#horizonAtMs >= HORIZON_EVERY_MS)
      await (this.#moving ??= this.#moveHorizon().finally(() => (this.#moving = undefined)));
    return sql`${QUEUED} AND ticket >= ${this.#horizon}`;
  }

  async #moveHorizon(): Promise<void> {
    const [row] = await this.#database.query<{ horizon: number }>(sql`
      SELECT least(pg_snapshot_xmin(pg_current_snapshot())::text::bigint, (
        SELECT ticket FROM longrein_sessions WHERE ${QUEUED} AND ticket >= ${this.#horizon} ORDER BY ticket LIMIT 1)) AS horizon`);
    this.#horizon = row?.horizon ?? 0;
    this.#horizonAtMs = performance.now();
  }

  /** One after the user's last queued task, but never before the front: a newcomer waits for one task of each other user. */
  #nextTurn(queued: Sql, priority: Sql): Sql {
    const inLane = sql`SELECT turn FROM longrein_sessions WHERE priority = ${priority} AND ${queued}`;
    return sql`(SELECT coalesce(max(turn), 0) FROM (
      SELECT (${inLane} AND owner = s.owner ORDER BY turn DESC LIMIT 1) + 1 AS turn
      UNION ALL SELECT (${inLane} AND tenant = s.tenant ORDER BY turn LIMIT 1)) AS turns)`;
  }

  /** Gives free sessions their places, as if they had come one after another. */
  async join(arrivals: readonly { session: string; priority?: number }[]): Promise<void> {
    const rows = arrivals.flatMap(({ session, priority }, at) =>
      priority === undefined ? [] : sql`(${session}, CAST(${priority} AS integer), CAST(${at} AS integer))`,
    );
    if (rows.length === 0) return;
    const first = this.#nextTurn(await this.#queued(), sql`s.given`);
    const latest = sql`longrein_now() + ${POSTING_MS}`;
    await this.#database.query(sql`
      WITH places AS MATERIALIZED (
        SELECT id AS session, given, ${first} - 1 + row_number() OVER (PARTITION BY owner, given ORDER BY arrival) AS place
        FROM (
          SELECT id, owner, tenant, column2 AS given, column3 AS arrival
          FROM (VALUES ${listOf(rows)}) AS v JOIN longrein_sessions AS free ON id = column1
          WHERE holder IS NULL AND (turn IS NULL OR priority < column2)
          ORDER BY id ${this.#isShared ? sql`FOR NO KEY UPDATE OF free` : sql``}) AS s)
      UPDATE longrein_sessions SET priority = given, last_priority = given, turn = place,
        ticket = ${this.#ticket}, due_at = CASE WHEN due_at < ${latest} THEN due_at ELSE ${latest} END
      FROM places WHERE id = session`);
  }

  /** Gives places to the sessions whose timers have come. */
  async admitTimers(withinMs?: number): Promise<void> {
    const due = sql`FROM longrein_sessions AS s WHERE ${IS_TIMER} AND ${cameDue(withinMs)} ORDER BY due_at`;
    for (;;) {
      const first = this.#nextTurn(await this.#queued(), sql`s.last_priority`);
      const admitted = await this.#database.query(sql`
        WITH places AS MATERIALIZED (
          SELECT id AS session, ${first} - 1 + row_number() OVER (PARTITION BY owner, last_priority ORDER BY due_at) AS place
          FROM (SELECT id, owner, tenant, last_priority, due_at ${due} LIMIT ${MOST_TIMERS} ${this.#skipLocked}) AS s)
        UPDATE longrein_sessions SET priority = last_priority, turn = place, ticket = ${this.#ticket}
        FROM places WHERE id = session RETURNING 1`);
      if (admitted.length < MOST_TIMERS) return;
    }
  }

  get #skipLocked(): Sql {
    return this.#isShared ? sql`FOR NO KEY UPDATE SKIP LOCKED` : sql``;
  }

  async claim(limit: number, holder: string, leaseMs: number, terms: QueueTerms = {}): Promise<QueuedRow[]> {
    const queued = await this.#queued();
    const lease = newLease(sql`${holder}`, sql`longrein_now() + ${leaseMs}`);
    const claimed: QueuedRow[] = [];
    let { bytes = Number.MAX_SAFE_INTEGER } = terms;
    for await (let lanes of this.#lanesByPriority(queued)) {
      while (lanes.length > 0) {
        const share = Math.ceil((limit - claimed.length) / lanes.length);
        const mayHaveMore: Lane[] = [];
        for (const lane of lanes) {
          const most = Math.min(share, limit - claimed.length);
          const rows = await this.#claimFrom(lane, { queued, lease, most, bytes, cap: terms.capOf?.(lane.tenant) });
          for (const row of rows) if (row.inboxBytes >= SMALL_BYTES) bytes -= row.inboxBytes;
          if (rows.length > 0) this.#last = lane;
          if (claimed.push(...rows) >= limit) return claimed;
          if (rows.length === most) mayHaveMore.push(lane);
        }
        lanes = mayHaveMore;
      }
    }
    return claimed;
  }

  /** Highest first. Within a priority, they begin after the tenant that was served last. */
  async *#lanesByPriority(queued: Sql): AsyncGenerator<Lane[]> {
    const { tenant: last } = this.#last;
    for (let after: Lane | undefined = ABOVE_ALL; after;) {
      const page = await this.#lanesAfter(after, queued);
      after = page.length === MOST_LANES ? page.at(-1) : undefined;
      for (const [priority, lanes] of Map.groupBy(page, (lane) => lane.priority)) {
        // The next in turn may be on a later page.
        if (priority === after?.priority && last <= after.tenant)
          yield (await this.#lanesAfter({ priority, tenant: last }, queued)).filter((it) => it.priority === priority);
        yield [...lanes.filter(({ tenant }) => tenant < last), ...lanes.filter(({ tenant }) => tenant >= last)];
      }
    }
  }

  /** Steps through the index from lane to lane, however many sessions each has. */
  #lanesAfter({ priority, tenant }: Lane, queued: Sql): Promise<Lane[]> {
    const next = (lane: Sql): Sql => sql`(
      SELECT id FROM longrein_sessions WHERE ${queued} AND (priority, tenant) < (${lane})
      ORDER BY priority DESC, tenant DESC LIMIT 1)`;
    return this.#database.query(sql`
      WITH RECURSIVE lanes (p, t) AS (
        SELECT priority, tenant FROM longrein_sessions WHERE id = ${next(sql`${priority}, ${tenant}`)}
        UNION ALL SELECT s.priority, s.tenant FROM lanes JOIN longrein_sessions AS s ON s.id = ${next(sql`p, t`)})
      SELECT p AS priority, t AS tenant FROM lanes LIMIT ${MOST_LANES}`);
  }

  async #claimFrom(
    { priority, tenant }: Lane,
    { queued, lease, most, bytes, cap }: { queued: Sql; lease: Sql; most: number; bytes: number; cap?: number },
  ): Promise<QueuedRow[]> {
    const room =
      cap === undefined
        ? sql``
        : sql`AND place <= ${cap} - (
            SELECT count(*) FROM longrein_sessions
            WHERE holder IS NOT NULL AND due_at > (SELECT longrein_now()) AND tenant = ${tenant})`;
    const front = sql`
      SELECT id FROM (
        SELECT id, bytes, row_number() OVER line AS place, sum(bytes) OVER line - bytes AS ahead FROM (
          SELECT id, turn, ticket, due_at, ${INBOX_BYTES} AS bytes FROM longrein_sessions AS s
          WHERE priority = ${priority} AND tenant = ${tenant} AND ${queued} AND due_at <= (SELECT longrein_now())
          ORDER BY turn, ticket, due_at LIMIT ${most} ${this.#skipLocked}) AS front
        WINDOW line AS (ORDER BY turn, ticket, due_at ROWS UNBOUNDED PRECEDING)) AS sized
      WHERE (bytes < ${SMALL_BYTES} OR ahead < ${bytes}) ${room}`;
    // On SQLite even an update of nothing would wait for the file's one writer.
    if (!this.#isShared && (await this.#database.query(front)).length === 0) return [];
    // A sum is a bigint, which PostgreSQL's client would give as text.
    const update = sql`
      UPDATE longrein_sessions AS s SET ${lease} WHERE id ${this.#isShared ? sql`= ANY (ARRAY(${front}))` : sql`IN (${front})`}
      RETURNING ${this.#columns}, (
        SELECT CAST(coalesce(sum(length(payload)), 0) AS double precision) FROM longrein_inbox
        WHERE session = ${this.#isShared ? sql`s` : sql`longrein_sessions`}.id) AS "inboxBytes"`;
    if (cap === undefined || !this.#isShared) return this.#database.query(update);
    // Two workers must not both count the same free place.
    const lock = sql`SELECT pg_advisory_xact_lock(hashtextextended(${tenant}, 0))`;
    return (await this.#database.transaction([lock, update]))[1] as QueuedRow[];
  }
}
