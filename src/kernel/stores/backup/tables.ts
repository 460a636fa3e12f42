// A store's tables as a stream of rows that either dialect can take. They are found in the catalogue, so none is forgotten.
import { LongreinError } from '../../../base/errors.ts';
import { idOf, type Layout, planUpgrade, SELECT_STEPS, type Step } from '../migrations.ts';
import { isPostgres } from '../open.ts';
import { tableNamed } from '../sql.ts';
import type { Row, Copier } from './copier.ts';

export type Batch = { table: string; columns: string[]; rows: Row[] };

const BATCH_BYTES = 2 ** 20;
// PostgreSQL takes 65,535 parameters in a statement.
const BATCH_VALUES = 5000;

async function connect(location: string): Promise<Copier> {
  return isPostgres(location)
    ? (await import('./postgres.ts')).postgresCopier(location)
    : (await import('./sqlite.ts')).sqliteCopier(location);
}

const quoted = (...names: string[]): string => names.map((name) => tableNamed(name).text).join(', ');

const BOOKKEEPING = new Set(['longrein_format', 'longrein_migrations']);

/** A table whose name ends in `_index` is built from the others, and may exist in one dialect only. */
const holdsData = (table: string): boolean => !BOOKKEEPING.has(table) && !table.endsWith('_index');

const sizeOf = (row: Row): number =>
  row.reduce<number>((sum, value) => sum + (typeof value === 'number' || value === null ? 8 : value.length), 0);

async function readLayout(copier: Copier): Promise<Layout> {
  if (!(await copier.tables()).has('longrein_format')) return { format: 0, steps: [] };
  const [[version] = []] = await Array.fromAsync(copier.rows('SELECT version FROM longrein_format'));
  const format = Number(version);
  const rows = format > 1 ? await Array.fromAsync(copier.rows(SELECT_STEPS.text)) : [];
  const steps = (rows as [string, string, string, string][]).map(([plugin, name, sqlite, postgres]) => ({
    plugin,
    name,
    sqlite,
    postgres,
  }));
  return { format, steps };
}

/** Every row as of one moment, beside any writers. `steps` are the migrations that the rows are expected to fit. */
export async function* readTables(location: string, steps?: readonly Step[]): AsyncGenerator<Batch> {
  const copier = await connect(location);
  try {
    await copier.begin('read');
    if (steps && (await readLayout(copier)).steps.length !== steps.length)
      throw new LongreinError('store_unavailable', 'The store was migrated just as the copy began.', 'Run this again.');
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
async function refuseIfInUse(copier: Copier, unfinished: string): Promise<void> {
  const tables = await copier.tables();
  if (tables.has('longrein_settings') && (await hasRow(copier, `longrein_settings WHERE name = '${unfinished}'`)))
    return;
  for (const table of tables.keys()) if (holdsData(table) && (await hasRow(copier, quoted(table)))) throw storeInUse();
}

const newestFirst = async (copier: Copier): Promise<string[]> => [...(await copier.tables()).keys()].toReversed();

/** Leaves the tables that these steps make. */
async function reshape(copier: Copier, steps: readonly Step[]): Promise<void> {
  let layout = await readLayout(copier);
  const wanted = new Set(steps.map(idOf));
  // An earlier try may have migrated the target beyond the rows that are to come.
  if (layout.format === 1 || layout.steps.some((step) => !wanted.has(idOf(step)))) {
    const cascade = copier.dialect === 'postgres' ? 'CASCADE' : '';
    for (const table of await newestFirst(copier)) await copier.run(`DROP TABLE ${quoted(table)} ${cascade}`);
    layout = { format: 0, steps: [] };
  }
  const { scripts = [], rows = [] } = planUpgrade(copier.dialect, layout, steps) ?? {};
  for (const script of scripts) await copier.run(script);
  if (rows.length > 0) await copier.insert('longrein_migrations', rows);
}

const storeInUse = (): LongreinError =>
  new LongreinError(
    'store_not_empty',
    'The target is a store already, and was left untouched.',
    'Use a new file or a new database, and start no node on it until this has finished.',
  );

/**
 * Gives an empty store the tables of `steps` and fills them, whole or not at all. It sets the setting `unfinished` in
 * the same commit. Returns the number of rows.
 */
export async function writeTables(
  location: string,
  batches: AsyncIterable<Batch> | Batch[],
  unfinished: { name: string; value: Uint8Array },
  steps?: readonly Step[],
): Promise<number> {
  const copier = await connect(location);
  try {
    await copier.begin('write');
    await refuseIfInUse(copier, unfinished.name);
    if (steps) await reshape(copier, steps);
    for (const table of await newestFirst(copier))
      if (!BOOKKEEPING.has(table)) await copier.run(`DELETE FROM ${quoted(table)}`);
    const known = await copier.tables();
    let count = 0;
    for await (const { table, columns, rows } of batches) {
      const stray = columns.find((column) => !known.get(table)?.includes(column));
      if (stray) {
        const hint =
          'Use the version of Longrein that made the data. A table named longrein_* must come from the `tables` of a plug-in.';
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
