import { LongreinError } from '../../base/errors.ts';
import type { Dialect } from './database.ts';
import { auditTables } from '../../plugins/audit/tables.ts';
import { contextTables } from '../../plugins/artifacts/tables.ts';
import { evalsTables } from '../../plugins/evals/tables.ts';
import { gatewayTables } from '../../plugins/gateway/tables.ts';
import { journalTables } from './tables.ts';
import { memoryTables } from '../../plugins/memory/tables.ts';
import { schedulesTables } from '../../plugins/scheduling/tables.ts';
import { telemetryTables } from '../../plugins/telemetry/tables.ts';
import { toolboxTables } from '../../plugins/toolbox/tables.ts';

/** A script that takes a store from one format version to the next. Released ones never change. */
export type Migration = (dialect: Dialect) => string;

const FORMAT_1 = [
  journalTables,
  auditTables,
  contextTables,
  gatewayTables,
  schedulesTables,
  toolboxTables,
  memoryTables,
  evalsTables,
  telemetryTables,
];

export const MIGRATIONS: readonly Migration[] = [(dialect) => FORMAT_1.map((tables) => tables(dialect)).join('\n')];

/** The script that brings a store from `version` up to date; empty if it is. Run it in one transaction. */
export function upgradeScript(dialect: Dialect, version: number, migrations: readonly Migration[]): string {
  if (version > migrations.length) {
    throw new LongreinError(
      'store_too_new',
      `The store has format ${version}, and this Longrein reads up to format ${migrations.length}. It was left untouched.`,
      'Upgrade with `npm install longrein@latest`.',
    );
  }
  if (version === migrations.length) return '';
  return [
    'CREATE TABLE IF NOT EXISTS longrein_format (version integer NOT NULL); DELETE FROM longrein_format;',
    ...migrations.slice(version).map((migration) => migration(dialect)),
    `INSERT INTO longrein_format VALUES (${migrations.length});`,
  ].join('\n');
}
