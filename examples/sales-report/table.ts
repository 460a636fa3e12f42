// Reads a CSV file as people save it: any usual separator, letter case, title lines and empty rows.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { ToolError } from 'longrein';

/** A value and where it stands, so that an error can name the place. */
export type Cell = { text: string; place: string };

const SEPARATORS = [',', ';', '\t', '|'];
const MOST_TITLE_LINES = 20;
const TOTAL = /^((grand |sub)?totals?|sum|合计|总计):?$/i;
const MARKDOWN_FENCE = '```';

const plain = (name: string): string => name.toLowerCase().replaceAll(/[^a-z0-9]/g, '');

export const wrongCell = (cell: Cell, problem: string): ToolError =>
  new ToolError(`${cell.place}: "${cell.text}" ${problem}`);

function findHeader(lines: string[], columns: readonly string[]) {
  for (const [index, line] of lines.slice(0, MOST_TITLE_LINES).entries()) {
    for (const delimiter of SEPARATORS) {
      const names = line.split(delimiter).map(plain);
      if (columns.every((column) => names.includes(plain(column)))) return { index, delimiter, names };
    }
  }
  return undefined;
}

export function readTable<const Column extends string>(
  folder: string,
  name: string,
  columns: readonly Column[],
): Record<Column, Cell>[] {
  const file = readdirSync(folder).find((each) => plain(each) === plain(name));
  if (!file) throw new ToolError(`${folder} has no ${name}.`);
  const lines = new TextDecoder().decode(readFileSync(join(folder, file))).split(/\r\n|\n|\r/);
  const header = findHeader(lines, columns);
  if (!header)
    throw new ToolError(
      `${file} has no header row with ${columns.join(', ')}. Check the names, and save it as UTF-8 CSV.`,
    );

  const { index, delimiter, names } = header;
  const body = lines
    .map((line, at) => (at > index && line !== lines[index] && !line.startsWith(MARKDOWN_FENCE) ? line : ''))
    .join('\n');
  const options = {
    delimiter,
    trim: true,
    info: true,
    relax_column_count: true,
    relax_quotes: true,
    skip_records_with_empty_values: true,
  };
  const rows = parse(body, options) as unknown as { record: string[]; info: { lines: number } }[];
  // The first of the columns is an id. A row that has one is data, even for a product that is named "Total".
  const idAt = names.indexOf(plain(columns[0] ?? ''));
  const isTotal = (record: string[]): boolean => TOTAL.test(record[idAt] || (record.find(Boolean) ?? ''));
  const data = rows.filter(({ record }) => !isTotal(record));
  return data.map(({ record, info }) => {
    const place = `${file}:${info.lines}`;
    if (record.slice(names.length).some(Boolean)) {
      throw new ToolError(
        `${place} has more fields than the header. Put quotes around a value that holds "${delimiter}".`,
      );
    }
    const cellOf = (column: Column): Cell => ({
      text: record[names.indexOf(plain(column))] ?? '',
      place: `${place}, ${column}`,
    });
    return Object.fromEntries(columns.map((column) => [column, cellOf(column)])) as Record<Column, Cell>;
  });
}
