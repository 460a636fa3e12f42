// Statements on the store's settings, for a transaction that does more.
import { type Sql, sql } from './sql.ts';

export const insertSetting = (name: string, value: Uint8Array): Sql =>
  sql`INSERT INTO longrein_settings VALUES (${name}, ${value})`;

export const putSetting = (name: string, value: Uint8Array): Sql =>
  sql`${insertSetting(name, value)} ON CONFLICT (name) DO UPDATE SET value = excluded.value`;

/** With `value`, only if it is that. It returns a row if it deleted one. */
export const deleteSetting = (name: string, value?: Uint8Array): Sql =>
  sql`DELETE FROM longrein_settings WHERE name = ${name} AND ${value ? sql`value = ${value}` : sql`TRUE`} RETURNING name`;
