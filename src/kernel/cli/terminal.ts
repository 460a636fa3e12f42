import { styleText } from 'node:util';

// Text from a model, a tool or a user must not be able to move the cursor, reorder a line or retitle the window.
const CONTROLS = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

export const printable = (text: string): string => text.replaceAll(CONTROLS, '');

export function oneLine(text: string, most: number): string {
  const chars = Array.from(
    printable(text.slice(0, 4 * most))
      .replaceAll(/\s+/g, ' ')
      .trim(),
  );
  return chars.length > most ? `${chars.slice(0, most - 1).join('')}…` : chars.join('');
}

export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

/** For what is about the work and not its result, so that standard output can be piped. */
export function remark(text: string, style: Parameters<typeof styleText>[0] = 'dim'): void {
  process.stderr.write(`${styleText(style, printable(text), { stream: process.stderr })}\n`);
}

export function printJson(value: unknown): void {
  const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  print(JSON.stringify(value, undefined, 2).replaceAll(CONTROLS, escape));
}

export function printTable(header: string[], rows: string[][]): void {
  const widths = header.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)));
  for (const row of [header, ...rows])
    print(
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    );
}

/** Prints a list as JSON, as a table, or as `whenEmpty`. */
export function printList<Item>(
  items: Item[],
  { json }: { json?: boolean },
  whenEmpty: string,
  columns: Record<string, (item: Item) => string>,
): void {
  if (json) printJson(items);
  else if (items.length === 0) print(whenEmpty);
  else
    printTable(
      Object.keys(columns),
      items.map((item) => Object.values(columns).map((cell) => cell(item))),
    );
}
