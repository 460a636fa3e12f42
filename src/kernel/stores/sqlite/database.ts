import { hash } from 'node:crypto';
import { DatabaseSync, type StatementSync } from 'node:sqlite';
import { setImmediate, setTimeout } from 'node:timers/promises';
import type { Clock } from '../../../base/clock.ts';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import type { Append, AppendResult, InboxEntry } from '../../journal/store.ts';
import type { Database } from '../database.ts';
import { planUpgrade, refuseIfTooNew, SELECT_STEPS, type Step, type Upgrade, type Wanted } from '../migrations.ts';
import { type Sql, sql } from '../sql.ts';
import { applyAppends, applyPost } from './writes.ts';

const BUSY_TIMEOUT_MS = 5000;
const SQLITE_BUSY = 5;
const PAGES_PER_VACUUM = 2000;
const [BEGIN, COMMIT] = [sql`BEGIN IMMEDIATE`, sql`COMMIT`];

// By SQLite's primary result code.
const HINTS: Record<number, string> = {
  [SQLITE_BUSY]: 'Another process holds its write lock. Wake or end that process, or move to PostgreSQL.',
  8: 'Let this user write to the file and to its folder.',
  11: 'Restore the file from a backup.',
  14: 'Set `store` to a file in a folder that this user can write to.',
  26: 'Set `store` to a new path, or to a file that Longrein made.',
};

const resultCodeOf = (error: unknown): number | undefined =>
  error instanceof Error && 'errcode' in error ? Number(error.errcode) & 0xff : undefined;

export function sqliteUnavailable(path: string, cause: unknown): LongreinError {
  if (cause instanceof LongreinError) return cause;
  const hint =
    HINTS[resultCodeOf(cause) ?? 14] ??
    'Check the disk and free space on it. Unfinished runs go on when they are resumed.';
  return new LongreinError('store_unavailable', `The store ${path}: ${messageOf(cause)}.`, hint, { cause });
}

export function addFunctions(db: DatabaseSync, clock: Clock): void {
  db.function('longrein_now', () => clock.nowMs());
  db.function('sha256', (bytes) => hash('sha256', bytes as Uint8Array, 'buffer'));
}

export class SqliteDatabase implements Database {
  readonly dialect = 'sqlite';
  readonly #db: DatabaseSync;
  readonly #path: string;
  readonly #prepared = new Map<string, StatementSync>();

  static async open(path: string, steps: Wanted, clock: Clock): Promise<SqliteDatabase> {
    const giveUpAtMs = Date.now() + BUSY_TIMEOUT_MS;
    for (;;) {
      let database: SqliteDatabase | undefined;
      try {
        database = new SqliteDatabase(path, clock);
        database.#migrate(steps);
        return database;
      } catch (error) {
        await database?.close();
        // When two processes turn a new file to WAL at once, SQLite fails one without waiting.
        if (resultCodeOf(error) !== SQLITE_BUSY || Date.now() > giveUpAtMs) throw sqliteUnavailable(path, error);
        await setTimeout(10);
      }
    }
  }

  private constructor(path: string, clock: Clock) {
    this.#path = path;
    this.#db = new DatabaseSync(path, { timeout: BUSY_TIMEOUT_MS });
    addFunctions(this.#db, clock);
  }

  #migrate(steps: Wanted): void {
    const pending = (): Upgrade | undefined => {
      const [table] = this.#execute(sql`SELECT name FROM sqlite_schema WHERE name = 'longrein_format'`);
      const [{ version: format } = { version: 0 }] = table
        ? this.#execute<{ version: number }>(sql`SELECT version FROM longrein_format`)
        : [];
      refuseIfTooNew(format);
      return planUpgrade('sqlite', { format, steps: format > 1 ? this.#execute<Step>(SELECT_STEPS) : [] }, steps);
    };
    // The version is read before any pragma, so that a newer store is refused untouched.
    const isBehind = pending() !== undefined;
    // This takes effect on a new file only, and lets it shrink later without being copied.
    if (isBehind) this.#db.exec('PRAGMA auto_vacuum = INCREMENTAL');
    this.#db.exec(
      'PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON',
    );
    if (!isBehind) return;
    this.#inTransaction(() => {
      const { scripts = [], rows = [] } = pending() ?? {};
      for (const script of scripts) this.#db.exec(script);
      for (const row of rows) this.#execute(sql`INSERT INTO longrein_migrations VALUES (${row})`);
    });
  }

  readonly #execute = <Row>({ text, values }: Sql): Row[] => {
    let statement = this.#prepared.get(text);
    if (!statement) this.#prepared.set(text, (statement = this.#db.prepare(text)));
    return statement.all(...values) as Row[];
  };

  #inTransaction<T>(work: () => T): T {
    this.#execute(BEGIN);
    try {
      const result = work();
      this.#execute(COMMIT);
      return result;
    } finally {
      if (this.#db.isTransaction) this.#db.exec('ROLLBACK');
    }
  }

  async #guarded<T>(work: () => T): Promise<T> {
    try {
      return work();
    } catch (error) {
      throw sqliteUnavailable(this.#path, error);
    }
  }

  query<Row>(statement: Sql): Promise<Row[]> {
    return this.#guarded(() => this.#execute<Row>(statement));
  }

  transaction(statements: readonly Sql[]): Promise<unknown[][]> {
    return this.#guarded(() => this.#inTransaction(() => statements.map((statement) => this.#execute(statement))));
  }

  append(appends: readonly Append[]): Promise<AppendResult[]> {
    return this.#guarded(() => this.#inTransaction(() => applyAppends(this.#execute, appends)));
  }

  post(messages: readonly InboxEntry[]): Promise<(number | undefined)[]> {
    return this.#guarded(() => this.#inTransaction(() => messages.map((message) => applyPost(this.#execute, message))));
  }

  async tablesWith(column: string): Promise<string[]> {
    const rows = await this.query<{ name: string }>(sql`
      SELECT t.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
      WHERE t.type = 'table' AND t.name GLOB 'longrein_*' AND c.name = ${column} ORDER BY t.name`);
    return rows.map(({ name }) => name);
  }

  async reclaim(): Promise<void> {
    const [free] = await this.query<{ freelist_count: number }>(sql`PRAGMA freelist_count`);
    for (let left = free?.freelist_count ?? 0; left > 0; left -= PAGES_PER_VACUUM) {
      await this.#guarded(() => this.#db.exec(`PRAGMA incremental_vacuum(${PAGES_PER_VACUUM})`));
      await setImmediate();
    }
    // The log still holds the pages as they were.
    await this.query(sql`PRAGMA wal_checkpoint(TRUNCATE)`);
  }

  async close(): Promise<void> {
    this.#db.close();
  }
}
