// A new master key wraps the same keys again, so no record is rewritten. It works beside running processes, and can be
// cut off at any point: until the last step, the new master key also opens the old one.
import { createSecretKey } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { sleep } from '../../base/clock.ts';
import { seal, unseal } from '../journal/cipher.ts';
import type { Journal } from '../journal/journal.ts';
import { keyPlace, KEYS_TRUSTED_MS } from '../journal/keyring.ts';
import type { Bytes, KeyRow } from '../journal/store.ts';
import { SYSTEM_KEYS, type SystemKeys, wrapSystemKeys } from '../journal/system-keys.ts';
import type { Database } from './database.ts';
import { sql } from './sql.ts';

const KEYS_PER_COMMIT = 500;

async function rewrapUsersKeys(database: Database, { master, outgoing = master }: SystemKeys): Promise<number> {
  let count = 0;
  for (let after: string | undefined = ''; after !== undefined;) {
    const rows: KeyRow[] = await database.query(
      sql`SELECT id, wrapped FROM longrein_keys WHERE id > ${after} ORDER BY id LIMIT ${KEYS_PER_COMMIT}`,
    );
    const updates = rows.flatMap(({ id, wrapped }) => {
      const key = unseal(outgoing, keyPlace(id), wrapped);
      // Comparing `wrapped` keeps a key that is destroyed meanwhile from coming back.
      return key
        ? sql`UPDATE longrein_keys SET wrapped = ${seal(master, keyPlace(id), key)} WHERE id = ${id} AND wrapped = ${wrapped}`
        : [];
    });
    await database.transaction(updates);
    count += updates.length;
    after = rows.at(-1)?.id;
    await setImmediate();
  }
  return count;
}

/** Returns how many users' keys it wrapped anew. */
export async function rotateMasterKey({ keyring, clock }: Journal, database: Database, newKey: Bytes) {
  const target = createSecretKey(newKey);
  let count = 0;
  for (;;) {
    const system = await keyring.refresh();
    const { wrapped, secrets, master, outgoing } = system;
    if (!outgoing && master.equals(target)) return count;
    if (outgoing) {
      await sleep(clock, KEYS_TRUSTED_MS);
      count = await rewrapUsersKeys(database, system);
    }
    const next = outgoing ? wrapSystemKeys(master, secrets) : wrapSystemKeys(target, secrets, master);
    await database.query(
      sql`UPDATE longrein_settings SET value = ${next} WHERE name = ${SYSTEM_KEYS} AND value = ${wrapped}`,
    );
  }
}
