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
  readonly #name: StatementSync;
  readonly #names: StatementSync;

  constructor() {
    this.#database.exec(`PRAGMA cache_size = -${CACHE_KIB}; PRAGMA journal_mode = OFF; BEGIN;
      CREATE TABLE marks (journal, seq, head, at, PRIMARY KEY (journal, seq, head)) WITHOUT ROWID;
      CREATE TABLE journals (id PRIMARY KEY) WITHOUT ROWID`);
    this.#insert = this.#database.prepare('INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?)');
    this.#select = this.#database.prepare('SELECT * FROM marks WHERE journal > ? AND journal <= ?');
    this.#name = this.#database.prepare('INSERT OR IGNORE INTO journals VALUES (?)');
    this.#names = this.#database.prepare('SELECT id FROM journals WHERE id > ? ORDER BY id LIMIT ?');
  }

  readonly add = (mark: Mark): void => void this.#insert.run(...mark);

  /** A journal that is to be read, where not all are. */
  want(id: string): void {
    this.#name.run(id);
  }

  wanted(after: string, limit: number): string[] {
    return this.#names.all(after, limit).map(({ id }) => String(id));
  }

  /** By journal, after the id `after` and up to `last`, or to the end. */
  between(after: string, last = '~'): Map<string, Mark[]> {
    const marks = this.#select.all(after, last).map((row) => Object.values(row) as Mark);
    return Map.groupBy(marks, ([journal]) => journal);
  }

  close(): void {
    this.#database.close();
  }
}
