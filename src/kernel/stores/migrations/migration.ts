import type { Dialect } from '../database.ts';

/** What differs between SQLite and PostgreSQL, so that a table is written once for both. */
export type ColumnTypes = {
  dialect: Dialect;
  /** Text that sorts by its bytes. */
  id: string;
  bytes: string;
  /** Milliseconds since 1970. */
  time: string;
  /** Follows the definition of a table of small rows that are found by their primary key. */
  keyed: string;
};

/**
 * One change to tables. It runs once for each store, and never changes after that.
 *
 * A table's name starts with `longrein_`. Erasing a user deletes the rows that have their pseudonym as `owner`, and
 * retention those that have an expired session's id as `session`. A table whose name ends in `_index` is one that can
 * be built again, so its rows are left out of backups.
 */
export type Migration = {
  /** Unique within its plug-in. */
  name: string;
  /** Only for Longrein's own first tables, which every store of format 1 has already. */
  format?: 1;
  script(this: void, types: ColumnTypes): string;
};
