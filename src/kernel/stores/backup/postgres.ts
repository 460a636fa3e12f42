import { on } from 'node:events';
import pg from 'pg';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import { hintFor } from '../../../base/postgres/failures.ts';
import { Pool } from '../../../base/postgres/pool.ts';
import { tableNamed } from '../sql.ts';
import type { Copier, Row } from './copier.ts';

const { BYTEA, INT2, INT4, FLOAT4, FLOAT8 } = pg.types.builtins;
const PARSED = new Set<number>([BYTEA, INT2, INT4, FLOAT4, FLOAT8]);
/** Any other type travels as its text, which PostgreSQL reads back unchanged. */
const types = { getTypeParser: (type: number): unknown => (PARSED.has(type) ? pg.types.getTypeParser(type) : String) };

const COLUMNS = `SELECT c.relname, a.attname FROM pg_class AS c JOIN pg_attribute AS a ON a.attrelid = c.oid
  WHERE c.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('longrein_format'))
    AND c.relkind IN ('r', 'p') AND NOT c.relispartition AND starts_with(c.relname, 'longrein_')
    AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '' ORDER BY c.oid, a.attnum`;

// The chains cover times to their last digit, and a copy may take longer than the server allows an app's query.
const SETTINGS =
  'SET LOCAL extra_float_digits = 3; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0';

export async function postgresCopier(url: string): Promise<Copier> {
  const pool = new Pool(url, { fallback_application_name: 'longrein backup', types });
  function fail(cause: unknown): never {
    const hint = hintFor(cause) ?? 'Check the server and its free space, and run this again.';
    throw new LongreinError('store_unavailable', `PostgreSQL at ${pool.where}: ${messageOf(cause)}.`, hint, { cause });
  }
  const client = await pool.connect().catch(fail);
  const { stream: socket } = client.connection;

  const copier: Copier = {
    dialect: 'postgres',
    async begin(mode) {
      await copier.run(`BEGIN ${mode === 'read' ? 'ISOLATION LEVEL REPEATABLE READ READ ONLY' : ''}; ${SETTINGS}`);
      if (mode === 'read') return;
      const tables = [...(await copier.tables()).keys()].map((table) => tableNamed(table).text);
      await copier.run(`LOCK ${tables.join(', ')} IN EXCLUSIVE MODE`);
    },
    async tables() {
      const byTable = Map.groupBy(await Array.fromAsync(copier.rows(COLUMNS)), ([table]) => String(table));
      return new Map([...byTable].map(([table, rows]) => [table, rows.map(([, column]) => String(column))]));
    },
    async *rows(text) {
      // A cursor fetches a number of rows, and one row may be 64 MB. `on` pauses the socket instead, which bounds bytes.
      const flow = { pause: () => socket.pause(), resume: () => socket.resume() };
      const query = Object.assign(new pg.Query({ text, rowMode: 'array' } as pg.QueryArrayConfig), flow);
      const rows = on(query, 'row', { close: ['end'], highWaterMark: 1 });
      client.query(query.on('error', () => {}));
      try {
        for await (const [row] of rows) yield row as Row;
      } catch (error) {
        fail(error);
      } finally {
        socket.resume();
      }
    },
    async run(statement) {
      await client.query(statement).catch(fail);
    },
    async insert(into, rows) {
      let count = 0;
      const tuples = rows.map((row) => `(${row.map(() => `$${++count}`).join()})`);
      await client.query(`INSERT INTO ${into} VALUES ${tuples.join()}`, rows.flat()).catch(fail);
    },
    async commit() {
      // Without statistics, the first plans would take every table for empty.
      const tables = [...(await copier.tables()).keys()].map((table) => tableNamed(table).text);
      await copier.run(`ANALYZE ${tables.join(', ')}; COMMIT`);
    },
    async close() {
      await client.end();
      client.release(true);
      await pool.close();
    },
  };
  return copier;
}
