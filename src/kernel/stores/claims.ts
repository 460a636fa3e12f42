// Creating sessions and taking their leases.
import { EMPTY_HEAD } from '../journal/chain.ts';
import { NO_KEY, type SessionRow, type SessionSeed, SUSPECT_AFTER } from '../journal/store.ts';
import type { Database } from './database.ts';
import { Gatherer } from './gatherer.ts';
import { listOf, type Sql, sql } from './sql.ts';

type Entry = { seed: SessionSeed; holder: string | null; leaseMs: number | null };

/** A session that was deleted or erased starts again under today's key. */
export const RESEED = sql`label = excluded.label, key_id = excluded.key_id`;

export const newLease = (holder: Sql, dueAt: Sql): Sql =>
  sql`holder = ${holder}, epoch = s.epoch + 1, due_at = ${dueAt}, priority = NULL, turn = NULL, tag = '',
    takeovers = CASE WHEN s.holder IS NULL THEN 0
      WHEN s.holder = ${holder} OR s.takeovers >= ${SUSPECT_AFTER} THEN s.takeovers ELSE s.takeovers + 1 END`;

const isFreeFor = (holder: Sql): Sql => sql`(s.holder IS NULL OR s.holder = ${holder} OR s.due_at <= longrein_now())`;

function valuesOf({ seed: { id, owner, tenant, keyId, nameId, label }, holder, leaseMs }: Entry): Sql {
  // A process that was frozen through an erasure fails here, rather than write what nobody can read.
  const liveKey = sql`nullif(${keyId}, (SELECT id FROM longrein_keys WHERE id = ${keyId} AND length(wrapped) = 0))`;
  return sql`(${[id, owner, tenant]}, ${liveKey}, ${[nameId, label, EMPTY_HEAD.head, 1, holder]},
    longrein_now() + ${leaseMs}, longrein_now(), longrein_now())`;
}

/** Creates the sessions, each with its lease if it has a holder. It locks them in the order that appends do. */
export const insertSessions = (entries: readonly Entry[]): Sql => sql`
  INSERT INTO longrein_sessions AS s
    (id, owner, tenant, key_id, name_id, label, head, epoch, holder, due_at, created_at, updated_at)
  VALUES ${listOf(entries.toSorted((a, b) => (a.seed.id < b.seed.id ? -1 : 1)).map(valuesOf))}`;

export class Claims {
  readonly #database: Database;
  readonly #columns: Sql;
  readonly #starting = new Gatherer((entries: readonly Entry[]) => this.#take(entries));

  constructor(database: Database, columns: Sql) {
    this.#database = database;
    this.#columns = columns;
  }

  async claim(session: string | SessionSeed, holder: string, leaseMs: number): Promise<SessionRow | undefined> {
    if (typeof session === 'string') {
      const [row] = await this.#database.query<SessionRow>(sql`
        UPDATE longrein_sessions AS s SET ${newLease(sql`${holder}`, sql`longrein_now() + ${leaseMs}`)}
        WHERE id = ${session} AND key_id <> ${NO_KEY} AND ${isFreeFor(sql`${holder}`)} RETURNING ${this.#columns}`);
      return row;
    }
    return this.#starting.add({ seed: session, holder, leaseMs });
  }

  async #take(entries: readonly Entry[]): Promise<(SessionRow | undefined)[]> {
    const rows = await this.#database.query<SessionRow>(sql`
      ${insertSessions(entries)}
      ON CONFLICT (id) DO UPDATE SET ${newLease(sql`excluded.holder`, sql`excluded.due_at`)}, ${RESEED}
      WHERE ${isFreeFor(sql`excluded.holder`)} RETURNING ${this.#columns}`);
    return entries.map(({ seed }) => rows.find((row) => row.id === seed.id));
  }
}
