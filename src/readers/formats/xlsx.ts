// A workbook as Markdown: a heading for each sheet, and its cells as Excel shows them, such as 19% and not 0.19.
import { posix } from 'node:path';
import { Parser } from 'htmlparser2';
import { format, isDateFormat } from 'numfmt';
import { tooLarge } from '../document.ts';
import { markdownTable } from './table.ts';

type Attributes = Record<string, string | undefined>;
type Visit = (name: string, attributes: Attributes, text: string, parent?: string) => void;
type Book = { strings: string[]; formats: string[]; daysAhead: number };

const MOST_MERGED_CELLS = 1_000_000;
const DAYS_FROM_1900_TO_1904 = 1462;
const [DATE, TIME] = ['yyyy-mm-dd', 'hh:mm:ss'];

/** The formats that a file only names by number. Dates, which Excel shows by its own locale, are given as ISO 8601. */
function builtInFormat(id: number): string {
  if (id === 22) return `${DATE} ${TIME}`;
  if (id === 46) return '[h]:mm:ss';
  if ((id >= 18 && id <= 21) || (id >= 32 && id <= 35) || [45, 47, 55, 56].includes(id)) return TIME;
  if ((id >= 14 && id <= 17) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58)) return DATE;
  return { 1: '0', 2: '0.00', 3: '#,##0', 4: '#,##0.00', 9: '0%', 10: '0.00%' }[id] ?? 'General';
}

/** Visits each element as it closes, without building a tree. */
function eachElement(xml: Uint8Array | undefined, visit: Visit): void {
  const open: [string, Attributes][] = [];
  let text = '';
  const handlers = {
    onopentag(name: string, attributes: Attributes) {
      open.push([name.slice(name.indexOf(':') + 1), attributes]);
      text = '';
    },
    ontext: (more: string) => void (text += more),
    onclosetag: () => visit(...open.pop()!, text, open.at(-1)?.[0]),
  };
  new Parser(handlers, { xmlMode: true }).end(new TextDecoder().decode(xml));
}

const unescape = (text: string): string =>
  text.replaceAll(/_x([\dA-F]{4})_/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));

function stringsOf(xml: Uint8Array | undefined): string[] {
  const strings = [''];
  eachElement(xml, (name, _, text, parent) => {
    if (name === 't' && parent !== 'rPh') strings[strings.length - 1] += unescape(text);
    else if (name === 'si') strings.push('');
  });
  return strings;
}

function formatsOf(xml: Uint8Array | undefined): string[] {
  const [own, formats] = [new Map<string | undefined, string | undefined>(), [] as string[]];
  eachElement(xml, (name, { numFmtId, formatCode }, _, parent) => {
    if (parent === 'numFmts') own.set(numFmtId, formatCode);
    else if (name === 'xf' && parent === 'cellXfs') formats.push(own.get(numFmtId) ?? builtInFormat(Number(numFmtId)));
  });
  return formats;
}

function show(value: string, { t: type = 'n', s: style = '0' }: Attributes, book: Book): string {
  if (type === 's') return book.strings[Number(value)] ?? '';
  if (type === 'b') return value === '1' ? 'TRUE' : 'FALSE';
  if (type !== 'n') return unescape(value);
  const [number, pattern] = [Number(value), book.formats[Number(style)] ?? 'General'];
  // "General" would show a long order number as 1.23457E+11.
  if (/^(general|@)$/i.test(pattern)) return String(Number(number.toPrecision(15)));
  if (!isDateFormat(pattern) || !/[dy]/i.test(pattern)) return format(pattern, number, { throws: false });
  // 03/04/26 could be March or April.
  return format(Number.isInteger(number) ? DATE : `${DATE} ${TIME}`, number + book.daysAhead);
}

function placeOf(reference: string): [row: number, column: number] {
  const [, letters = 'A', digits = '1'] = /^([A-Z]{1,3})(\d{1,7})$/.exec(reference) ?? [];
  return [Number(digits) - 1, Array.from(letters).reduce((sum, each) => sum * 26 + each.charCodeAt(0) - 64, 0) - 1];
}

function readSheet(xml: Uint8Array | undefined, book: Book): string {
  const rows: string[][] = [];
  let [cells, column, value, formula, merged] = [[] as string[], 0, '', '', 0];
  eachElement(xml, (name, attributes, text, parent) => {
    if (name === 'v' || (name === 't' && parent !== 'rPh')) value += text;
    else if (name === 'f') formula = text;
    else if (name === 'c') {
      if (attributes.r) column = placeOf(attributes.r)[1];
      // A file that a library wrote may hold a formula without its result.
      if (value || formula) cells[column] = value ? show(value, attributes, book) : `=${formula}`;
      [column, value, formula] = [column + 1, '', ''];
    } else if (name === 'row') {
      if (cells.length > 0) rows[attributes.r ? placeOf(`A${attributes.r}`)[0] : rows.length] = cells;
      [cells, column] = [[], 0];
    } else if (name === 'mergeCell') {
      const [from = '', to = from] = (attributes.ref ?? '').split(':');
      const [[top, left], [bottom, right]] = [placeOf(from), placeOf(to)];
      const shown = rows[top]?.[left];
      if (!shown) return;
      for (const row of rows.slice(top, bottom + 1).filter(Boolean)) {
        if ((merged += right - left + 1) > MOST_MERGED_CELLS) throw tooLarge('it has over a million merged cells');
        for (let at = left; at <= right; at++) row[at] = shown;
      }
    }
  });
  // After an empty row, rows of another width are another table, as an invoice's items are below its address.
  const tables: string[][][] = [];
  rows.forEach((row, at) => {
    const last = tables.at(-1);
    if (last && (rows[at - 1] || last.at(-1)!.length === row.length)) last.push(row);
    else tables.push([row]);
  });
  return tables.map(markdownTable).join('\n\n');
}

export function readXlsx(parts: Record<string, Uint8Array>): string {
  const book = {
    strings: stringsOf(parts['xl/sharedStrings.xml']),
    formats: formatsOf(parts['xl/styles.xml']),
    daysAhead: 0,
  };
  const paths = new Map<string | undefined, string>();
  eachElement(parts['xl/_rels/workbook.xml.rels'], (_, { Id, Target = '' }) =>
    paths.set(Id, posix.resolve('/xl', Target).slice(1)),
  );
  const sheets: string[] = [];
  eachElement(parts['xl/workbook.xml'], (name, attributes) => {
    if (/^(1|true)$/.test(attributes.date1904 ?? '')) book.daysAhead = DAYS_FROM_1900_TO_1904;
    if (name !== 'sheet') return;
    const id = Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1];
    const xml = parts[paths.get(id) ?? ''];
    if (!xml) throw new Error(`the sheet "${attributes.name}" is missing`);
    // What its author has hidden must not turn up in a customer's answer.
    const text = /hidden/i.test(attributes.state ?? '') ? '[A hidden sheet, which is not read.]' : readSheet(xml, book);
    if (text) sheets.push(`# ${attributes.name}\n\n${text}`);
  });
  return sheets.join('\n\n');
}
