const oneLine = (text: string): string => text.replaceAll(/\s+/g, ' ').trim();

const lineOf = (cells: readonly string[]): string =>
  `| ${cells.map((cell) => oneLine(cell).replaceAll('|', '\\|')).join(' | ')} |`;

/** A merged cell stands in each place that it covers, so a title across the table is one text many times. */
const textsOf = (row: readonly (string | undefined)[]): string[] => [
  ...new Set(row.filter((cell): cell is string => Boolean(cell?.trim()))),
];

/** Rows as a Markdown table. Empty rows and columns are left out, and titles above the header become lines of text. */
export function markdownTable(given: readonly (readonly (string | undefined)[])[]): string {
  const rows = given.filter((row) => textsOf(row).length > 0);
  // The corner above a column of labels is often empty.
  const headerAt = rows.findIndex((row) => textsOf(row).length > 1 || (!row[0]?.trim() && rows[1]?.[0]?.trim()));
  const titles = rows.splice(0, headerAt < 0 ? rows.length : headerAt).map((row) => textsOf(row).join(' '));
  const used = new Set<number>();
  for (const row of rows) row.forEach((cell, at) => cell?.trim() && used.add(at));
  const columns = [...used].sort((a, b) => a - b);
  const lines = rows.map((row) => lineOf(columns.map((at) => row[at] ?? '')));
  if (lines.length > 0) lines.splice(1, 0, lineOf(columns.map(() => '---')));
  return [titles.join('\n'), lines.join('\n')].filter(Boolean).join('\n\n');
}
