// Tables in text (CSV, tab-separated, Markdown or aligned with spaces), whose header labels every row below it.
import { columnNamed, type Column } from './cues.ts';
import { eachMatch } from './span.ts';

type Cell = { start: number; end: number };
type Header = { line: string; separator: string | undefined; columns: (Column | undefined)[]; isInterrupted: boolean };

const SEPARATORS = ['\t', '|', ';', ',', '  '];
const LINE = /[^\r\n]+/g;
const LONGEST_HEADER = 4096;
/** A table may start inside a JSON string. */
const JSON_KEY = /^.*": ?"/;

function cellsOf(line: string, separator: string | undefined): Cell[] {
  const cells: Cell[] = [];
  for (let start = 0; start <= line.length;) {
    while (line[start] === ' ') start++;
    let closing = line[start] === '"' ? line.indexOf('"', start + 1) : -1;
    while (closing >= 0 && line[closing + 1] === '"') closing = line.indexOf('"', closing + 2);
    const next = separator ? line.indexOf(separator, Math.max(start, closing)) : -1;
    const end = next < 0 ? line.length : next;
    if (closing >= 0) cells.push({ start: start + 1, end: closing });
    else {
      const from = line[start] === '"' ? start + 1 : start;
      cells.push({ start: from, end: from + line.slice(from, end).split('"', 1)[0]!.trimEnd().length });
    }
    start = end + (separator?.length ?? 1);
  }
  return cells;
}

function readHeader(written: string): Header | undefined {
  if (written.length > LONGEST_HEADER) return undefined;
  const line = written.replace(JSON_KEY, '');
  if (/\d{5}/.test(line)) return undefined;
  const separator = SEPARATORS.find((each) => line.trim().includes(each));
  const columns = cellsOf(line, separator).map(({ start, end }) => columnNamed(line.slice(start, end)));
  // A lone word is too little to hide the lines below it, or to vouch for them.
  const isHeader = separator ? columns.some(Boolean) : isSensitiveNumber(columns[0]);
  return isHeader ? { line, separator, columns, isInterrupted: false } : undefined;
}

const isSensitiveNumber = (column: Column | undefined): boolean =>
  column === 'card' || column === 'us-ssn' || column === 'cn-id';

/** Reads the text once, and only when it is asked. */
export class Tables {
  readonly #text: string;
  #cells: (Cell & { column: Column })[] | undefined;
  #columns: Map<number, Cell & { column: Column }> | undefined;
  #header: Header | undefined;

  constructor(text: string) {
    this.#text = text;
  }

  /** The cells of the labelled columns. */
  get cells(): readonly (Cell & { column: Column })[] {
    if (this.#cells) return this.#cells;
    this.#cells = [];
    if (/[\r\n]/.test(this.#text)) eachMatch(LINE, this.#text, ({ 0: line, index }) => this.#read(line, index));
    return this.#cells;
  }

  /** The column of the cell that this number fills. A spreadsheet may have added an apostrophe or `.0`. */
  columnOf(start: number, end: number): Column | undefined {
    this.#columns ??= new Map(this.cells.map((cell) => [cell.start, cell]));
    const cell = this.#columns.get(start) ?? this.#columns.get(start - 1);
    return cell && cell.end - end <= 3 ? cell.column : undefined;
  }

  /** Lines that can stand in for the whole text, for the rows that follow it. */
  get heading(): string {
    const header = this.cells && this.#header;
    return header ? `${header.line}\n${header.isInterrupted ? 'text\n' : ''}` : '';
  }

  #read(line: string, offset: number): void {
    if (/^[\s|:+-]*$/.test(line)) return;
    const header = this.#header;
    const isRow = header && (header.separator ? line.includes(header.separator) : !/[a-wyz]/i.test(line));
    const cells = isRow ? cellsOf(line, header.separator) : [];
    // A row may hold a word such as "card" too.
    const continues =
      isRow &&
      !header.isInterrupted &&
      cells.length === header.columns.length &&
      !/\n\r?\n$/.test(this.#text.slice(Math.max(0, offset - 3), offset));
    const next = continues ? undefined : readHeader(line);
    if (next) this.#header = next;
    else if (header && !isRow) header.isInterrupted = true;
    else if (header) {
      const isProse = header.separator === ',' && !header.line.includes(', ') && /^[^,"]*, /.test(line);
      for (const [at, { start, end }] of cells.entries()) {
        const column = header.columns[at] ?? (header.columns.length > 2 ? 'unnamed' : undefined);
        // After a note or a cell of several lines, numbers still count, but nothing else is taken on trust.
        if (column && end > start && (isSensitiveNumber(column) || !(header.isInterrupted || isProse)))
          this.#cells!.push({ column, start: offset + start, end: offset + end });
      }
    }
  }
}
