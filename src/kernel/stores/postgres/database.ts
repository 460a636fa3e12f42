import type pg from 'pg';
import { digestText } from '../../../base/json.ts';
import type { Log } from '../../../base/log.ts';
import { mayPass, metOtherSession, unavailable } from '../../../base/postgres/failures.ts';
import { type Connection, Pool } from '../../../base/postgres/pool.ts';
import type { Append, AppendResult, InboxEntry, Returned } from '../../journal/store.ts';
import type { Database } from '../database.ts';
import { planUpgrade, refuseIfTooNew, SELECT_STEPS, type Step, type Upgrade, type Wanted } from '../migrations.ts';
import { withRiders } from '../riders.ts';
import { type Sql, sql, tableNamed } from '../sql.ts';
import { SilenceWatch } from './silence.ts';

const MIGRATION_LOCK = 0x6c6f6e67;
const QUERY_TIMEOUT_MS = 30_000;
const VACUUM_TIMEOUT_MS = 3_600_000;
// A node that freezes inside a transaction loses it, and so its locks.
const BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'";

// Whether the append at a ride's `place` has just been taken.
const IS_EXTENDED = 'result IS NOT NULL';
const IS_APPENDED = `result->place->'posted' IS NOT NULL AND result->place->'isRepeat' IS NULL`;

type Appended<Result> = { result: Result; returned?: Returned };

/** Every node locks sessions in the same order, so batches cannot deadlock. */
const bySession = (a: { session: string }, b: { session: string }): number => (a.session < b.session ? -1 : 1);

/** As hex in JSON, more than this would cost both sides several times what it does as it is. */
const MOST_HEX_BYTES = 2 ** 16;

/** The two parameters of a journal function: JSON with bytes as hex, and the fields that are too large for that. */
function encode(given: unknown): [json: string, large: Buffer | null] {
  const large: Uint8Array[] = [];
  let nextAt = 1;
  function copyOf(value: unknown): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map(copyOf);
    const copy: Record<string, unknown> = {};
    for (const key in value) {
      const field = (value as typeof copy)[key];
      if (!(field instanceof Uint8Array)) copy[key] = copyOf(field);
      else if (field.length <= MOST_HEX_BYTES)
        copy[key] = Buffer.from(field.buffer, field.byteOffset, field.length).toString('hex');
      else {
        Object.assign(copy, { [key]: null, [`${key}At`]: nextAt, [`${key}Size`]: field.length });
        nextAt += field.length;
        large.push(field);
      }
    }
    return copy;
  }
  return [JSON.stringify(copyOf(given)), large.length > 0 ? Buffer.concat(large) : null];
}

/** A lone record needs no JSON, which spares the server a quarter of its work. */
function asExtension({ session, epoch, seq, record, effects, rides: _rides, ...rest }: Append): Sql | undefined {
  if (record?.kind !== 'events' || Object.values(rest).some((field) => field !== undefined)) return undefined;
  const { atMs, mac, payload } = record;
  const [rows, large] = effects ? encode(effects) : [null, null];
  return sql`SELECT longrein_extend(${session}, ${epoch}, ${seq}, ${atMs}, ${mac}, ${payload}, ${rows}, ${large}) AS result`;
}

export class PostgresDatabase implements Database {
  readonly dialect = 'postgres';
  readonly #pool: Pool;
  readonly #watch: SilenceWatch;
  readonly #prepared = new Map<string, { name: string; text: string }>();
  /** A pooler lends each transaction any of its sessions, so nothing may be left in one. */
  #isBehindPooler = false;
  #connectionsMade = 0;
  #outageAtMs = -Infinity;

  static async open(url: string, steps: Wanted, log: Log): Promise<PostgresDatabase> {
    const database = new PostgresDatabase(url, log);
    try {
      await database.#migrate(steps);
      return database;
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  private constructor(url: string, log: Log) {
    this.#pool = new Pool(url, {
      fallback_application_name: 'longrein',
      query_timeout: QUERY_TIMEOUT_MS,
      onConnect: async (client) => {
        // A pooler greets its client with a process id of its own making.
        const { rows } = await client.query<{ pid: number }>('SELECT pg_backend_pid() AS pid');
        this.#isBehindPooler ||= rows[0]?.pid !== client.processID;
        this.#watch.add(client);
        this.#connectionsMade++;
      },
    });
    this.#watch = new SilenceWatch(this.#pool, log);
  }

  async #migrate(steps: Wanted): Promise<void> {
    const pending = async (client: Connection): Promise<Upgrade | undefined> => {
      // A query on pg_tables, unlike to_regclass, sees a table that another node made while we waited for the lock.
      const tables = await this.#send(
        client,
        sql`SELECT FROM pg_tables WHERE tablename = 'longrein_format' AND schemaname = ANY (current_schemas(false))`,
      );
      const [{ version: format } = { version: 0 }] = tables.length
        ? await this.#send<{ version: number }>(client, sql`TABLE longrein_format`)
        : [];
      refuseIfTooNew(format);
      const had = format > 1 ? await this.#send<Step>(client, SELECT_STEPS) : [];
      return planUpgrade('postgres', { format, steps: had }, steps);
    };
    if (!(await this.#withConnection(pending))) return;
    await this.#inTransaction(async (client) => {
      await this.#send(client, sql`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
      const { scripts = [], rows = [] } = (await pending(client)) ?? {};
      for (const script of scripts) await this.#run(client, script);
      for (const row of rows) await this.#send(client, sql`INSERT INTO longrein_migrations VALUES (${row})`);
    });
  }

  /** Tries once more after a lost connection, if the work may be repeated. */
  async #withConnection<T>(work: (client: Connection) => Promise<T>, mayRepeat = () => true): Promise<T> {
    for (let tries = 1; ; tries++) {
      let client = this.#pool.takeSpare();
      try {
        client ??= await this.#pool.connect();
        const result = await work(client);
        this.#pool.putBack(client);
        return result;
      } catch (error) {
        // Closing the connection rolls back, also when the connection is what failed.
        client?.release(true);
        this.#isBehindPooler ||= metOtherSession(error);
        if (tries > 1 && mayPass(error)) this.#outageAtMs = performance.now();
        if (tries > 1 || !mayPass(error) || !mayRepeat()) throw unavailable(this.#pool.where, error);
      }
    }
  }

  #inTransaction<T>(work: (client: Connection) => Promise<T>): Promise<T> {
    let mayHaveCommitted = false;
    return this.#withConnection(
      async (client) => {
        await this.#run(client, BEGIN);
        const result = await work(client);
        mayHaveCommitted = true;
        await this.#run(client, 'COMMIT');
        return result;
      },
      () => !mayHaveCommitted,
    );
  }

  #run(client: Connection, script: string, timeoutMs = QUERY_TIMEOUT_MS): Promise<unknown> {
    const query = { text: this.#watch.tagOf(client) + script, query_timeout: timeoutMs };
    return client.query(query);
  }

  async #send<Row>(client: Connection, { text, values }: Sql): Promise<Row[]> {
    let statement = this.#prepared.get(text);
    if (!statement) {
      let count = 0;
      // Named by its text, so that a name means the same in every process.
      const name = `longrein_${digestText(text)}`;
      statement = { name, text: text.replaceAll('?', () => `$${++count}`) };
      this.#prepared.set(text, statement);
    }
    const query = this.#isBehindPooler
      ? { text: this.#watch.tagOf(client) + statement.text, values: [...values] }
      : { name: statement.name, text: statement.text, values: [...values] };
    return (await client.query(query)).rows as Row[];
  }

  /** A statement sent here must be safe to repeat. */
  query<Row>(statement: Sql): Promise<Row[]> {
    return this.#withConnection((client) => this.#send<Row>(client, statement));
  }

  queryOnce<Row>(statement: Sql): Promise<Row[]> {
    return this.#withConnection(
      (client) => this.#send<Row>(client, statement),
      () => false,
    );
  }

  transaction(statements: readonly Sql[]): Promise<unknown[][]> {
    return this.#inTransaction(async (client) => {
      const results: unknown[][] = [];
      for (const statement of statements) results.push(await this.#send(client, statement));
      return results;
    });
  }

  async append(appends: readonly Append[]): Promise<AppendResult[]> {
    const extension = appends.length === 1 ? asExtension(appends[0]!) : undefined;
    const [extended] = extension
      ? await this.query<Appended<number | null>>(withRiders(extension, IS_EXTENDED, appends))
      : [];
    if (typeof extended?.result === 'number')
      return [{ outcome: 'held', posted: extended.result, returned: extended.returned }];

    const sorted = appends.toSorted(bySession);
    const [json, large] = encode(sorted.map((append) => (append.rides ? { ...append, rides: true } : append)));
    const [row] = await this.query<Appended<(AppendResult & { isRepeat?: true })[]>>(
      withRiders(sql`SELECT longrein_append(${json}, ${large}) AS result`, IS_APPENDED, sorted),
    );
    const results = new Map(sorted.map((append, index) => [append, row?.result[index]]));
    return appends.map((append) => {
      const result = results.get(append) ?? { outcome: 'fenced' };
      return append.rides && 'posted' in result && !result.isRepeat ? { ...result, returned: row?.returned } : result;
    });
  }

  async post(messages: readonly InboxEntry[]): Promise<(number | undefined)[]> {
    const sorted = messages.toSorted(bySession);
    const [json, large] = encode(sorted);
    const rows = await this.query<{ position: number | null }>(
      sql`SELECT longrein_post(value, ${large}) AS position FROM jsonb_array_elements(${json})`,
    );
    return messages.map((message) => rows[sorted.indexOf(message)]?.position ?? undefined);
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
    await this.#withConnection((client) => this.#run(client, text, VACUUM_TIMEOUT_MS));
  }

  connectionsMade(): number {
    return this.#connectionsMade;
  }

  sinceOutageMs(): number {
    return performance.now() - this.#outageAtMs;
  }

  poolUse(): { busy: number; idle: number; waiting: number } {
    return this.#pool.use();
  }

  route(): { config: pg.ClientConfig; isBehindPooler: boolean } {
    return { config: this.#pool.config, isBehindPooler: this.#isBehindPooler };
  }

  async close(): Promise<void> {
    await this.#pool.close();
    this.#watch.close();
  }
}
