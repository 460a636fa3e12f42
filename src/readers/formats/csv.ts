import { parseCsv } from '../../base/csv.ts';
import { markdownTable } from './table.ts';

/** A file that is no even table is still text, and is given as it is. */
export async function readCsv(text: string): Promise<string> {
  const table = await parseCsv(Buffer.from(text)).catch(() => undefined);
  if (!table) return text;
  const above = text
    .split(/\r\n?|\n/, table.headerLine - 1)
    .filter((line) => /[^\s,;|]/.test(line) && !line.startsWith('```'));
  return [...above, markdownTable([table.columns, ...table.rows.map(({ cells }) => cells)])].join('\n\n');
}
