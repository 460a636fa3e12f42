// Dates and numbers as people write them. A column is read as a whole, since one value alone may be ambiguous.
import { type Cell, wrongCell } from './table.ts';

const DAY_MS = 86_400_000;

/** Numbers are held exactly, as whole multiples of 10 to the minus this. */
const DECIMALS = 9;
export const ONE = 10n ** BigInt(DECIMALS);

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const YEAR_FIRST = /^(\d{4})[-/.年]?(\d{1,2})[-/.月]?(\d{1,2})(?!\d)/;
const YEAR_LAST = /^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})(?!\d)/;
const DAY_MONTH = /(?<day>\d{1,2})[a-z]{0,2}[-. ]+(?<month>[a-z]{3})[a-z]*[-., ]+(?<year>\d{4}|\d{2})\b/i;
const MONTH_DAY = /(?<month>[a-z]{3})[a-z]*[. ]+(?<day>\d{1,2})[a-z]{0,2}[, ]+(?<year>\d{4})/i;
const SPREADSHEET_SERIAL = /^\d{5}([.,]\d+)?$/;
const SCIENTIFIC = /^-?\d([.,]\d+)?e-?\d{1,2}$/i;
const SERIAL_ZERO_MS = Date.UTC(1899, 11, 30);

const isoDay = (atMs: number): string => new Date(atMs).toISOString().slice(0, 10);

export const addDays = (day: string, days: number): string => isoDay(Date.parse(day) + days * DAY_MS);

function calendarDay(cell: Cell, year: number, month: number, day: number): string {
  const date = new Date(Date.UTC(year < 100 ? year + (year < 69 ? 2000 : 1900) : year, month - 1, day));
  if (date.getUTCMonth() === month - 1 && date.getUTCDate() === day) return isoDay(date.getTime());
  throw wrongCell(cell, 'is not a date. Write it as 2030-01-31.');
}

/** Gives a function that reads one of `cells` as YYYY-MM-DD. */
export function dateReader(cells: readonly Cell[]): (cell: Cell) => string {
  const exceeds12 = (part: number): boolean => cells.some(({ text }) => Number(YEAR_LAST.exec(text)?.[part]) > 12);
  const [dayFirst, monthFirst] = [exceeds12(1), exceeds12(2)];
  return (cell) => {
    if (SPREADSHEET_SERIAL.test(cell.text)) return isoDay(SERIAL_ZERO_MS + Number.parseInt(cell.text, 10) * DAY_MS);
    const [, a = NaN, b = NaN, c = NaN] = (YEAR_FIRST.exec(cell.text) ?? YEAR_LAST.exec(cell.text) ?? []).map(Number);
    if (a > 999) return calendarDay(cell, a, b, c);
    if (!Number.isNaN(a)) {
      if (dayFirst === monthFirst && a !== b)
        throw wrongCell(cell, 'may have the day or the month first. Write dates as 2030-01-31.');
      return dayFirst ? calendarDay(cell, c, b, a) : calendarDay(cell, c, a, b);
    }
    const { year, month = '', day } = (MONTH_DAY.exec(cell.text) ?? DAY_MONTH.exec(cell.text))?.groups ?? {};
    return calendarDay(cell, Number(year), MONTHS.indexOf(month.toLowerCase()) + 1, Number(day));
  };
}

const digitsOf = ({ text }: Cell): string =>
  text
    .normalize('NFKC')
    .replace(/^\((.*)\)$/, '-$1')
    .replace('−', '-')
    .replaceAll(/[\p{Sc}\s'’%+]/gu, '');

/** Gives a function that reads one of `cells` exactly. The whole file shows whether its decimal mark is a comma. */
export function numberReader(cells: readonly Cell[]): (cell: Cell) => bigint {
  const all = cells.map(digitsOf);
  const shows = (mark: string): boolean => {
    const surelyDecimal = new RegExp(`[${mark}](\\d{1,2}|\\d{4,})$|^-?0?[${mark}]`);
    return all.some((digits) => surelyDecimal.test(digits));
  };
  const [comma, point] = [shows(','), shows('.')];
  const pattern =
    comma && !point ? /^(-?)(\d{1,3}(?:\.\d{3})+|\d*)(?:,(\d+))?$/ : /^(-?)(\d{1,3}(?:,\d{3})+|\d*)(?:\.(\d+))?$/;
  return (cell) => {
    const digits = digitsOf(cell);
    if (SCIENTIFIC.test(digits)) return BigInt(Math.round(Number(digits.replace(',', '.')) * Number(ONE)));
    if (comma === point && /^-?\d{1,3}[.,]\d{3}$/.test(digits))
      throw wrongCell(cell, 'may hold a decimal or a thousands mark. Write it as 1234.50.');
    const [, sign, whole = '', fraction = ''] = pattern.exec(digits) ?? [];
    if (!whole && !fraction) throw wrongCell(cell, 'is not a number. Write it as 1234.50.');
    const scaled = BigInt(`${sign}${whole.replaceAll(/\D/g, '')}${fraction.padEnd(DECIMALS, '0').slice(0, DECIMALS)}`);
    return cell.text.includes('%') ? scaled / 100n : scaled;
  };
}
