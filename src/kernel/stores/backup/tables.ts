// A store's tables as a stream of rows that either dialect can take. They are found in the catalogue, so none is forgotten.
import { LongreinError } from '../../../base/errors.ts';
import { isPostgres } from '../open.ts';
import { type SqlValue, tableNamed } from '../sql.ts';

export type Row = SqlValue[];
export type Batch = { table: string; columns: string[]; rows: Row[] };

const BATCH_BYTES = 2 ** 20;
// PostgreSQL takes 65,535 parameters in a statement.
const BATCH_VALUES = 5000;

/** One connection of its own, which holds one transaction for as long as a copy takes. */
export interface Copier {
  /** With `read`, all that follows sees one moment. With `write`, no other writer gets in. */
  begin(mode: 'read' | 'write'): Promise<void>;
  /** Each of Longrein's tables, with its columns. */
  tables(): Promise<Map<string, string[]>>;
  rows(select: string): Iterable<Row> | AsyncIterable<Row>;
  run(statement: string): Promise<void>;
  /** `into` is a table with its columns. */
  insert(into: string, rows: readonly Row[]): Promise<void>;
  commit(): Promise<void>;
  /** Rolls back what has not been committed. */
  close(): Promise<void>;
}

async function connect(location: string): Promise<Copier> {
  return isPostgres(location)
    ? (await import('./postgres.ts')).postgresCopier(location)
    : (await import('./sqlite.ts')).sqliteCopier(location);
}

const quoted = (...names: string[]): string => names.map((name) => tableNamed(name).text).join(', ');

/** A table whose name ends in `_index` is built from the others, and may exist in one dialect only. */
const holdsData = (table: string): boolean => table !== 'longrein_format' && !table.endsWith('_index');

const sizeOf = (row: Row): number =>
  row.reduce<number>((sum, value) => sum + (typeof value === 'number' || value === null ? 8 : value.length), 0);

/** Every row as of one moment, beside any writers. */
export async function* readTables(location: string): AsyncGenerator<Batch> {
  const copier = await connect(location);
  try {
    await copier.begin('read');
    for (const [table, columns] of await copier.tables()) {
      if (!holdsData(table)) continue;
      let [rows, bytes] = [[] as Row[], 0];
      for await (const row of copier.rows(`SELECT ${quoted(...columns)} FROM ${quoted(table)}`)) {
        rows.push(row);
        if ((bytes += sizeOf(row)) < BATCH_BYTES && rows.length * columns.length < BATCH_VALUES) continue;
        yield { table, columns, rows };
        [rows, bytes] = [[], 0];
      }
      if (rows.length > 0) yield { table, columns, rows };
    }
  } finally {
    await copier.close();
  }
}

async function hasRow(copier: Copier, from: string): Promise<boolean> {
  return (await Array.fromAsync(copier.rows(`SELECT 1 FROM ${from} LIMIT 1`))).length > 0;
}

/** What a copy that never finished has left is no data: nothing could open it. */
async function makeRoom(copier: Copier, tables: string[], unfinished: string): Promise<void> {
  const isLeftOver = await hasRow(copier, `longrein_settings WHERE name = '${unfinished}'`);
  for (const table of tables.filter((name) => name !== 'longrein_format')) {
    if (isLeftOver) await copier.run(`DELETE FROM ${quoted(table)}`);
    else if (holdsData(table) && (await hasRow(copier, quoted(table)))) throw storeInUse();
  }
}

const storeInUse = (): LongreinError =>
  new LongreinError(
    'store_not_empty',
    'The target is a store already, and was left untouched.',
    'Use a new file or a new database, and start no node on it until this has finished.',
  );

/** Fills an empty store, whole or not at all, and sets the setting `unfinished` in the same commit. Returns the number of rows. */
export async function writeTables(
  location: string,
  batches: AsyncIterable<Batch> | Batch[],
  unfinished: { name: string; value: Uint8Array },
): Promise<number> {
  const copier = await connect(location);
  try {
    await copier.begin('write');
    const known = await copier.tables();
    await makeRoom(copier, [...known.keys()], unfinished.name);
    let count = 0;
    for await (const { table, columns, rows } of batches) {
      const stray = columns.find((column) => !known.get(table)?.includes(column));
      if (stray) {
        const hint = 'Use the version of Longrein that made the data. Tables of your own must not be named longrein_*.';
        throw new LongreinError('unknown_table', `The target has no place for ${table}.${stray}.`, hint);
      }
      await copier.insert(`${quoted(table)} (${quoted(...columns)})`, rows);
      count += rows.length;
    }
    await copier.insert('longrein_settings (name, value)', [[unfinished.name, unfinished.value]]);
    await copier.commit();
    return count;
  } finally {
    await copier.close();
  }
}
