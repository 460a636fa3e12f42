// Reads through to the archive, so that nobody above the store knows where a record lies. It writes nothing back.
import { LRUCache } from 'lru-cache';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import type { Archive } from '../../journal/archive.ts';
import type { Bytes, JournalRecord, Snapshot } from '../../journal/store.ts';
import type { Database } from '../database.ts';
import { type Sql, sql } from '../sql.ts';
import { LONGEST_POINTER, objectPath, type Part, type PartRow, unpackPart } from './part.ts';

const PARTS_AT_ONCE = 16;
const CACHED_BYTES = 64 * 2 ** 20;
/** Long enough for one request's reads, and short enough that a check of the store sees the object itself. */
const CACHED_MS = 2000;

type Viewed = { id: string; session: string | null; view: Bytes | null; words?: Bytes | null };

export class ArchiveReader {
  readonly #archive: () => Archive | undefined;
  readonly #database: Database;
  readonly #parts = new LRUCache<string, Promise<Part>>({ maxSize: CACHED_BYTES, ttl: CACHED_MS, ttlAutopurge: true });

  constructor(database: Database, archive: () => Archive | undefined) {
    this.#archive = archive;
    this.#database = database;
  }

  /** It may give fewer than `limit` although there are more. */
  async records(session: string, afterSeq: number, limit: number): Promise<JournalRecord[]> {
    const rows = await this.#rows(session, sql`seq > ${afterSeq} ORDER BY seq LIMIT ${PARTS_AT_ONCE}`);
    const needed = rows.filter((_, index) => (rows[index - 1]?.seq ?? afterSeq) < afterSeq + limit);
    const parts = await Promise.all(needed.map((row) => this.#open(row)));
    return parts.flatMap(({ records }) => records.filter(({ seq }) => seq > afterSeq)).slice(0, limit);
  }

  async snapshot(session: string, version: string): Promise<Snapshot | undefined> {
    const [row] = await this.#rows(
      session,
      sql`snapshot_seq IS NOT NULL AND content_key IS NOT NULL ORDER BY seq DESC LIMIT 1`,
    );
    const snapshot = row && (await this.#open(row)).snapshot;
    return snapshot?.version === version ? snapshot : undefined;
  }

  /** Gives rows of runs, waits or effects their archived views back. */
  async withViews<Row extends Viewed>(rows: Row[]): Promise<Row[]> {
    const archived = rows.filter(({ view }) => view && view.length <= LONGEST_POINTER);
    const queue = archived.values();
    const fillNext = async (): Promise<void> => {
      for (const row of queue) await this.#fill(row);
    };
    await Promise.all(archived.slice(0, PARTS_AT_ONCE).map(fillNext));
    return rows;
  }

  /** A pointer that leads nowhere stays, and fails to unseal like any other changed view. */
  async #fill(row: Viewed): Promise<void> {
    const seq = Number.parseInt(new TextDecoder().decode(row.view ?? undefined), 10) | 0;
    const [found] = await this.#rows(row.session ?? '', sql`seq = ${seq}`);
    if (!found) return;
    const { views, effects, words } = await this.#open(found);
    row.view = ('words' in row ? effects : views).get(row.id) ?? row.view;
    if ('words' in row) row.words = words.get(row.id) ?? null;
  }

  #rows(session: string, which: Sql): Promise<PartRow[]> {
    return this.#database.query(sql`
      SELECT session, seq, object, start, size, content_key AS key FROM longrein_archive_parts
      WHERE session = ${session} AND ${which}`);
  }

  #open(row: PartRow): Promise<Part> {
    const name = `${row.session}/${row.seq}/${row.object}/${row.key?.join()}`;
    const cached = this.#parts.get(name);
    if (cached) return cached;
    const part = this.#fetch(row);
    this.#parts.set(name, part, { size: Math.max(1, row.size) });
    part.catch(() => this.#parts.delete(name));
    return part;
  }

  async #fetch(row: PartRow): Promise<Part> {
    const archive = this.#archive();
    if (!archive) {
      const hint = 'Give every node the `archive` that it was moved with.';
      throw new LongreinError('store_unavailable', 'The session is archived, and no archive is configured.', hint);
    }
    const { objects, key } = archive;
    const path = objectPath(row.object);
    // An outage of the archive is one of the store, which runs wait out.
    const packed = await objects.get(path, row).catch((cause: unknown) => {
      const hint = `Check that ${objects.where} can be read, and try again.`;
      throw new LongreinError('store_unavailable', `The archive cannot be read: ${messageOf(cause)}`, hint, { cause });
    });
    const part = packed && unpackPart(key, row, packed);
    if (part) return part;
    const fault = packed ? 'was changed or damaged after it was written' : 'is missing';
    const hint = `${packed ? '' : 'Check that `archive` names the right place, and that a folder is mounted. '}A backup does not hold the archive, so put the object back from its versions or its replica.`;
    throw new LongreinError('store_corrupt', `The object ${path} in ${objects.where} ${fault}.`, hint);
  }
}
