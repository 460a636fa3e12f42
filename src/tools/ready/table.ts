// A table as a tool's argument: written out, or as an artifact that holds JSON or CSV.
import * as z from 'zod';
import type { Artifacts, OpenedArtifact } from '../../base/artifact.ts';
import { parseCsv } from '../../base/csv.ts';
import { codeOf, ToolError } from '../../base/errors.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import { suggest } from '../../base/spelling.ts';
import { withNumbers } from './numbers.ts';

const cell = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const rowList = z.array(z.union([z.array(cell), z.record(z.string(), cell)]));
const columnList = z.array(z.string());

export type Cell = z.output<typeof cell>;
/** `note` says that these are only the first rows of a longer result. */
export type Table = { columns: string[]; rows: Cell[][]; note?: string };

export const tableKeys = {
  columns: columnList.optional().describe('The names of the columns, in order. Needed when the rows are lists.'),
  rows: rowList.optional().describe('Each row is a list of values, or an object with a value for each column.'),
  artifact: z.string().optional().describe('In place of rows: the id of an artifact that holds them as JSON or CSV.'),
};

type Given = z.output<z.ZodObject<typeof tableKeys>>;

const storedTable = z.object({ columns: columnList.optional(), rows: rowList, truncated: z.unknown().optional() });

async function csvRows(file: OpenedArtifact, wanted: readonly string[]): Promise<Table> {
  const table = await parseCsv(file.data, { name: file.name, columns: wanted }).catch((error: unknown) => {
    throw codeOf(error) === 'invalid_table' ? new ToolError((error as Error).message) : error;
  });
  const columns = wanted.length > 0 ? [...new Set(wanted)] : table.columns;
  const places = columns.map((name, place) => (wanted.length > 0 ? table.columns.indexOf(name) : place));
  const texts = table.rows.map(({ cells }) => places.map((at) => cells[at] ?? ''));
  return { columns, rows: withNumbers(texts, table.separator) };
}

async function storedRows(file: OpenedArtifact, wanted: readonly string[]): Promise<z.output<typeof storedTable>> {
  // Windows calls a CSV file application/vnd.ms-excel.
  if (/\.[ct]sv$/i.test(file.name) || /^text\/(csv|tab-separated-values)/.test(file.mediaType))
    return csvRows(file, wanted);
  const value = parseJson(file.text());
  const { data } = storedTable.safeParse(isRecord(value) ? value : { rows: value });
  if (!data)
    throw new ToolError(
      `${file.id} is not a table. It must be CSV, or JSON: a list of rows, or an object with "rows".`,
    );
  return data;
}

/** Of a CSV file, only the columns that are named are read: those given, or else the `needed` ones. */
export async function readTable(
  given: Given,
  mostCells: number,
  artifacts: Artifacts,
  needed: string[] = [],
): Promise<Table> {
  if ((given.rows === undefined) === (given.artifact === undefined))
    throw new ToolError('Give either "rows" or "artifact".');
  const stored =
    given.artifact === undefined
      ? undefined
      : await storedRows(await artifacts.get(given.artifact), given.columns ?? needed);
  const rows = stored?.rows ?? given.rows ?? [];
  const keys = new Set(rows.flatMap((row) => (Array.isArray(row) ? [] : Object.keys(row))));
  const columns = given.columns ?? stored?.columns ?? [...keys];
  if (columns.length === 0) throw new ToolError('The table has no columns. Name them in "columns".');
  if (columns.length * rows.length > mostCells)
    throw new ToolError(`The table has over ${mostCells} cells. Sum it up or split it first.`);
  if (new Set(columns).size < columns.length) throw new ToolError('Two columns have the same name.');
  const stray = keys.size > 0 && !rows.some(Array.isArray) ? columns.find((name) => !keys.has(name)) : undefined;
  if (stray !== undefined) throw new ToolError(`No row has "${stray}". ${suggest(stray, [...keys])}`);

  return {
    ...(stored?.truncated === true && { note: `Incomplete: only the first ${rows.length} rows of a longer result.` }),
    columns,
    rows: rows.map((row, index) => {
      if (!Array.isArray(row)) return columns.map((name) => (Object.hasOwn(row, name) ? (row[name] ?? null) : null));
      if (row.length === columns.length) return row;
      throw new ToolError(`Row ${index + 1} has ${row.length} values, and there are ${columns.length} columns.`);
    }),
  };
}

/** For the result of a tool that made something of the table. */
export const cutOf = ({ note }: Table): object => (note ? { truncated: true, note } : {});

export const fileName = z
  .string()
  .regex(/^[^/\\:*?"<>|]{1,100}$/)
  .optional()
  .describe('A name for the file, without a folder or an ending.');

/** XML cannot hold these, not even escaped. */
export const forXml = (text: string): string =>
  text.toWellFormed().replaceAll(/(?![\t\n\r])[\p{Cc}\ufffe\uffff]/gu, '');
