import { closeSync, existsSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { type Clock, systemClock } from '../../base/clock.ts';
import { LongreinError } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { Keyring } from '../journal/keyring.ts';
import type { Database } from './database.ts';
import { findMasterKey, type MasterKeySource } from './master-key.ts';
import { type Step, stepsOf, type Wanted } from './migrations.ts';
import { SqlStore } from './sql-store.ts';

const STORE_FOLDER = '.longrein';
export const DEFAULT_STORE = join(STORE_FOLDER, 'longrein.db');

/** The settings that close a store to every node. */
export const CLOSED = { unfinished: 'copy-unfinished', moved: 'moved-to' };

export const isPostgres = (location: string): boolean => /^postgres(ql)?:\/\//i.test(location);

/** Makes a file path absolute, and refuses what is neither a path nor a URL that we know. */
export function resolveStore(location: string, folder: string): string {
  if (location === ':memory:' || isPostgres(location)) return location;
  // Two letters at least, since C:\ starts a path.
  const scheme = /^([a-z][a-z+]+):/i.exec(location)?.[1];
  if (scheme === undefined) return resolve(folder, location);
  throw new LongreinError(
    'invalid_config',
    `The store starts with "${scheme}:", which is not a kind of store.`,
    "Use a plain file path, ':memory:' or postgres://USER:PASSWORD@HOST:5432/DATABASE.",
  );
}

/** Without a URL's password and options. */
export function showStore(location: string): string {
  const url = isPostgres(location) && URL.parse(location);
  return url ? `${url.protocol}//${url.host}${url.pathname}` : isPostgres(location) ? 'the PostgreSQL store' : location;
}

function prepareFile(path: string): void {
  if (existsSync(path)) return;
  const folder = dirname(path);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (basename(folder) === STORE_FOLDER) writeFileSync(join(folder, '.gitignore'), '*\n');
  closeSync(openSync(path, 'a', 0o600));
}

/** Gives the store the `steps` that it lacks. */
export async function openDatabase(
  location: string,
  clock: Clock,
  steps: Wanted = stepsOf(),
  log: Log = () => {},
): Promise<Database> {
  if (isPostgres(location)) {
    const { PostgresDatabase } = await import('./postgres/database.ts');
    return PostgresDatabase.open(location, steps, log);
  }
  const { SqliteDatabase, sqliteUnavailable } = await import('./sqlite/database.ts');
  try {
    if (location !== ':memory:') prepareFile(location);
  } catch (error) {
    throw sqliteUnavailable(location, error);
  }
  return SqliteDatabase.open(location, steps, clock);
}

/** Throws if the key is malformed, or missing where none can be made. */
export function checkStoreKey(location: string, key: string | undefined): MasterKeySource {
  return findMasterKey(key, isPostgres(location) ? 'shared' : location === ':memory:' ? 'memory' : { file: location });
}

export const storeMoved = (target: Uint8Array): LongreinError =>
  new LongreinError(
    'store_closed',
    `The store has been moved to PostgreSQL at ${Buffer.from(target).toString()}.`,
    'Set `store` to that database. If the move was cut off, run it again.',
  );

async function refuseIfClosed(store: SqlStore): Promise<void> {
  const [unfinished, moved] = await Promise.all([CLOSED.unfinished, CLOSED.moved].map((it) => store.readSetting(it)));
  if (moved && !unfinished) throw storeMoved(moved);
  if (!unfinished) return;
  const hint = 'Let it finish. If it was cut off or refused, run it again.';
  throw new LongreinError('store_closed', 'A restore or a move into this store has not finished.', hint);
}

/** On PostgreSQL that is the database's, unless a test has put in its own. */
export async function clockOf(database: Database, given: Clock, log: Log = () => {}): Promise<Clock> {
  if (database.dialect !== 'postgres' || given !== systemClock) return given;
  const { DatabaseClock } = await import('./postgres/clock.ts');
  return new DatabaseClock(database, log).sync();
}

/** `location` is as `resolveStore` gives it. */
export async function openStore(location: string, key: string | undefined, clock: Clock, log?: Log, steps?: Step[]) {
  const { keys } = checkStoreKey(location, key);
  const store = new SqlStore(await openDatabase(location, clock, steps, log));
  try {
    // In this order: a copy commits the keys and its mark together.
    const keyring = await Keyring.open(store, keys, clock);
    await refuseIfClosed(store);
    return { store, keyring };
  } catch (error) {
    await store.close();
    throw error;
  }
}
