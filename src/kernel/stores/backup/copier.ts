import type { Dialect } from '../database.ts';
import type { SqlValue } from '../sql.ts';

export type Row = SqlValue[];

/** One connection of its own, which holds one transaction for as long as a copy takes. */
export interface Copier {
  readonly dialect: Dialect;
  /** With `read`, all that follows sees one moment. With `write`, no other writer gets in. */
  begin(mode: 'read' | 'write'): Promise<void>;
  /** Each of Longrein's tables, with its columns. The oldest comes first, so a row comes after those that it refers to. */
  tables(): Promise<Map<string, string[]>>;
  rows(select: string): Iterable<Row> | AsyncIterable<Row>;
  run(statement: string): Promise<void>;
  /** `into` is a table with its columns. */
  insert(into: string, rows: readonly Row[]): Promise<void>;
  commit(): Promise<void>;
  /** Rolls back what has not been committed. */
  close(): Promise<void>;
}
