// A table as an xlsx file: a new one, or the team's template filled in.
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Workbook } from 'exceljs';
import * as z from 'zod';
import { messageOf } from '../../base/errors.ts';
import { importOptional } from '../../base/optional.ts';
import type { KindContext } from '../kinds/kind.ts';
import { defineTool } from '../tool.ts';
import { fillTemplate, headingsOf, placeholdersOf, putColumn } from './sheet.ts';
import { type Cell, cutOf, fileName, forXml, readTable, type Table, tableKeys } from './table.ts';

type Options = { template?: string; sheet?: string };

const MOST_CELLS = 500_000;
const [NARROWEST, WIDEST] = [10, 60];
// The names of a zip's entries stand in it as plain text.
const LOST_PARTS = {
  'xl/charts/': 'a chart',
  'xl/pivotTables/': 'a pivot table',
  'xl/vbaProject': 'macros',
  'xl/tables/': 'an Excel table',
};

const description = 'Writes a table into an Excel workbook, and keeps it as a file.';

async function newWorkbook(): Promise<Workbook> {
  const { default: excel } = await importOptional('exceljs', 'The workbook tool', () => import('exceljs'));
  return new excel.Workbook();
}

function addSheet(workbook: Workbook, name: string, { columns, rows }: Table): void {
  const sheet = workbook.addWorksheet(name, { views: [{ state: 'frozen', ySplit: 1 }] });
  for (const [column, heading] of columns.entries()) {
    const values: Cell[] = rows.map((row) => row[column] ?? null);
    const longest = values.reduce<number>((most, value) => Math.max(most, String(value).length), heading.length);
    sheet.getColumn(column + 1).width = Math.min(Math.max(longest + 4, NARROWEST), WIDEST);
    Object.assign(sheet.getCell(1, column + 1), { value: forXml(heading), font: { bold: true } });
    putColumn(values, (row) => sheet.getCell(row + 2, column + 1));
  }
  sheet.autoFilter = { from: 'A1', to: { row: rows.length + 1, column: columns.length } };
}

async function openTemplate(path: string, sheetName: string | undefined, context: KindContext) {
  const wrong = (problem: string, hint: string): Error => context.wrong(`The template ${path} ${problem}.`, hint);
  const unreadable = (error: unknown): never => {
    throw wrong(`cannot be read: ${messageOf(error)}`, 'Check the path, and save it as .xlsx with no password.');
  };
  const bytes = await readFile(resolve(context.folder, path)).catch(unreadable);
  const lost = Object.entries(LOST_PARTS).find(([part]) => bytes.includes(part))?.[1];
  if (lost)
    throw wrong(`has ${lost}, which would not survive being filled in`, 'Remove it, or turn it into plain cells.');
  return async () => {
    const workbook = await newWorkbook();
    await workbook.xlsx.load(new Uint8Array(bytes).buffer).catch(unreadable);
    const sheet = workbook.worksheets.find(({ name, state }) => (sheetName ? name === sheetName : state === 'visible'));
    if (sheet) return { workbook, sheet };
    throw wrong(
      `has no sheet ${sheetName ?? ''}`,
      `It has: ${workbook.worksheets.map(({ name }) => name).join(', ')}.`,
    );
  };
}

export async function workbookTool({ template, sheet: sheetName }: Options, context: KindContext) {
  if (!template && sheetName && !/^(?!history$)[^'*?:/\\[\]]{1,31}$/i.test(sheetName))
    throw context.wrong(
      `"${sheetName}" cannot name a sheet.`,
      "Use up to 31 characters, and none of ' * ? : / \\ [ ].",
    );
  const open = template ? await openTemplate(template, sheetName, context) : undefined;
  const sample = await open?.();
  const names = sample ? placeholdersOf(sample.workbook) : [];
  const values = z.strictObject(Object.fromEntries(names.map((name) => [name, z.union([z.string(), z.number()])])));
  const keys = { ...tableKeys, name: fileName };

  return defineTool({
    name: 'make_workbook',
    description: sample ? `${description} Its columns are: ${headingsOf(sample.sheet).join(', ')}.` : description,
    inputSchema: z.strictObject(
      names.length > 0 ? { ...keys, values: values.describe("For the template's other cells.") } : keys,
    ),
    effect: 'read',
    async execute(args, { artifacts }) {
      const table = await readTable(args, MOST_CELLS, artifacts);
      const filled = await open?.();
      const workbook = filled?.workbook ?? (await newWorkbook());
      if (filled) fillTemplate(filled.sheet, table, 'values' in args ? (args.values as Record<string, Cell>) : {});
      else addSheet(workbook, sheetName ?? 'Sheet1', table);
      if (table.note) workbook.addWorksheet('Incomplete data').addRow([table.note]);
      const data = new Uint8Array(await workbook.xlsx.writeBuffer());
      return {
        ...cutOf(table),
        files: [await artifacts.put({ name: `${args.name ?? 'workbook'}.xlsx`, data })],
        rows: table.rows.length,
      };
    },
  });
}
