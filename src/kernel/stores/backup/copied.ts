// A store that was restored or copied shares its bucket, its archive and its list of erasures with the store that it came
// from, which may still be live. So until an operator adopts it, it deletes only the objects that it has written itself.
import type { Database } from '../database.ts';
import { deleteSetting, putSetting } from '../settings.ts';
import { sql } from '../sql.ts';

const COPIED_AT = 'copied-at';

export async function markAsCopy(database: Database, atMs: number): Promise<void> {
  await database.query(putSetting(COPIED_AT, Buffer.from(String(Math.ceil(atMs)))));
}

/** The objects from up to this time may be another store's. It is 0 for a store that is no copy, or has been adopted. */
export async function copiedAtMs(database: Database): Promise<number> {
  const [row] = await database.query<{ value: Uint8Array }>(
    sql`SELECT value FROM longrein_settings WHERE name = ${COPIED_AT}`,
  );
  return row ? Number(Buffer.from(row.value).toString()) : 0;
}

/** Returns whether it was a copy. */
export const adoptCopy = async (database: Database): Promise<boolean> =>
  (await database.query(deleteSetting(COPIED_AT))).length > 0;

export const ADOPT_HINT =
  'If it has replaced that store for good, run `longrein store adopt`. Never run that on a practice copy.';
