// Finds the headings, paragraphs and tables in a PDF's placed text. Programs write a table cell by cell and a page
// column by column, so the order of the text tells more than its position alone would.
import { markdownTable } from './table.ts';

/** Text on one baseline. `y` grows downwards. */
export type Span = { text: string; left: number; right: number; y: number; size: number };

/** Lines below each other. */
type Cell = Span[];
/** Cells beside each other. Plain text is a row of one. */
type Row = Cell[];
type Extent = { left: number; right: number };
type Table = { columns: Extent[]; rows: string[][] };

// In font sizes.
const WORD_GAP = 0.15;
const CELL_GAP = 0.6;
const LINE_STEP = 1.55;
const ROW_STEP = 4;
const HEADING_SIZE = 1.12;

const LIST_MARK = /^([•◦▪●○■\uf000-\uf8ff]|\(?(\d{1,2}|[a-z])[.)]|\d{1,2}(\.\d{1,2})+\.)$/;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u3000-\u303f\uff00-\uffef]/u;

const extentOf = (cell: Cell): Extent => ({
  left: cell.reduce((least, { left }) => Math.min(least, left), Infinity),
  right: cell.reduce((most, { right }) => Math.max(most, right), -Infinity),
});
const overlap = (a: Extent, b: Extent): number => Math.min(a.right, b.right) - Math.max(a.left, b.left);

const isNextLine = (above: Span, line: Span, step = LINE_STEP): boolean =>
  line.y > above.y && line.y - above.y < step * line.size && Math.abs(line.size - above.size) < 1;

/** Chinese has no space where a line ends, and neither has a word that ends its line with a hyphen. */
const textOf = (cell: Cell): string =>
  cell
    .map(({ text }, at) => {
      const before = cell[at - 1]?.text.slice(-2);
      const isJoined = !before || /\S-$/.test(before) || (UNSPACED.test(before.at(-1)!) && UNSPACED.test(text[0]!));
      return isJoined ? text : ` ${text}`;
    })
    .join('');

function linesOf(spans: readonly Span[]): Span[] {
  const lines: Span[] = [];
  for (const span of spans) {
    const last = lines.at(-1);
    const gap = last ? (span.left - last.right) / span.size : Infinity;
    const isBeside = last && Math.abs(span.y - last.y) < 0.6 * Math.max(span.size, last.size) && gap > -1;
    if (!isBeside || gap > (LIST_MARK.test(last.text) ? 2 : CELL_GAP)) lines.push({ ...span });
    else {
      const isRaised = span.size < 0.85 * last.size && last.y - span.y > 0.2 * last.size;
      last.text += `${gap > WORD_GAP ? ' ' : isRaised ? '^' : ''}${span.text}`;
      last.right = span.right;
    }
  }
  return lines;
}

function rowsOf(lines: readonly Span[]): Row[] {
  const rows: Row[] = [];
  for (const line of lines) {
    const row = rows.at(-1);
    const cell = row?.at(-1);
    const last = cell?.at(-1);
    if (!row || !cell || !last) rows.push([[line]]);
    else if (line.left > last.right && line.y < last.y + ROW_STEP * line.size && !isLineBelow(row, line)) {
      // Only now is it known that the lines before were a first cell. Those that reach this far were not.
      const from = row.length > 1 ? 0 : cell.findLastIndex(({ right }) => right > line.left) + 1;
      if (from > 0) rows.push([cell.splice(from)]);
      rows.at(-1)!.push([line]);
    } else if (
      row.length === 1 ? isNextLine(last, line) : line.left > row.at(-2)![0]!.right && isNextLine(last, line, 2.5)
    )
      cell.push(line);
    else rows.push([[line]]);
  }
  return rows;
}

/** A centred line after a short one is to its right as well. So is a tall cell's neighbour, but that is less low. */
const isLineBelow = (row: Row, line: Span): boolean => row.length === 1 && line.y > row[0]!.at(-1)!.y + line.size;

const isRowBelow = (above: Row, row: Row): boolean => {
  const gap = Math.min(...row.map(([top]) => top!.y)) - Math.max(...above.map((cell) => cell.at(-1)!.y));
  return gap > 0 && gap < ROW_STEP * row[0]![0]!.size;
};

/** PDF.js joins text across a narrow gutter. A space beside a number is cut there, and prose that spans columns is not. */
function splitAtGutters(cell: Cell, columns: readonly Extent[]): Cell[] {
  for (const line of cell) {
    const at = columns.findIndex((column) => overlap(column, line) > 0);
    const next = columns[at + 1];
    if (at < 0 || !next || line.right <= next.left) continue;
    const xOf = (index: number): number => line.left + ((line.right - line.left) * index) / line.text.length;
    const distance = (index: number): number => Math.max(0, columns[at]!.right - xOf(index), xOf(index) - next.left);
    const [cut] = Array.from(line.text.matchAll(/(?<=\d) | (?=\d)/g), ({ index }) => index).sort(
      (a, b) => distance(a) - distance(b) || b - a,
    );
    if (cut === undefined || distance(cut) > 2 * line.size) continue;
    const before = { ...line, text: line.text.slice(0, cut), right: Math.min(xOf(cut), columns[at]!.right) };
    const after = { ...line, text: line.text.slice(cut + 1), left: Math.max(xOf(cut + 1), next.left) };
    const place = cell.indexOf(line);
    return [
      [...cell.slice(0, place), before],
      ...splitAtGutters([after, ...cell.slice(place + 1)], columns.slice(at + 1)),
    ];
  }
  return [cell];
}

/** A row with empty cells has fewer than the table has columns, so each of its cells goes where it overlaps most. */
function tableOf(rows: Row[], given: Extent[] = []): Table {
  const width = rows.reduce((most, row) => Math.max(most, row.length), 0);
  const full = rows.filter((row) => row.length === width);
  const columns = given.length >= width ? given : full[0]!.map((_, at) => extentOf(full.flatMap((row) => row[at]!)));
  const place = (written: Row): string[] => {
    const split = written.flatMap((cell) => splitAtGutters(cell, columns));
    const row = split.length <= columns.length ? split : written;
    const cells = columns.map(() => '');
    let next = 0;
    for (const [at, cell] of row.entries()) {
      const free = columns.slice(next, columns.length - row.length + at + 1);
      const overlaps = free.map((column) => overlap(column, extentOf(cell)));
      next += overlaps.indexOf(Math.max(...overlaps));
      cells[next++] = textOf(cell);
    }
    return cells;
  };
  return { columns, rows: rows.map(place) };
}

function blocksOf(spans: readonly Span[]): Row[][] {
  const blocks: Row[][] = [];
  for (const row of rowsOf(linesOf(spans))) {
    const above = blocks.at(-1)?.at(-1);
    if (above && above.length > 1 && row.length > 1 && isRowBelow(above, row)) blocks.at(-1)!.push(row);
    else blocks.push([row]);
  }
  return blocks;
}

/** The sizes above that of most of the text, largest first. */
function headingSizes(pages: readonly Span[][]): number[] {
  const letters = new Map<number, number>();
  for (const { size, text } of pages.flat())
    letters.set(Math.round(size), (letters.get(Math.round(size)) ?? 0) + text.length);
  const [[usual] = [0]] = [...letters].sort((a, b) => b[1] - a[1]);
  return [...letters.keys()].filter((size) => size > HEADING_SIZE * usual).sort((a, b) => b - a);
}

/** Markdown for each page. A table that goes on from the page before gets its header again. */
export function layOut(pages: readonly Span[][]): string[] {
  const sizes = headingSizes(pages);
  let open: (Table & { page: number }) | undefined;
  /** A page's footer and the next one's header may stand between the two parts. */
  let linesSince = 0;

  function renderText(cell: Cell): string {
    const [text, level] = [textOf(cell), sizes.indexOf(Math.round(cell[0]!.size)) + 1];
    const isHeading = level > 0 && cell.length <= 2 && text.length < 120 && !/[.。]$/.test(text);
    linesSince += isHeading ? Infinity : cell.length;
    if (isHeading) return `${'#'.repeat(Math.min(level, 6))} ${text}`;
    const { right } = extentOf(cell);
    // A line that stops well short of the others was ended by its author.
    const ends = (line: Span): boolean => line.right < right - 8 * line.size;
    const lines: Cell[] = [[]];
    for (const line of cell) if (lines.at(-1)!.push(line) && ends(line)) lines.push([]);
    return lines.map(textOf).join('\n').trimEnd();
  }

  function renderBlock(rows: Row[], page: number): string {
    const first = rows[0]!;
    const fits = ({ columns }: Table): boolean =>
      first.length === columns.length
        ? first.every((cell, at) => overlap(extentOf(cell), columns[at]!) > 0)
        : rows.length > 1 &&
          first.length < columns.length &&
          first.every((cell) => columns.some(({ left }) => Math.abs(left - cell[0]!.left) < 1));
    const before = open?.page === page - 1 && linesSince <= 4 && fits(open) ? open : undefined;
    if (rows.length === 1 && !before) {
      // Two columns of prose, or a label and its value.
      const isProse = first.length === 1 || first.some((cell) => cell.length > 3);
      return isProse ? first.map(renderText).join('\n\n') : first.map(textOf).join('  ');
    }
    const table = tableOf(rows, before?.columns);
    if (before && before.rows[0]!.join() !== table.rows[0]!.join()) table.rows.unshift(before.rows[0]!);
    [open, linesSince] = [{ ...table, page }, 0];
    return markdownTable(table.rows);
  }

  return pages.map((spans, page) =>
    blocksOf(spans)
      .map((rows) => renderBlock(rows, page))
      .join('\n\n'),
  );
}
