// The kernel and each plug-in change their tables by named migrations. A store keeps those that it has had, with their
// scripts for both dialects, so it can be copied without the plug-ins that made its tables.
import { LongreinError } from '../../base/errors.ts';
import { digestText } from '../../base/json.ts';
import { COLUMN_TYPES, type Database, type Dialect } from './database.ts';
import { KERNEL_MIGRATIONS } from './migrations/index.ts';
import type { Migration } from './migrations/migration.ts';
import { JOURNAL_FUNCTIONS } from './postgres/functions.ts';
import { type Sql, sql } from './sql.ts';

/** The newest format that this Longrein reads, and the one that it writes. It keeps older versions out of a store. */
export const FORMAT = 2;

/** A migration as a store or a backup keeps it. */
export type Step = { plugin: string; name: string; format?: 1 } & Record<Dialect, string>;

/** What a store has had. A new one has format 0, and one of format 1 keeps no steps. */
export type Layout = { format: number; steps: readonly Step[] };

/** To be done in one transaction: the scripts, and then these rows for `longrein_migrations`. */
export type Upgrade = { scripts: string[]; rows: (string | number)[][] };

/** The steps that a store is to have. With `ifNew`, one that exists is left as it is. */
export type Wanted = readonly Step[] | { ifNew: readonly Step[] };

const KERNEL = 'kernel';
const BOOKKEEPING = `
  CREATE TABLE IF NOT EXISTS longrein_format (version integer NOT NULL);
  DELETE FROM longrein_format;
  INSERT INTO longrein_format VALUES (${FORMAT});
  CREATE TABLE IF NOT EXISTS longrein_migrations (
    position integer PRIMARY KEY, plugin text NOT NULL, name text NOT NULL, sqlite text NOT NULL, postgres text NOT NULL
  );`;

/** A store that began in format 1 has all the tables of that format, whichever plug-ins it is opened with. */
const BEGAN_IN_FORMAT_1: Step = { plugin: KERNEL, name: 'began-in-format-1', sqlite: '', postgres: '' };

/** Functions hold no data, so they are replaced whenever their text has changed. */
const FUNCTIONS: Migration = {
  name: `functions-${digestText(JOURNAL_FUNCTIONS)}`,
  script: ({ dialect }) => (dialect === 'postgres' ? JOURNAL_FUNCTIONS : ''),
};

export const SELECT_STEPS: Sql = sql`SELECT plugin, name, sqlite, postgres FROM longrein_migrations ORDER BY position`;

export const readSteps = (database: Database): Promise<Step[]> => database.query(SELECT_STEPS);

export const idOf = ({ plugin, name }: Step): string => `${plugin}/${name}`;

const badMigration = (step: Step, problem: string, hint: string): LongreinError =>
  new LongreinError('invalid_migration', `The migration ${idOf(step)} ${problem}.`, hint);

const NEW_TABLE = /\bCREATE\s+(?:\w+\s+)?TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?["`]?([\w.]+)/gi;

function checkSteps(steps: readonly Step[]): void {
  const seen = new Set<string>();
  for (const step of steps) {
    if (seen.has(idOf(step))) throw badMigration(step, 'is declared twice', 'Give each migration a name of its own.');
    seen.add(idOf(step));
    for (const [, table = ''] of `${step.sqlite};${step.postgres}`.matchAll(NEW_TABLE)) {
      if (table.startsWith('longrein_')) continue;
      const problem = `makes the table ${table}, which backups and erasure would not find`;
      throw badMigration(step, problem, `Name it longrein_${table}.`);
    }
  }
}

/** The kernel's migrations and then those of these plug-ins, in the order in which they run. */
export function stepsOf(plugins: readonly { name: string; tables?: readonly Migration[] }[] = []): Step[] {
  const steps = [{ name: KERNEL, tables: [...KERNEL_MIGRATIONS, FUNCTIONS] }, ...plugins].flatMap((plugin) =>
    (plugin.tables ?? []).map(({ name, format, script }) => {
      const [sqlite, postgres] = [scriptFor('sqlite', script), scriptFor('postgres', script)];
      return { plugin: plugin.name, name, format, sqlite, postgres };
    }),
  );
  checkSteps(steps);
  return steps;
}

const scriptFor = (dialect: Dialect, script: Migration['script']): string =>
  script({ ...COLUMN_TYPES[dialect], dialect });

export const inFormat1 = (steps: readonly Step[]): Step[] => steps.filter(({ format }) => format === 1);

export function refuseIfTooNew(format: number): void {
  if (format <= FORMAT) return;
  throw new LongreinError(
    'store_too_new',
    `The store has format ${format}, and this Longrein reads up to format ${FORMAT}. It was left untouched.`,
    'Upgrade with `npm install longrein@latest`.',
  );
}

const withoutSpace = (script: string): string => script.replaceAll(/\s+/g, '');

/** What gives a store the `wanted` steps that it lacks. Nothing if it is up to date. */
export function planUpgrade(dialect: Dialect, layout: Layout, wanted: Wanted): Upgrade | undefined {
  if ('ifNew' in wanted) return layout.format === 0 ? planUpgrade(dialect, layout, wanted.ifNew) : undefined;
  const had = new Map(layout.steps.map((step) => [idOf(step), step]));
  for (const step of wanted) {
    const earlier = had.get(idOf(step));
    if (!earlier || withoutSpace(earlier[dialect]) === withoutSpace(step[dialect])) continue;
    const hint = 'Put it back as it was, and make the change in a new migration.';
    throw badMigration(step, 'has been changed since the store had it', hint);
  }
  const missing = [...(layout.format === 1 ? [BEGAN_IN_FORMAT_1] : []), ...wanted].filter((it) => !had.has(idOf(it)));
  if (missing.length === 0 && layout.format === FORMAT) return undefined;
  const hasFormat1 = layout.format === 1 || had.has(idOf(BEGAN_IN_FORMAT_1));
  const toRun = missing.filter((step) => step[dialect] !== '' && !(hasFormat1 && step.format === 1));
  return {
    scripts: [BOOKKEEPING, ...toRun.map((step) => step[dialect])],
    rows: missing.map(({ plugin, name, sqlite, postgres }, n) => [had.size + n, plugin, name, sqlite, postgres]),
  };
}
