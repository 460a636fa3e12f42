// Reads cases from YAML, JSON, JSON Lines, CSV or a module.
import { readFileSync } from 'node:fs';
import { dirname, extname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { check } from '../../base/config/check.ts';
import type { Source } from '../../base/config/source.ts';
import { parseYaml } from '../../base/config/yaml.ts';
import { type CsvRow, parseCsv } from '../../base/csv.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { squeeze } from '../../base/spelling.ts';
import { decodeText } from '../../base/text-file.ts';
import { casesSchema, type CheckedCase, type EvalCase, expectSchema } from './cases.ts';

type Read = { value: unknown; source: Source };

const CHECKS = new Set(Object.keys(expectSchema.shape).map(squeeze));
const KEYS = new Map(
  Object.keys({ ...casesSchema.element.shape, ...expectSchema.shape }).map((key) => [squeeze(key), key]),
);
const LIST_COLUMNS = new Set(['contains', 'notcontains', 'calls', 'notcalls']);
const JSON_COLUMNS = new Set(['results', 'messages', 'output', 'user', 'turns', 'attachments']);

const atLines = (file: string, rows: { line: number }[]): Source => ({
  folder: '.',
  isYaml: true,
  locate: ([index]) => `${file}:${rows[Number(index)]?.line ?? 1}`,
});

function parseAt(where: string, json: string, hint: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    throw new LongreinError('invalid_config', `${where}: ${messageOf(error)}.`, hint);
  }
}

function readJsonLines(text: string, file: string): Read {
  const rows = text.split('\n').flatMap((row, index) => (row.trim() ? [{ row, line: index + 1 }] : []));
  const value = rows.map(({ row, line }) => parseAt(`${file}:${line}`, row, 'Write one JSON object on each line.'));
  return { value, source: atLines(file, rows) };
}

function caseOfRow(file: string, columns: string[], { line, cells }: CsvRow): object {
  const [made, expect]: [Record<string, unknown>, Record<string, unknown>] = [{}, {}];
  for (const [at, column] of columns.entries()) {
    const [key, cell] = [squeeze(column), cells[at]];
    // pandas and R number their rows in a first column without a name.
    if (!cell || (at === 0 && !column)) continue;
    const value = LIST_COLUMNS.has(key)
      ? cell.split('|').map((part) => part.trim())
      : JSON_COLUMNS.has(key)
        ? parseAt(`${file}:${line}, ${column}`, cell, 'Write JSON in this column.')
        : cell;
    (CHECKS.has(key) ? expect : made)[KEYS.get(key) ?? column] = value;
  }
  return { ...made, expect };
}

async function readCsv(bytes: Uint8Array, file: string): Promise<Read> {
  const { columns, rows } = await parseCsv(bytes, { name: file, columns: ['input'] });
  return { value: rows.map((row) => caseOfRow(file, columns, row)), source: atLines(file, rows) };
}

async function read(file: string): Promise<Read> {
  const kind = extname(file).toLowerCase();
  if (/^\.m?[jt]s$/.test(kind)) {
    const module = (await import(pathToFileURL(resolve(file)).href)) as { default: unknown };
    return { value: module.default, source: { folder: '.', isYaml: false, locate: () => file } };
  }
  const bytes = readFileSync(file);
  if (kind === '.csv' || kind === '.tsv') return readCsv(bytes, file);
  const text = decodeText(bytes, file, 'invalid_config');
  // A case's text is data, so `${NAME}` in it is no variable.
  return kind === '.jsonl' || kind === '.ndjson'
    ? readJsonLines(text, file)
    : parseYaml(text.replaceAll(/\$(?=\{[A-Za-z_]\w*(:-[^}]*)?\})/g, '$$$$'), file, file);
}

/** An attachment's path starts at the file that names it. */
function withPathsFrom(folder: string, given: CheckedCase): CheckedCase {
  for (const turn of [given, ...(given.turns ?? [])])
    for (const file of ('attachments' in turn && turn.attachments) || [])
      if ('path' in file) file.path = resolve(folder, file.path);
  return given;
}

export async function readCases(file: string): Promise<EvalCase[]> {
  const { value, source } = await read(file).catch((cause: unknown) => {
    if (cause instanceof LongreinError) throw cause;
    const hint = 'Name a YAML, JSON Lines or CSV file that is saved as UTF-8.';
    throw new LongreinError('invalid_config', `${file} cannot be read: ${messageOf(cause)}.`, hint, { cause });
  });
  if (Array.isArray(value) && value.length > 0)
    return check(casesSchema, value, source).map((each) => withPathsFrom(dirname(file), each));
  const problem = isRecord(value) ? 'holds a map, not a list of cases' : 'holds no cases';
  throw new LongreinError('invalid_config', `${file} ${problem}.`, 'Write a list in which each case has an `input`.');
}
