import { resolve } from 'node:path';
import { isRecord, toStorable } from '../../../base/json.ts';
import { suggest } from '../../../base/spelling.ts';
import type { Declared, Implementation, KindContext } from '../kind.ts';
import type { Outcome, ToolDatabase } from './database.ts';
import {
  controlsTransaction,
  type Dialect,
  findForeignParameter,
  isQuery,
  parseStatements,
  type Statement,
} from './statement.ts';

export type SqlConfig = {
  /** The path of an SQLite file, or `postgres://…`. Its tools share up to 10 connections, or 4 SQLite processes. */
  database: string;
  /**
   * `:name` stands for an argument. Several statements run in one transaction, and the last gives the rows. An absent
   * argument is NULL. For a list, write `= ANY(:ids)`, or on SQLite `IN (SELECT value FROM json_each(:ids))`. A commit
   * with no answer is an unknown outcome.
   */
  statement: string | readonly string[];
  /** 200 by default. */
  maxRows?: number;
};

const DEFAULT_MAX_ROWS = 200;

/** The tools of one database share its connections. */
const shared = new Map<string, { tools: number; database?: Promise<ToolDatabase> }>();

async function openDatabase(location: string, dialect: Dialect): Promise<ToolDatabase> {
  return dialect === 'postgres'
    ? new (await import('./postgres.ts')).PostgresTools(location)
    : new (await import('./sqlite.ts')).SqliteTools(location);
}

function readStatements(config: SqlConfig, dialect: Dialect, tool: Declared, context: KindContext): Statement[] {
  const wrong = (problem: string, hint: string): Error => context.wrong(`${tool.name} ${problem}.`, hint);
  const names = isRecord(tool.inputSchema.properties) ? Object.keys(tool.inputSchema.properties) : [];
  const statements = [config.statement].flat().flatMap((script) => parseStatements(script, dialect));
  if (statements.length === 0)
    throw wrong('has no statement', 'Write one, such as SELECT * FROM orders WHERE id = :id.');
  for (const statement of statements) {
    const stray = statement.names.find((name) => !names.includes(name));
    if (stray) throw wrong(`uses :${stray}, which is not in its input schema`, suggest(stray, names));
    const foreign = findForeignParameter(statement, dialect, names);
    if (foreign) throw wrong(`has the parameter ${foreign}`, 'Write each argument as :name, with no quotes around it.');
    if (controlsTransaction(statement)) {
      throw wrong('begins or ends a transaction', 'Leave that out: the statements of a call run in one.');
    }
  }
  return statements;
}

/** A join often gives two columns one name, and an object would keep only the last. */
function distinct(columns: string[]): string[] {
  const taken = new Set<string>();
  for (const column of columns) {
    let name = column;
    for (let n = 2; taken.has(name); n++) name = `${column}_${n}`;
    taken.add(name);
  }
  return [...taken];
}

function cellOf(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value.toString();
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  return Array.isArray(value) ? value.map(cellOf) : value;
}

function tableOf({ columns, rows }: Outcome, maxRows: number): object {
  const names = distinct(columns);
  const kept = rows
    .slice(0, maxRows)
    .map((row) => Object.fromEntries(names.map((name, at) => [name, cellOf(row[at])])));
  if (rows.length <= maxRows) return { rows: kept };
  // First, so that it is still seen when a long result is shortened.
  return { truncated: true, note: `Only the first ${maxRows} rows are shown, and there are more.`, rows: kept };
}

export function implementSql(config: SqlConfig, tool: Declared, context: KindContext): Implementation {
  const dialect = /^postgres(ql)?:\/\//.test(config.database) ? 'postgres' : 'sqlite';
  if (dialect === 'postgres' ? !URL.canParse(config.database) : /^\w\w+:|^:memory:$/.test(config.database)) {
    const hint =
      'Give the path of an SQLite file, or postgres://USER:PASSWORD@HOST/NAME with the password percent-encoded.';
    throw context.wrong(`the database of ${tool.name} cannot be used.`, hint);
  }
  const location = dialect === 'sqlite' ? resolve(context.folder, config.database) : config.database;
  const statements = readStatements(config, dialect, tool, context);
  const effect = tool.effect ?? (statements.every(isQuery) ? 'read' : 'write');
  const { maxRows = DEFAULT_MAX_ROWS } = config;
  const share = shared.get(location) ?? { tools: 0 };
  shared.set(location, share);
  share.tools++;

  return {
    effect,
    async execute(args, call) {
      const given = new Map(Object.entries(toStorable(args) as object));
      const job = {
        statements: statements.map((statement) => ({
          text: statement.text,
          values: statement.names.map((name): unknown => given.get(name) ?? null),
          isQuery: isQuery(statement),
        })),
        readOnly: effect === 'read',
        rowLimit: maxRows + 1,
        deadlineMs: Date.now() + call.deadlineMs - context.clock.nowMs(),
      };
      const outcome = await (await (share.database ??= openDatabase(location, dialect))).run(job, call.signal);
      if (job.readOnly) return tableOf(outcome, maxRows);
      return { changed: outcome.changed, ...(outcome.columns.length > 0 && tableOf(outcome, maxRows)) };
    },
    async close() {
      if (--share.tools > 0) return;
      shared.delete(location);
      await (await share.database)?.close();
    },
  };
}
