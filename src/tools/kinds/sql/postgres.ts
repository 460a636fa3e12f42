import pg from 'pg';
import { codeOf, messageOf, ToolError } from '../../../base/errors.ts';
import { parseExactly } from '../../../base/json.ts';
import { hintFor } from '../../../base/postgres/failures.ts';
import { Pool } from '../../../base/postgres/pool.ts';
import { type Job, type Outcome, READ_ONLY_HINT, type ToolDatabase } from './database.ts';
import { bindLists } from './lists.ts';

// The server gives up a little before the call does, so that the outcome is known.
const SHARE_OF_TIME = 0.9;
const READ_ONLY_VIOLATION = '25006';
/** A lost connection, a conflict with another transaction, a full server or a restart. */
const MAY_PASS = /^(08|40|53|55P03|57P0)/;

const { INT8, DATE, TIMESTAMP, INTERVAL, JSON: PLAIN_JSON, JSONB } = pg.types.builtins;
const [TEXT_ARRAY, NUMERIC_ARRAY, DATE_ARRAY, TIMESTAMP_ARRAY] = [1009, 1231, 1182, 1115];
const JSON_ARRAYS = [199, 3807];

const jsonIn = (list: unknown): unknown =>
  Array.isArray(list) ? list.map(jsonIn) : list && parseExactly(list as string);

/** By default `pg` would move a date into this machine's time zone, and round a list of decimals and an id in JSON. */
function getTypeParser(type: number): (text: string) => unknown {
  if (type === (INT8 as number)) return BigInt;
  if (([DATE, INTERVAL] as number[]).includes(type)) return String;
  if (type === (TIMESTAMP as number)) return (text) => text.replace(' ', 'T');
  if (([PLAIN_JSON, JSONB] as number[]).includes(type)) return parseExactly;
  if (JSON_ARRAYS.includes(type)) return (text) => jsonIn(getTypeParser(TEXT_ARRAY)(text));
  const isExactList = [NUMERIC_ARRAY, DATE_ARRAY, TIMESTAMP_ARRAY].includes(type);
  return pg.types.getTypeParser(isExactList ? TEXT_ARRAY : type) as (text: string) => unknown;
}

function rolledBack(error: unknown, advice?: string): ToolError {
  const hint = advice ? ` ${advice}` : '';
  if (!(error instanceof pg.DatabaseError)) {
    return new ToolError(`The database did not answer: ${messageOf(error)}.${hint}`, { retryable: true });
  }
  return new ToolError(`The database said: ${error.message}.${hint}`, { retryable: MAY_PASS.test(error.code ?? '') });
}

async function runStatements(client: pg.PoolClient, job: Job): Promise<Outcome> {
  const outcome: Outcome = { columns: [], rows: [], changed: 0 };
  for (const [index, { text, values: given, isQuery }] of job.statements.entries()) {
    const timeoutMs = Math.max(1, Math.floor((job.deadlineMs - Date.now()) * SHARE_OF_TIME));
    const begin = index > 0 ? '' : `BEGIN ${job.readOnly ? 'READ ONLY' : ''};`;
    await client.query(
      `${begin} SET LOCAL statement_timeout = ${timeoutMs}; SET LOCAL idle_in_transaction_session_timeout = '10s'`,
    );
    const values = await bindLists(client, text, given);
    // A cursor leaves the rows past the cap on the server.
    const isCapped = job.readOnly && isQuery;
    if (isCapped) await client.query(`DECLARE rows_${index} NO SCROLL CURSOR FOR ${text}`, values);
    const query = isCapped ? { text: `FETCH ${job.rowLimit} FROM rows_${index}` } : { text, values };
    const result = await client.query<unknown[]>({ ...query, rowMode: 'array' });
    if (/^(INSERT|UPDATE|DELETE|MERGE)$/.test(result.command)) outcome.changed += result.rowCount ?? 0;
    outcome.columns = result.fields.map(({ name }) => name);
    outcome.rows = result.rows;
  }
  return outcome;
}

export class PostgresTools implements ToolDatabase {
  readonly #pool: Pool;

  constructor(url: string) {
    this.#pool = new Pool(url, { fallback_application_name: 'longrein-tools', types: { getTypeParser } });
  }

  async run(job: Job, signal: AbortSignal): Promise<Outcome> {
    const client = await this.#pool
      .connect()
      .catch((error: unknown) => Promise.reject(rolledBack(error, hintFor(error))));
    const hangUp = (): void => void client.connection.stream.destroy();
    signal.addEventListener('abort', hangUp);
    let mayHaveCommitted = false;
    try {
      const outcome = await runStatements(client, job);
      if (signal.aborted || Date.now() > job.deadlineMs) throw new Error('the call ran out of time');
      mayHaveCommitted = !job.readOnly;
      await client.query(job.readOnly ? 'ROLLBACK' : 'COMMIT');
      client.release();
      return outcome;
    } catch (error) {
      // Closing the connection rolls back whatever is open on it.
      client.release(true);
      const wasRefused = error instanceof pg.DatabaseError && /^(23|40001|40P01|P0)/.test(error.code ?? '');
      if (!mayHaveCommitted || wasRefused)
        throw rolledBack(error, codeOf(error) === READ_ONLY_VIOLATION ? READ_ONLY_HINT : undefined);
      throw new Error(`The database did not confirm the commit: ${messageOf(error)}`, { cause: error });
    } finally {
      signal.removeEventListener('abort', hangUp);
    }
  }

  close(): Promise<void> {
    return this.#pool.close();
  }
}
