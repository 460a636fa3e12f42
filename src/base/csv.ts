// CSV as people save it: any usual separator, lines above the header, empty rows, and a chat's code fence.
import type { Options } from 'csv-parse';
import { LongreinError, messageOf } from './errors.ts';
import { squeeze } from './spelling.ts';
import { decodeText } from './text-file.ts';

export type CsvRow = { line: number; cells: string[] };

/** Each row has one cell for each column. */
export type CsvTable = { columns: string[]; rows: CsvRow[]; separator: string; headerLine: number };

export type CsvOptions = {
  /** What errors call the file. */
  name?: string;
  /** Columns that the header must have. They come back spelt as here, whatever their case and spacing in the file. */
  columns?: readonly string[];
};

type Layout = { separator: string; header: CsvRow; fittingRows: number };

const SEPARATORS = [',', ';', '\t', '|'];
const LARGEST_CSV_BYTES = 64 * 2 ** 20;
const MOST_CELLS = 5_000_000;
const MOST_COLUMNS = 16_384;
/** The header is looked for in this many rows. */
const FIRST_ROWS = 50;

const filled = ({ cells }: CsvRow): number => cells.filter(Boolean).length;

/** A title, a line of export details and a row of group names all have fewer cells than the rows of data. */
function guessHeader(rows: CsvRow[]): CsvRow | undefined {
  const counts = rows.map(filled).toSorted((a, b) => a - b);
  const usual = Math.max(counts[counts.length >> 1] ?? 0, Math.min(counts.at(-1) ?? 0, 2));
  // pandas and R leave the first column without a name.
  return rows.find((row) => filled(row) + (row.cells[0] ? 0 : 1) >= usual);
}

function layoutOf(rows: CsvRow[], separator: string, wanted: readonly string[]): Layout[] {
  const hasWanted = ({ cells }: CsvRow): boolean =>
    wanted.every((name) => cells.some((cell) => squeeze(cell) === squeeze(name)));
  const header = wanted.length > 0 ? rows.find(hasWanted) : guessHeader(rows);
  if (!header) return [];
  const width = header.cells.length;
  const fitting = rows.filter(({ line, cells }) => width > 1 && line >= header.line && cells.length === width);
  return [{ separator, header, fittingRows: fitting.length }];
}

/** The fence's lines stay, empty, so that the others keep their numbers. */
function withoutFence(text: string): string {
  const opening = /^\s*```\w*$/m.exec(text.slice(0, 100));
  if (opening?.index !== 0) return text;
  const rest = text.slice(opening[0].length).trimEnd();
  return opening[0].replace(/`+\w*/, '') + (rest.endsWith('\n```') ? rest.slice(0, -3) : rest);
}

/** Reads a CSV file's bytes, which must be UTF-8. Every cell stays text. */
export async function parseCsv(bytes: Uint8Array, options: CsvOptions = {}): Promise<CsvTable> {
  const { name = 'The table', columns: wanted = [] } = options;
  const wrong = (problem: string, hint: string): Error =>
    new LongreinError('invalid_table', `${name}${problem}.`, hint);
  if (bytes.length > LARGEST_CSV_BYTES) throw wrong(' is over 64 MB', 'Split it, or load it into a database.');
  const { parse } = await import('csv-parse/sync');
  const decoded = withoutFence(decodeText(bytes, name, 'invalid_table'));
  const tooMany = (): Error => wrong(' has over 5 million cells', 'Split it, or load it into a database.');
  // Counted first, since each takes far more memory than its bytes.
  if (
    !decoded
      .matchAll(/[\n,;\t|]/g)
      .drop(MOST_CELLS)
      .next().done
  )
    throw tooMany();
  const text = Buffer.from(decoded);

  function read(separator: string, more: Options): CsvRow[] {
    const rows: CsvRow[] = [];
    const lenient = { trim: true, relax_quotes: true, relax_column_count: true, skip_empty_lines: true };
    const keep = (cells: string[], { lines }: { lines: number }): null => {
      if (cells.length > MOST_COLUMNS) throw new Error(`line ${lines} has over ${MOST_COLUMNS} columns`);
      if (cells.some(Boolean)) rows.push({ line: lines, cells });
      return null;
    };
    try {
      parse(text, { ...lenient, ...more, delimiter: separator, record_delimiter: '\n', on_record: keep });
    } catch (error) {
      // A wrong separator may stumble over quotes.
      if (!more.to_line) throw wrong(` is not CSV: ${messageOf(error).slice(0, 200)}`, 'Check its quotes.');
    }
    return rows;
  }

  const [layout] = SEPARATORS.flatMap((each) => layoutOf(read(each, { to_line: FIRST_ROWS }), each, wanted)).toSorted(
    (a, b) => b.fittingRows - a.fittingRows,
  );
  if (!layout) {
    const [first] = read(',', {});
    if (!first) throw wrong(' is empty', 'Export it again.');
    const starts = first.cells.join().slice(0, 200);
    throw wrong(` has no header row with ${wanted.join(', ')}`, `Check the columns' names. It starts with: ${starts}`);
  }

  const { separator, header } = layout;
  const written = header.cells.slice(0, header.cells.findLastIndex(Boolean) + 1);
  const spellings = new Map(wanted.map((each) => [squeeze(each), each]));
  const columns = written.map((cell) => (wanted.includes(cell) ? cell : (spellings.get(squeeze(cell)) ?? cell)));
  const twice = columns.find((column, at) => column && columns.indexOf(column) < at);
  if (twice) throw wrong(`:${header.line} has two columns named "${twice}"`, 'Rename or remove one.');

  // Files that were joined repeat their header.
  const isData = ({ line, cells }: CsvRow): boolean =>
    line > header.line && !(written.length > 1 && written.every((cell, at) => cell === cells[at]));
  const rows = read(separator, {}).filter(isData);
  // Short rows are filled up, so a wide header could make far more cells than the file has bytes.
  if (rows.length * columns.length > MOST_CELLS) throw tooMany();
  for (const row of rows) {
    if (row.cells.findLastIndex(Boolean) >= columns.length)
      throw wrong(`:${row.line} has more fields than the header`, `Put quotes around a value with "${separator}".`);
    if (row.cells.length !== columns.length) row.cells = columns.map((_, at) => row.cells[at] ?? '');
  }
  return { columns, rows, separator, headerLine: header.line };
}
