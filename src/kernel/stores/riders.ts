import type { Ride, Rider } from '../journal/riders.ts';
import type { Append } from '../journal/store.ts';
import type { Database, Dialect } from './database.ts';
import { Sql } from './sql.ts';

/** `place` is that of the row's append in the commit. */
type Placed = Ride['row'] & { place?: number };

const hex = (value: Ride['row'][string]) => (value instanceof Uint8Array ? Buffer.from(value).toString('hex') : value);

/** The rows travel as JSON, so that one prepared statement serves any number of them. */
function tableOf(dialect: Dialect, { columns }: Rider): string {
  const all = Object.entries(columns);
  if (dialect === 'sqlite') {
    const read = ([name, type]: [string, string]) =>
      type === 'bytes' ? `unhex(value ->> '${name}') AS ${name}` : `value ->> '${name}' AS ${name}`;
    return `SELECT ${all.map(read).join(', ')} FROM json_each(?)`;
  }
  const read = all.map(([name, type]) => (type === 'bytes' ? `decode(${name}, 'hex') AS ${name}` : name));
  const types = all.map(([name, type]) => `${name} ${type === 'number' ? 'float8' : 'text'}`);
  return `SELECT ${read.join(', ')} FROM json_to_recordset(?) AS x(place integer, ${types.join(', ')})`;
}

const jsonOf = (rows: readonly Placed[]): string =>
  JSON.stringify(rows.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, hex(value)]))));

export const statementFor = (dialect: Dialect, rider: Rider, rows: readonly Placed[]): Sql =>
  new Sql(`WITH rides AS (${tableOf(dialect, rider)}) ${rider.statement}`, [jsonOf(rows)]);

/** For a row that has no commit to ride in. */
export const alone = ({ dialect }: Database, { rider, row }: Ride): Sql => statementFor(dialect, rider, [row]);

/** By name, so that every node takes its locks in the same order. */
export function ridersOf(appends: readonly Append[]): [Rider, Placed[]][] {
  const byRider = new Map<Rider, Placed[]>();
  for (const [place, { rides = [] }] of appends.entries())
    for (const { rider, row } of rides) {
      if (!byRider.has(rider)) byRider.set(rider, []);
      byRider.get(rider)!.push({ ...row, place });
    }
  return [...byRider].sort(([a], [b]) => (a.name < b.name ? -1 : 1));
}

const texts = new Map<string, string>();

/**
 * On PostgreSQL, one statement that runs `appending`, whose one column is `result`, and then the riders on the rows for
 * which `isTaken` holds. It adds the column `returned`.
 */
export function withRiders(appending: Sql, isTaken: string, appends: readonly Append[]): Sql {
  const riders = ridersOf(appends);
  if (riders.length === 0) return appending;
  const kind = [isTaken, ...riders.map(([{ name }]) => name)].join();
  let text = texts.get(kind);
  if (text === undefined) {
    const parts = riders.map(([rider], at) => {
      const rides = `${tableOf('postgres', rider)}, appended WHERE ${isTaken}`;
      return `rider${at} AS (WITH rides AS (${rides}) ${rider.statement})`;
    });
    const returned = riders.map(([{ name }], at) => `'${name}', (SELECT json_agg(rider${at}) FROM rider${at})`);
    text = `WITH appended AS MATERIALIZED (${appending.text}), ${parts.join(', ')}
      SELECT result, json_build_object(${returned.join(', ')}) AS returned FROM appended`;
    texts.set(kind, text);
  }
  return new Sql(text, [...appending.values, ...riders.map(([, rows]) => jsonOf(rows))]);
}
