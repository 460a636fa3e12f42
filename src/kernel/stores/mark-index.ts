import { DatabaseSync, type StatementSync } from 'node:sqlite';
import type { Mark } from '../journal/checkpoint.ts';

const CACHE_KIB = 65_536;

/**
 * Checkpoints come in the order of time, and journals in that of their ids. This sorts the marks of the first for the
 * second, in a temporary database that goes to disk once it outgrows its cache.
 */
export class MarkIndex {
  readonly #database = new DatabaseSync('');
  readonly #insert: StatementSync;
  readonly #select: StatementSync;

  constructor() {
    this.#database.exec(`PRAGMA cache_size = -${CACHE_KIB}; PRAGMA journal_mode = OFF; BEGIN;
      CREATE TABLE marks (journal, seq, head, at, PRIMARY KEY (journal, seq, head)) WITHOUT ROWID`);
    this.#insert = this.#database.prepare('INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?)');
    this.#select = this.#database.prepare('SELECT * FROM marks WHERE journal > ? AND journal <= ?');
  }

  readonly add = (mark: Mark): void => void this.#insert.run(...mark);

  /** By journal, after the id `after` and up to `last`, or to the end. */
  between(after: string, last = '~'): Map<string, Mark[]> {
    const marks = this.#select.all(after, last).map((row) => Object.values(row) as Mark);
    return Map.groupBy(marks, ([journal]) => journal);
  }

  close(): void {
    this.#database.close();
  }
}
