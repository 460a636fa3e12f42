import type { Append, AppendResult, InboxEntry } from '../journal/store.ts';
import type { Sql } from './sql.ts';

export type Dialect = 'sqlite' | 'postgres';

export type Query = <Row>(statement: Sql) => Promise<Row[]>;

/**
 * What differs between SQLite and PostgreSQL. Both offer `longrein_now()`, the database's clock in milliseconds.
 * A failure of the database is thrown as `store_unavailable`.
 */
export interface Database {
  readonly dialect: Dialect;
  query: Query;
  /** For a statement that is not safe to repeat: it is not sent again after a lost connection. */
  queryOnce?: Query;
  /** All or nothing. Returns each statement's rows. */
  transaction(statements: readonly Sql[]): Promise<unknown[][]>;
  /** The two hot writes, each one round trip that leaves no lock behind if this process freezes. */
  append(appends: readonly Append[]): Promise<AppendResult[]>;
  post(messages: readonly InboxEntry[]): Promise<(number | undefined)[]>;
  /** The names of Longrein's tables that have this column. */
  tablesWith(column: string): Promise<string[]>;
  /** Gives back the space of deleted rows, and drops what copies of them it can. */
  reclaim(): Promise<void>;
  /** For a database with a pool of connections. */
  poolUse?(): { busy: number; idle: number; waiting: number };
  /** Rises with each new connection, which may be to another server. */
  connectionsMade?(): number;
  /** How long ago a statement last failed for want of the server. */
  sinceOutageMs?(): number;
  /** For PostgreSQL: how a library with connections of its own reaches the same server. */
  route?(): { config: object; isBehindPooler: boolean };
  close(): Promise<void>;
}

export const KEPT_SNAPSHOTS = 3;

/** Column types, so that a table is written once for both dialects. */
export const COLUMN_TYPES = {
  sqlite: { id: 'TEXT', bytes: 'BLOB', time: 'REAL', keyed: 'WITHOUT ROWID' },
  postgres: { id: 'text COLLATE "C"', bytes: 'bytea', time: 'double precision', keyed: '' },
} as const;
