// Putting values into a worksheet's cells.
import type { Cell as SheetCell, CellFormulaValue, Workbook, Worksheet } from 'exceljs';
import { ToolError } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { asIsoDates, dateOf, PLAIN_DATE } from './dates.ts';
import { type Cell, forXml, type Table } from './table.ts';

const PLACEHOLDER = /\{\{\s*([^{}\s]+)\s*\}\}/g;
const LONGEST_TEXT = 32_767;
/** What a spreadsheet keeps of a number. */
const EXACT_DIGITS = 15;
const MOST_TITLE_ROWS = 50;

const plain = (heading: string): string => heading.trim().replaceAll(/\s+/g, ' ').toLowerCase();

function put(cell: SheetCell, value: Date | number, format: string): void {
  cell.value = value;
  // A template's cells share their style objects.
  if (!cell.numFmt) cell.style = { ...cell.style, numFmt: format };
}

/** Text is written as text, so what starts with = is no formula. A day or a time with no zone becomes a date. */
function putValue(cell: SheetCell, value: Cell): void {
  if (typeof value === 'string' && value.length > LONGEST_TEXT)
    throw new ToolError(`The text for ${cell.address} is over a cell's ${LONGEST_TEXT} characters.`);
  if (typeof value !== 'string') cell.value = value;
  else if (PLAIN_DATE.test(value) && value >= '1900-03' && value < '3' && dateOf(value).toJSON()?.startsWith(value)) {
    put(cell, dateOf(value), value.includes('T') ? 'yyyy-mm-dd hh:mm:ss' : 'yyyy-mm-dd');
  } else {
    // In this format, _x0041_ would be read back as "A".
    cell.value = forXml(value).replaceAll(/_(?=x[\dA-Fa-f]{4}_)/g, '_x005F_');
  }
}

const isDecimal = (value: Cell): boolean =>
  /^-?(0|[1-9]\d*)(\.\d{1,30})?$/.test(String(value)) &&
  String(value)
    .replace(/(\.\d*?)0*$/, '$1')
    .replace(/^[-0.]+|\./g, '').length <= EXACT_DIGITS;

/** Databases give exact decimals as text, which a sum would pass over. Whole numbers alone may be ids, and stay text. */
export function putColumn(values: readonly Cell[], cellAt: (row: number) => SheetCell): void {
  const filled = values.filter((value) => value !== null && value !== '');
  const areAmounts = filled.every(isDecimal) && filled.some((value) => String(value).includes('.'));
  for (const [row, value] of asIsoDates(values).entries()) {
    if (!areAmounts || typeof value !== 'string' || value === '') putValue(cellAt(row), value);
    else put(cellAt(row), Number(value), value.replace(/^-?\d+/, '0').replaceAll(/\d/g, '0'));
  }
}

function cellsOf(sheet: Worksheet, row: number): SheetCell[] {
  const cells: SheetCell[] = [];
  sheet.findRow(row)?.eachCell((cell) => cells.push(cell));
  return cells.filter((cell) => cell.master === cell);
}

const rowsOf = (sheet: Worksheet, most = Infinity): SheetCell[][] =>
  Array.from({ length: Math.min(sheet.rowCount, most) }, (_, index) => cellsOf(sheet, index + 1));

const allCells = (workbook: Workbook): SheetCell[] => workbook.worksheets.flatMap((sheet) => rowsOf(sheet).flat());

const wordsIn = ({ value, text }: SheetCell): string =>
  typeof value === 'string' || (isRecord(value) && 'richText' in value) ? text.trim() : '';

export const placeholdersOf = (workbook: Workbook): string[] => [
  ...new Set(
    allCells(workbook).flatMap((cell) => [...wordsIn(cell).matchAll(PLACEHOLDER)].map(([, name = '']) => name)),
  ),
];

/** Those of the row that has the most. */
export const headingsOf = (sheet: Worksheet): string[] =>
  rowsOf(sheet, MOST_TITLE_ROWS)
    .map((cells) => cells.map(wordsIn).filter((words) => words && !words.includes('{{')))
    .reduce((most, row) => (row.length > most.length ? row : most), []);

function fillPlaceholders(workbook: Workbook, values: Record<string, Cell>): void {
  for (const cell of allCells(workbook)) {
    // A stored result would be shown, out of date, by a viewer that does not calculate.
    if (cell.formula) cell.value = { ...(cell.value as CellFormulaValue), result: undefined };
    const words = wordsIn(cell);
    const [whole, name = ''] = new RegExp(PLACEHOLDER).exec(words) ?? [];
    if (whole === words) putColumn([values[name] ?? null], () => cell);
    else if (whole)
      putValue(
        cell,
        words.replaceAll(PLACEHOLDER, (_, each: string) => String(values[each])),
      );
  }
  workbook.calcProperties.fullCalcOnLoad = true;
}

/** Writes each column below its heading. Nothing is moved or overwritten, since formulas would not follow. */
export function fillTemplate(sheet: Worksheet, { columns, rows }: Table, values: Record<string, Cell>): void {
  const headings = rowsOf(sheet, MOST_TITLE_ROWS)
    .map((cells) =>
      columns.flatMap(
        (name) =>
          cells.find((cell) => plain(typeof cell.value === 'number' ? cell.text : wordsIn(cell)) === plain(name)) ?? [],
      ),
    )
    .find((found) => found.length === columns.length);
  if (!headings)
    throw new ToolError(`The template has no row with these headings. It has: ${headingsOf(sheet).join(', ')}.`);
  fillPlaceholders(sheet.workbook, values);

  for (const [column, heading] of headings.entries()) {
    const { row: top, col } = heading.fullAddress;
    const { style } = sheet.getCell(top + 1, col);
    const cells = rows.map((row) => row[column] ?? null);
    putColumn(cells, (index) => {
      const cell = sheet.getCell(top + 1 + index, col);
      if (cell.value !== null || cell.isMerged)
        throw new ToolError(
          `The template has room for ${index} rows of "${columns[column]}": ${cell.address} is taken.`,
        );
      if (Object.keys(cell.style).length === 0) cell.style = style;
      return cell;
    });
  }
}
