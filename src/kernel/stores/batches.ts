// Many rows in few statements, since on PostgreSQL each statement is a round trip.
import { COLUMN_TYPES, type Database } from './database.ts';
import { Sql, type SqlValue } from './sql.ts';

// Each size is a prepared statement of its own.
const SIZES = [100, 10, 1];

type ColumnType = 'text' | 'integer' | 'time' | 'bytes';

export function* inBatches<Item>(items: readonly Item[]): Generator<Item[]> {
  let from = 0;
  for (const size of SIZES) while (from + size <= items.length) yield items.slice(from, (from += size));
}

/** For each batch, a table `v` with the columns `column1`, `column2` and so on. */
export function tablesOf({ dialect }: Database, types: readonly ColumnType[], rows: readonly SqlValue[][]): Sql[] {
  const names = { ...COLUMN_TYPES[dialect], text: 'text', integer: 'integer' };
  const row = `(${types.map((type) => `CAST(? AS ${names[type]})`).join(', ')})`;
  return Array.from(
    inBatches(rows),
    (batch) => new Sql(`(VALUES ${batch.map(() => row).join(', ')}) AS v`, batch.flat()),
  );
}
