import pg from 'pg';
import { codeOf, LongreinError, messageOf } from '../../errors.ts';
import type { Append, AppendResult, Letter } from '../../journal/store.ts';
import type { Database } from '../database.ts';
import { type Migration, upgradeScript } from '../migrations.ts';
import { type Sql, sql, tableNamed } from '../sql.ts';

const MIGRATION_LOCK = 0x6c6f6e67;
const CONNECT_TIMEOUT_MS = 10_000;
const QUERY_TIMEOUT_MS = 30_000;
const VACUUM_TIMEOUT_MS = 3_600_000;
// A node that freezes inside a transaction loses it, and so its locks.
const BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'";

const HINTS: Record<string, string> = {
  '28P01': 'Check the user and password in the store URL.',
  '28000': "Check the user in the store URL, and the server's pg_hba.conf.",
  '3D000': 'Create the database first (`createdb NAME`), or correct its name in the store URL.',
  '42501': 'Let the user create tables: `GRANT CREATE ON SCHEMA public TO USER`.',
  '53100': "Free space on the database's disk. Unfinished runs go on when they are resumed.",
};

/** `pg` has these two, and its types lack them. */
type Connection = pg.PoolClient & { ref(): void; unref(): void };

/** A lost connection, a restart or a deadlock: one more try on another connection may well work. */
const mayPass = (error: unknown): boolean =>
  !(error instanceof pg.DatabaseError) || /^(08|57P0|40P01)/.test(error.code ?? '');

/** A copy with bytes as hex, ready for JSON. */
function encode(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length).toString('hex');
  if (Array.isArray(value)) return value.map(encode);
  if (typeof value !== 'object' || value === null) return value;
  const copy: Record<string, unknown> = {};
  for (const [key, field] of Object.entries(value)) copy[key] = encode(field);
  return copy;
}

/** An append of one record and nothing else needs no JSON, which spares the server a quarter of its work. */
function asExtension({ session, epoch, seq, record, ...rest }: Append): Sql | undefined {
  if (record?.kind !== 'events' || Object.values(rest).some((field) => field !== undefined)) return undefined;
  const { atMs, mac, payload } = record;
  return sql`SELECT longrein_extend(${session}, ${epoch}, ${seq}, ${atMs}, ${mac}, ${payload}) AS posted`;
}

export class PostgresDatabase implements Database {
  readonly dialect = 'postgres';
  readonly #pool: pg.Pool;
  /** The URL without its password, for messages. */
  readonly #where: string;
  readonly #prepared = new Map<string, { name: string; text: string }>();
  /** Kept out of the pool between statements: the pool sets timers for each, and sends it a tick late. */
  #spare: Connection | undefined;

  static async open(url: string, migrations: readonly Migration[]): Promise<PostgresDatabase> {
    const database = new PostgresDatabase(url);
    try {
      await database.#migrate(migrations);
      return database;
    } catch (error) {
      await database.close();
      throw database.#unavailable(error);
    }
  }

  private constructor(url: string) {
    const parsed = URL.parse(url);
    if (!parsed) {
      throw new LongreinError(
        'invalid_config',
        'The store URL cannot be read.',
        'Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with any @, : or / in the password percent-encoded.',
      );
    }
    this.#where = `${parsed.host}${parsed.pathname}`;
    this.#pool = new pg.Pool({
      connectionString: url,
      fallback_application_name: 'longrein',
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      query_timeout: QUERY_TIMEOUT_MS,
      keepAlive: true,
      allowExitOnIdle: true,
    });
    // The pool drops a connection that breaks; with no listener the error would end the process.
    this.#pool.on('error', () => {});
    this.#pool.on('connect', (client) => client.on('error', () => client === this.#spare && this.#dropSpare()));
  }

  async #migrate(migrations: readonly Migration[]): Promise<void> {
    const pendingScript = async (client: pg.Pool | pg.PoolClient): Promise<string> => {
      // A query on pg_tables, unlike to_regclass, sees a table that another node made while we waited for the lock.
      const table = await client.query(
        "SELECT FROM pg_tables WHERE tablename = 'longrein_format' AND schemaname = ANY (current_schemas(false))",
      );
      const format = table.rowCount ? await client.query<{ version: number }>('TABLE longrein_format') : undefined;
      return upgradeScript('postgres', format?.rows[0]?.version ?? 0, migrations);
    };
    if (!(await pendingScript(this.#pool))) return;
    await this.#inTransaction(async (client) => {
      await client.query('SELECT pg_advisory_xact_lock($1)', [MIGRATION_LOCK]);
      await client.query(await pendingScript(client));
    });
  }

  async #inTransaction<T>(work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    const client = await this.#pool.connect();
    try {
      await client.query(BEGIN);
      const result = await work(client);
      await client.query('COMMIT');
      client.release();
      return result;
    } catch (error) {
      // Closing the connection rolls back, also when the connection is what failed.
      client.release(true);
      throw error;
    }
  }

  #config({ text, values }: Sql): pg.QueryConfig {
    let statement = this.#prepared.get(text);
    if (!statement) {
      let count = 0;
      statement = { name: `longrein_${this.#prepared.size}`, text: text.replaceAll('?', () => `$${++count}`) };
      this.#prepared.set(text, statement);
    }
    return { name: statement.name, text: statement.text, values: [...values] };
  }

  /** Tries once more after a lost connection, so a statement sent here must be safe to repeat. */
  async query<Row>(statement: Sql): Promise<Row[]> {
    for (let tries = 1; ; tries++) {
      let client = this.#spare;
      this.#spare = undefined;
      try {
        client ??= (await this.#pool.connect()) as Connection;
        client.ref();
        const { rows } = await client.query(this.#config(statement));
        this.#putBack(client);
        return rows as Row[];
      } catch (error) {
        client?.release(true);
        if (tries > 1 || !mayPass(error)) throw this.#unavailable(error);
      }
    }
  }

  #putBack(client: Connection): void {
    if (this.#spare || this.#pool.waitingCount > 0 || this.#pool.ending) return client.release();
    client.unref();
    this.#spare = client;
  }

  #dropSpare(): void {
    this.#spare?.ref();
    this.#spare?.release(true);
    this.#spare = undefined;
  }

  async transaction(statements: readonly Sql[]): Promise<unknown[][]> {
    return this.#inTransaction(async (client) => {
      const results: unknown[][] = [];
      for (const statement of statements) results.push((await client.query(this.#config(statement))).rows);
      return results;
    }).catch((error: unknown) => Promise.reject(this.#unavailable(error)));
  }

  async append(appends: readonly Append[]): Promise<AppendResult[]> {
    const extension = appends.length === 1 ? asExtension(appends[0]!) : undefined;
    const [extended] = extension ? await this.query<{ posted: number | null }>(extension) : [];
    if (typeof extended?.posted === 'number') return [{ outcome: 'held', posted: extended.posted }];

    // Every node locks sessions in the same order, so batches cannot deadlock.
    const sorted = appends.toSorted((a, b) => (a.session < b.session ? -1 : 1));
    const [row] = await this.query<{ results: AppendResult[] }>(
      sql`SELECT longrein_append(${JSON.stringify(encode(sorted))}) AS results`,
    );
    const results = new Map(sorted.map((append, index) => [append, row?.results[index]]));
    return appends.map((append) => results.get(append) ?? { outcome: 'fenced' });
  }

  async post(letter: Letter): Promise<number | undefined> {
    const [row] = await this.query<{ position: number | null }>(
      sql`SELECT longrein_post(${JSON.stringify(encode(letter))}) AS position`,
    );
    return row?.position ?? undefined;
  }

  async tablesWith(column: string): Promise<string[]> {
    const rows = await this.query<{ name: string }>(sql`
      SELECT c.relname AS name FROM pg_class AS c JOIN pg_attribute AS a ON a.attrelid = c.oid
      WHERE c.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'longrein_format'::regclass)
        AND c.relkind IN ('r', 'p') AND starts_with(c.relname, 'longrein_') AND a.attname = ${column} ORDER BY 1`);
    return rows.map(({ name }) => name);
  }

  /** A plain VACUUM blocks nobody. The space goes to new rows and, at a table's end, back to the system. */
  async reclaim(): Promise<void> {
    const tables = new Set([...(await this.tablesWith('session')), ...(await this.tablesWith('owner'))]);
    const text = `VACUUM (SKIP_LOCKED) ${[...tables].map((table) => tableNamed(table).text).join(', ')}`;
    const slowQuery = { text, query_timeout: VACUUM_TIMEOUT_MS };
    await this.#pool.query(slowQuery).catch((error: unknown) => Promise.reject(this.#unavailable(error)));
  }

  poolUse(): { busy: number; idle: number; waiting: number } {
    const { totalCount, idleCount, waitingCount } = this.#pool;
    const idle = idleCount + (this.#spare ? 1 : 0);
    return { busy: totalCount - idle, idle, waiting: waitingCount };
  }

  close(): Promise<void> {
    this.#dropSpare();
    return this.#pool.end();
  }

  #unavailable(cause: unknown): LongreinError {
    if (cause instanceof LongreinError) return cause;
    const hint =
      HINTS[String(codeOf(cause))] ??
      'Check that the server is up and that the store URL is right. Unfinished runs go on when they are resumed.';
    return new LongreinError('store_unavailable', `PostgreSQL at ${this.#where}: ${messageOf(cause)}.`, hint, {
      cause,
    });
  }
}
