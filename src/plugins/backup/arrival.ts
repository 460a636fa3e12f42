// Filling a new store. It stays closed to every node until all that belongs to the copy has been done.
import { randomBytes } from 'node:crypto';
import type { Clock } from '../../base/clock.ts';
import { LongreinError } from '../../base/errors.ts';
import { Journal } from '../../kernel/journal/journal.ts';
import { Keyring } from '../../kernel/journal/keyring.ts';
import type { MasterKeys } from '../../kernel/journal/system-keys.ts';
import { type Batch, writeTables } from '../../kernel/stores/backup/tables.ts';
import type { Database } from '../../kernel/stores/database.ts';
import { inFormat1, refuseIfTooNew, type Step, stepsOf } from '../../kernel/stores/migrations.ts';
import { clockOf, CLOSED, openDatabase } from '../../kernel/stores/open.ts';
import { WHEREABOUTS } from '../../kernel/stores/postgres/whereabouts.ts';
import { deleteSetting } from '../../kernel/stores/settings.ts';
import { SqlStore } from '../../kernel/stores/sql-store.ts';

export type Arrival = { rows: number; journal: Journal; database: Database; admitNodes: () => Promise<void> };

type Source = { format: number; steps?: Step[]; keys: MasterKeys; batches: AsyncIterable<Batch> };

/** `declared` are the steps of this deployment. The caller closes `database`. */
export async function fillStore(
  location: string,
  { format, steps, keys, batches }: Source,
  declared: Step[],
  clock: Clock,
): Promise<Arrival> {
  if (location === ':memory:')
    throw new LongreinError('invalid_config', 'The store is in memory.', 'Set `store` to a new file or database.');
  refuseIfTooNew(format);
  // A store that is there already must not be migrated by a copy that it then refuses.
  await (await openDatabase(location, clock, { ifNew: inFormat1(stepsOf()) })).close();
  const unfinished = { name: CLOSED.unfinished, value: randomBytes(12) };
  // The mark alone first. Or a copy that is cut off would leave an empty store, which a node would serve.
  await writeTables(location, [], unfinished);
  // The rows get the tables of their time, and are migrated in them.
  const rows = await writeTables(location, batches, unfinished, steps ?? inFormat1(declared));

  const database = await openDatabase(location, clock, declared);
  async function admitNodes(): Promise<void> {
    const [ours] = await database.transaction([deleteSetting(unfinished.name, unfinished.value)]);
    if (!ours?.length)
      throw new LongreinError('store_closed', 'Another restore or move has taken the target over.', 'Let it finish.');
  }
  try {
    const store = new SqlStore(database);
    // Whoever held these leases held them in another store.
    for (const holder of await store.holders()) await store.expire(holder);
    await database.query(deleteSetting(WHEREABOUTS));
    const journal = new Journal(store, await Keyring.open(store, keys, clock), await clockOf(database, clock));
    return { rows, database, journal, admitNodes };
  } catch (error) {
    await database.close();
    throw error;
  }
}
