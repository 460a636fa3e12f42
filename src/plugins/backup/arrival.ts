// Filling a new store. It stays closed to every node until all that belongs to the copy has been done.
import { randomBytes } from 'node:crypto';
import type { Clock } from '../../base/clock.ts';
import { LongreinError } from '../../base/errors.ts';
import { Journal } from '../../kernel/journal/journal.ts';
import { Keyring } from '../../kernel/journal/keyring.ts';
import type { MasterKeys } from '../../kernel/journal/system-keys.ts';
import { type Batch, writeTables } from '../../kernel/stores/backup/tables.ts';
import type { Database } from '../../kernel/stores/database.ts';
import { MIGRATIONS, upgradeScript } from '../../kernel/stores/migrations.ts';
import { CLOSED, openDatabase } from '../../kernel/stores/open.ts';
import { SqlStore } from '../../kernel/stores/sql-store.ts';
import { sql } from '../../kernel/stores/sql.ts';

export type Arrival = { rows: number; journal: Journal; database: Database; admitNodes: () => Promise<void> };

type Source = { format: number; keys: MasterKeys; batches: AsyncIterable<Batch> };

/** The caller closes `database`. */
export async function fillStore(location: string, { format, keys, batches }: Source, clock: Clock): Promise<Arrival> {
  if (location === ':memory:')
    throw new LongreinError('invalid_config', 'The store is in memory.', 'Set `store` to a new file or database.');
  // Refuses a format that is too new. An older one gets the tables of its time, and is migrated with its rows in them.
  upgradeScript('sqlite', format, MIGRATIONS);
  await (await openDatabase(location, clock, MIGRATIONS.slice(0, format))).close();
  const unfinished = { name: CLOSED.unfinished, value: randomBytes(12) };
  // The mark alone first. Or a copy that is cut off would leave an empty store, which a node would serve.
  await writeTables(location, [], unfinished);
  const rows = await writeTables(location, batches, unfinished);

  const database = await openDatabase(location, clock);
  async function admitNodes(): Promise<void> {
    const [ours] = await database.transaction([
      sql`DELETE FROM longrein_settings WHERE name = ${unfinished.name} AND value = ${unfinished.value} RETURNING name`,
    ]);
    if (!ours?.length)
      throw new LongreinError('store_closed', 'Another restore or move has taken the target over.', 'Let it finish.');
  }
  try {
    const store = new SqlStore(database);
    // Whoever held these leases held them in another store.
    for (const holder of await store.holders()) await store.expire(holder);
    return { rows, database, journal: new Journal(store, await Keyring.open(store, keys, clock), clock), admitNodes };
  } catch (error) {
    await database.close();
    throw error;
  }
}
