// Reads the named columns of a CSV file. Longrein's `parseCsv` finds its separator and header.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseCsv, ToolError } from 'longrein';

/** A value and where it stands, so that an error can name the place. */
export type Cell = { text: string; place: string };

const TOTAL = /^((grand |sub)?totals?|sum|合计|总计):?$/i;

const plain = (name: string): string => name.toLowerCase().replaceAll(/[^a-z0-9]/g, '');

export const wrongCell = (cell: Cell, problem: string): ToolError =>
  new ToolError(`${cell.place}: "${cell.text}" ${problem}`);

/** The first of the columns is an id. A row that has one is data, even for a product that is named "Total". */
export async function readTable<const Column extends string>(
  folder: string,
  name: string,
  columns: readonly [Column, ...Column[]],
): Promise<Record<Column, Cell>[]> {
  const file = readdirSync(folder).find((each) => plain(each) === plain(name));
  if (!file) throw new ToolError(`${folder} has no ${name}.`);
  const table = await parseCsv(readFileSync(join(folder, file)), { name: file, columns });
  const textOf = (cells: string[], column: Column): string => cells[table.columns.indexOf(column)] ?? '';
  return table.rows
    .filter(({ cells }) => !TOTAL.test(textOf(cells, columns[0]) || (cells.find(Boolean) ?? '')))
    .map(({ line, cells }) => {
      const cellOf = (column: Column): Cell => ({ text: textOf(cells, column), place: `${file}:${line}, ${column}` });
      return Object.fromEntries(columns.map((column) => [column, cellOf(column)])) as Record<Column, Cell>;
    });
}
