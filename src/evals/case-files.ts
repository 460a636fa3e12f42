// Reads cases from YAML, JSON, JSON Lines, CSV or a module.
import { readFileSync } from 'node:fs';
import { extname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { check } from '../config/check.ts';
import type { Source } from '../config/source.ts';
import { parseYaml } from '../config/yaml.ts';
import { LongreinError, messageOf } from '../errors.ts';
import { isRecord } from '../json.ts';
import { importOptional } from '../optional.ts';
import { squeeze } from '../spelling.ts';
import { casesSchema, type EvalCase, expectSchema } from './cases.ts';

type Read = { value: unknown; source: Source };

const CHECKS = new Set(Object.keys(expectSchema.shape).map(squeeze));
const LIST_COLUMNS = new Set(['contains', 'notcontains', 'calls', 'notcalls']);
const JSON_COLUMNS = new Set(['results', 'messages', 'output', 'user']);

const atLines = (file: string, lines: number[]): Source => ({
  folder: '.',
  isYaml: true,
  locate: ([index]) => `${file}:${lines[Number(index)] ?? 1}`,
});

function readJsonLines(text: string, file: string): Read {
  const rows = text.split(/\r\n?|\n/).flatMap((row, index) => (row.trim() ? [{ row, line: index + 1 }] : []));
  const value = rows.map(({ row, line }): unknown => {
    try {
      return JSON.parse(row);
    } catch (error) {
      throw new LongreinError(
        'invalid_config',
        `${file}:${line}: ${messageOf(error)}.`,
        'Write one JSON object on each line.',
      );
    }
  });
  return {
    value,
    source: atLines(
      file,
      rows.map(({ line }) => line),
    ),
  };
}

function caseOfRow(row: Record<string, string>): object {
  const [made, expect]: [Record<string, unknown>, Record<string, unknown>] = [{}, {}];
  for (const [column, cell] of Object.entries(row).filter(([, each]) => each.trim())) {
    const key = squeeze(column);
    const value = LIST_COLUMNS.has(key)
      ? cell.split('|').map((part) => part.trim())
      : JSON_COLUMNS.has(key)
        ? JSON.parse(cell)
        : cell;
    (CHECKS.has(key) ? expect : made)[column.trim().toLowerCase().replaceAll(' ', '_')] = value;
  }
  return { ...made, expect };
}

async function readCsv(text: string, file: string): Promise<Read> {
  const { parse } = await importOptional('csv-parse', 'Cases in CSV', () => import('csv-parse/sync'));
  const delimiter = /[,;\t]/.exec(text.trimStart().split(/[\r\n]/, 1)[0] ?? '')?.[0] ?? ',';
  const options = {
    columns: true,
    info: true,
    trim: true,
    delimiter,
    skip_empty_lines: true,
    skip_records_with_empty_values: true,
    record_delimiter: ['\r\n', '\n', '\r'],
  };
  const rows = parse(text, options) as unknown as { record: Record<string, string>; info: { lines: number } }[];
  return {
    value: rows.map(({ record }) => caseOfRow(record)),
    source: atLines(
      file,
      rows.map(({ info }) => info.lines),
    ),
  };
}

async function read(file: string): Promise<Read> {
  const kind = extname(file).toLowerCase();
  if (/^\.m?[jt]s$/.test(kind)) {
    const module = (await import(pathToFileURL(resolve(file)).href)) as { default: unknown };
    return { value: module.default, source: { folder: '.', isYaml: false, locate: () => file } };
  }
  const bytes = readFileSync(file);
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  if (kind === '.csv' || kind === '.tsv') return readCsv(text, file);
  // A case's text is data, so `${NAME}` in it is no variable.
  return kind === '.jsonl' || kind === '.ndjson'
    ? readJsonLines(text, file)
    : parseYaml(text.replaceAll(/\$(?=\{[A-Za-z_]\w*(:-[^}]*)?\})/g, '$$$$'), file, file);
}

export async function readCases(file: string): Promise<EvalCase[]> {
  const { value, source } = await read(file).catch((cause: unknown) => {
    if (cause instanceof LongreinError) throw cause;
    const hint = 'Name a YAML, JSON Lines or CSV file that is saved as UTF-8.';
    throw new LongreinError('invalid_config', `${file} cannot be read: ${messageOf(cause)}.`, hint, { cause });
  });
  if (Array.isArray(value) && value.length > 0) return check(casesSchema, value, source);
  const problem = isRecord(value) ? 'holds a map, not a list of cases' : 'holds no cases';
  throw new LongreinError('invalid_config', `${file} ${problem}.`, 'Write a list in which each case has an `input`.');
}
