// From SQLite to PostgreSQL. The file refuses every write from the start, so for its runs this is a crash like any other.
import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { LongreinError } from '../../base/errors.ts';
import { Keyring } from '../../kernel/journal/keyring.ts';
import { type AuditProblem, verifyChains } from '../../kernel/journal/verify.ts';
import type { Assembly } from '../../kernel/plugin/host.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { BACKUP_MARK } from '../../kernel/stores/backup/erasure-list.ts';
import { readTables } from '../../kernel/stores/backup/tables.ts';
import type { Database } from '../../kernel/stores/database.ts';
import { FORMAT, readSteps, stepsOf } from '../../kernel/stores/migrations.ts';
import { checkStoreKey, CLOSED, isPostgres, openDatabase, storeMoved } from '../../kernel/stores/open.ts';
import { deleteSetting, insertSetting } from '../../kernel/stores/settings.ts';
import { SqlStore } from '../../kernel/stores/sql-store.ts';
import { type Sql, sql, tableNamed } from '../../kernel/stores/sql.ts';
import { fillStore } from './arrival.ts';
import type { Needs } from './restore.ts';

/** `erasures` is the list that the store's backups need, which the new config must still find. */
export type MoveReport = { rows: number; problems: AuditProblem[]; keyFile?: string; erasures?: string };

async function forEachWrite(file: Database, statement: (trigger: Sql, write: Sql, table: Sql) => Sql): Promise<Sql[]> {
  const tables = await file.query<{ name: string }>(
    sql`SELECT name FROM pragma_table_list WHERE type = 'table' AND name GLOB 'longrein_*'`,
  );
  return tables.flatMap(({ name }) =>
    [sql`INSERT`, sql`UPDATE`, sql`DELETE`].map((write) =>
      statement(tableNamed(`${name}_moved_${write.text}`), write, tableNamed(name)),
    ),
  );
}

/** Triggers stop the processes that have the file open, too. */
async function freeze(file: Database, target: string): Promise<void> {
  const triggers = await forEachWrite(
    file,
    (trigger, write, table) => sql`CREATE TRIGGER ${trigger} BEFORE ${write} ON ${table}
      BEGIN SELECT RAISE(ABORT, 'it has been moved to PostgreSQL'); END`,
  );
  const note = insertSetting(CLOSED.moved, Buffer.from(target));
  await file.transaction([note, ...triggers]);
}

async function thaw(file: Database): Promise<void> {
  const drops = await forEachWrite(file, (trigger) => sql`DROP TRIGGER IF EXISTS ${trigger}`);
  await file.transaction([...drops, deleteSetting(CLOSED.moved)]);
}

export async function move(
  { store, key, clock, plugins }: Assembly,
  { erasureList, attachArchive }: Needs,
  url: string,
): Promise<MoveReport> {
  const parsed = isPostgres(url) ? URL.parse(url) : null;
  if (!parsed)
    throw new LongreinError('invalid_arguments', 'The target is not a postgres:// URL.', 'Name a new database.');
  if (!isAbsolute(store) || !existsSync(store)) {
    const hint = 'Run it with the config that still names the file. From PostgreSQL, use `backup` and `restore`.';
    throw new LongreinError('invalid_config', 'The `store` is not a SQLite file that exists.', hint);
  }
  const target = `${parsed.host}${parsed.pathname}`;
  const { keys, file: keyFile } = checkStoreKey(store, key);
  const declared = stepsOf(plugins);
  const source = new SqlStore(await openDatabase(store, clock, declared));
  let mayThaw = false;
  try {
    await Keyring.open(source, keys, clock);
    // A move that was cut off starts over. One to another place would leave two stores that do the same runs.
    const earlier = await source.readSetting(CLOSED.moved);
    if (earlier && Buffer.from(earlier).toString() !== target) throw storeMoved(earlier);

    const steps = await readSteps(source.database);
    // Nothing is frozen until the target has proved to be there and empty.
    async function* batches() {
      if (!earlier) await freeze(source.database, target);
      mayThaw = true;
      yield* readTables(store, steps);
    }
    const arrival = await fillStore(url, { format: FORMAT, steps, keys, batches: batches() }, declared, clock);
    const { rows, database, journal } = arrival;
    try {
      await database.query(deleteSetting(CLOSED.moved));
      await recordAudit(arrival, { who: 'operator', action: 'store.move', object: target, verdict: 'done' });
      attachArchive?.(journal);
      const { problems } = await verifyChains(journal);
      const hasList = erasureList && isAbsolute(erasureList.where) && (await source.readSetting(BACKUP_MARK));
      // Even if this fails, the target may be open by now.
      mayThaw = false;
      await arrival.admitNodes();
      return { rows, problems, keyFile, erasures: hasList ? erasureList.where : undefined };
    } finally {
      await database.close();
    }
  } finally {
    if (mayThaw) await thaw(source.database);
    await source.close();
  }
}
