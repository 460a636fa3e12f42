// Moves idle sessions to the archive: list the object, write it, read it back, and then swap rows for pointers in one
// commit. Until that commit the tables have everything, so a crash leaves at most an object that nothing uses.
import { randomBytes } from 'node:crypto';
import { LongreinError } from '../../../base/errors.ts';
import type { Archive } from '../../journal/archive.ts';
import { sameBytes } from '../../journal/chain.ts';
import type { Bytes } from '../../journal/store.ts';
import { copiedAtMs } from '../backup/copied.ts';
import { tablesOf } from '../batches.ts';
import type { Database } from '../database.ts';
import { IS_IDLE } from '../retention.ts';
import { selectRecords } from '../sql-store.ts';
import { type Sql, sql } from '../sql.ts';
import { LONGEST_POINTER, objectPath, packPart, type Part } from './part.ts';

const SESSIONS_PER_OBJECT = 500;
const OBJECT_BYTES = 16 * 2 ** 20;
const RECORDS_PER_PART = 1000;
const PART_BYTES = 4 * 2 ** 20;
const SESSIONS_AT_ONCE = 4;
const OBJECTS_PER_CHECK = 100;
/** More than one, so that a single lost object does not stop the archiving. */
const OBJECTS_PROBED = 5;

type Due = {
  id: string;
  seq: number;
  archivedSeq: number;
  head: Bytes;
  epoch: number;
  posted: number;
  sinceMs: number;
};
type Packed = { due: Due; seq: number; snapshotSeq: number | null; key: Bytes | null; packed: Bytes };
type Side = { kind: 'views' | 'effects' | 'snapshot'; id: string; seq: number; view: Bytes; words: Bytes | null };

const HAS_VIEW = sql`length(view) > ${LONGEST_POINTER}`;
const IS_USED = sql`EXISTS (SELECT 1 FROM longrein_archive_parts WHERE object = o.name)`;

export class ArchiveMover {
  readonly #database: Database;
  readonly #archive: Archive;

  constructor(database: Database, archive: Archive) {
    this.#database = database;
    this.#archive = archive;
  }

  /** Archives what was last written before `beforeMs`. After each object, it yields how many parts it has moved. */
  async *move(beforeMs: number, checkAtMs: number): AsyncGenerator<number> {
    for (let fromMs = 0; ;) {
      const due = await this.#database.query<Due>(sql`
        SELECT id, seq, archived_seq AS "archivedSeq", head, epoch, posted, hot_since AS "sinceMs"
        FROM longrein_sessions AS s WHERE hot_since >= ${fromMs} AND hot_since < ${beforeMs} AND ${IS_IDLE}
        ORDER BY hot_since LIMIT ${SESSIONS_PER_OBJECT}`);
      if (!due[0]) return;
      if (fromMs === 0) await this.#checkPlace();
      const moved = await this.#store(await this.#packSome(due), checkAtMs);
      // All of them have come back to life, or another worker is ahead.
      if (moved === 0) return;
      fromMs = Math.floor(due[0].sinceMs);
      yield moved;
    }
  }

  /** Deletes the objects that were unused at their last check too. The others are next checked at `checkAtMs`. */
  async deleteUnused(nowMs: number, checkAtMs: number): Promise<void> {
    const isKept = sql`created_at <= ${await copiedAtMs(this.#database)} OR ${IS_USED}`;
    for (;;) {
      const rows = await this.#database.query<{ name: string; isDead: number }>(sql`
        SELECT name, CASE WHEN ${isKept} THEN 0 ELSE is_unused END AS "isDead" FROM longrein_archive_objects AS o
        WHERE check_at <= ${nowMs} ORDER BY check_at LIMIT ${OBJECTS_PER_CHECK}`);
      if (rows.length === 0) return;
      for (const { name, isDead } of rows) {
        if (isDead) await this.#archive.objects.delete(objectPath(name));
        await this.#database.query(
          isDead
            ? sql`DELETE FROM longrein_archive_objects WHERE name = ${name}`
            : sql`UPDATE longrein_archive_objects AS o SET check_at = ${checkAtMs},
                is_unused = CASE WHEN ${isKept} THEN 0 ELSE 1 END WHERE name = ${name}`,
        );
      }
    }
  }

  /** What went to an unmounted folder, or to one that only this node has, would be lost with the node. */
  async #checkPlace(): Promise<void> {
    const { objects } = this.#archive;
    const earlier = await this.#database.query<{ name: string }>(sql`
      SELECT name FROM longrein_archive_objects AS o WHERE ${IS_USED} ORDER BY check_at DESC LIMIT ${OBJECTS_PROBED}`);
    if (earlier.length === 0) return;
    for (const { name } of earlier) if (await objects.get(objectPath(name), { start: 0, size: 1 })) return;
    throw new LongreinError(
      'store_unavailable',
      `${objects.where} lacks what this store has archived before, so nothing more was moved there.`,
      'Give every node the same `archive`, and check that a folder is mounted. To change the place, copy `archive/` there first.',
    );
  }

  async #packSome(sessions: readonly Due[]): Promise<Packed[]> {
    const [queue, parts] = [sessions.values(), [] as Packed[]];
    let bytes = 0;
    const packNext = async (): Promise<void> => {
      for (const due of queue) {
        const { seq, part } = await this.#read(due);
        const { key, packed } = packPart(this.#archive.key, due.id, seq, part);
        parts.push({ due, seq, snapshotSeq: part.snapshot?.seq ?? null, key, packed });
        if ((bytes += packed.length) >= OBJECT_BYTES) return;
      }
    };
    await Promise.all(Array.from({ length: SESSIONS_AT_ONCE }, packNext));
    return parts;
  }

  /** A long session goes in several parts, and the last has its views and its snapshot. */
  async #read({ id, seq: lastSeq, archivedSeq }: Due): Promise<{ seq: number; part: Part }> {
    const next = sql`FROM longrein_records WHERE session = ${id} AND seq > ${archivedSeq} AND seq <= ${lastSeq}`;
    const sums = sql`SELECT seq, sum(length(payload)) OVER (ORDER BY seq) AS bytes ${next} ORDER BY seq LIMIT ${RECORDS_PER_PART}`;
    const full = sql`SELECT min(seq) FROM (${sums}) AS sums WHERE bytes >= ${PART_BYTES}`;
    const records = await selectRecords(
      this.#database,
      sql`${next} AND seq <= coalesce((${full}), ${lastSeq}) ORDER BY seq LIMIT ${RECORDS_PER_PART}`,
    );
    const part: Part = { records, views: new Map(), effects: new Map(), words: new Map() };
    const seq = records.at(-1)?.seq ?? lastSeq;
    if (seq < lastSeq) return { seq, part };
    const ofSession = sql`(name_id, owner) = (SELECT name_id, owner FROM longrein_sessions WHERE id = ${id}) AND ${HAS_VIEW}`;
    const sides = await this.#database.query<Side>(sql`
      SELECT 'effects' AS kind, id, 0 AS seq, view, words FROM longrein_effects WHERE made_in = ${id} AND ${HAS_VIEW}
      UNION ALL SELECT 'views', id, 0, view, NULL FROM longrein_runs WHERE ${ofSession}
      UNION ALL SELECT 'views', id, 0, view, NULL FROM longrein_waits WHERE ${ofSession}
      UNION ALL SELECT 'snapshot', version, seq, payload, NULL FROM longrein_snapshots
        WHERE session = ${id} AND seq = (SELECT max(seq) FROM longrein_snapshots WHERE session = ${id})`);
    for (const side of sides) {
      if (side.kind === 'snapshot') part.snapshot = { seq: side.seq, version: side.id, payload: side.view };
      else part[side.kind].set(side.id, side.view);
      if (side.words) part.words.set(side.id, side.words);
    }
    return { seq, part };
  }

  async #store(parts: readonly Packed[], checkAtMs: number): Promise<number> {
    const { objects } = this.#archive;
    const [name, object] = [randomBytes(10).toString('hex'), Buffer.concat(parts.map(({ packed }) => packed))];
    await this.#database.query(
      sql`INSERT INTO longrein_archive_objects VALUES (${name}, ${checkAtMs}, 0, longrein_now())`,
    );
    await objects.put(objectPath(name), object);
    const stored = await objects.get(objectPath(name));
    if (!stored || !sameBytes(stored, object)) {
      const problem = `${objects.where} does not give back what was just written. Nothing was archived.`;
      throw new LongreinError('store_unavailable', problem, 'Check the storage. Workers try again by themselves.');
    }
    const results = await this.#database.transaction([...this.#addParts(name, parts), ...this.#dropMoved(name)]);
    return results.at(-1)?.length ?? 0;
  }

  /** Only for the sessions that are as they were read, which it locks. Every write needs a claim or a post first. */
  #addParts(object: string, parts: readonly Packed[]): Sql[] {
    let start = 0;
    const rows = parts.map(({ due, seq, snapshotSeq, key, packed: { length } }) => {
      const place = [seq, (start += length) - length, length, snapshotSeq];
      return [due.id, ...place, key, due.head, due.epoch, due.posted, due.archivedSeq];
    });
    const [int, bytes] = ['integer', 'bytes'] as const;
    const lock = this.#database.dialect === 'postgres' ? sql`FOR UPDATE OF s SKIP LOCKED` : sql``;
    return tablesOf(this.#database, ['text', int, int, int, int, bytes, bytes, int, int, int], rows).map(
      (table) => sql`
        INSERT INTO longrein_archive_parts (session, seq, start, size, snapshot_seq, content_key, object)
        SELECT column1, column2, column3, column4, column5, column6, ${object}
        FROM ${table} JOIN longrein_sessions AS s ON s.id = column1
        WHERE (s.head, s.epoch, s.posted, s.archived_seq) = (column7, column8, column9, column10) AND s.holder IS NULL
          AND EXISTS (SELECT 1 FROM longrein_archive_objects WHERE name = ${object} AND is_unused = 0) ${lock}`,
    );
  }

  #dropMoved(object: string): Sql[] {
    const digits = sql`CAST(p.seq AS text)`;
    const pointer =
      this.#database.dialect === 'postgres' ? sql`convert_to(${digits}, 'UTF8')` : sql`CAST(${digits} AS BLOB)`;
    const parts = sql`longrein_archive_parts AS p`;
    const whole = sql`${parts} JOIN longrein_sessions AS s ON s.id = p.session AND s.seq = p.seq WHERE p.object = ${object}`;
    const ofSession = sql`t.name_id = s.name_id AND t.owner = s.owner AND ${HAS_VIEW}`;
    return [
      sql`DELETE FROM longrein_records WHERE (session, seq) IN (
        SELECT r.session, r.seq FROM ${parts} JOIN longrein_sessions AS s ON s.id = p.session
        JOIN longrein_records AS r ON r.session = p.session AND r.seq > s.archived_seq AND r.seq <= p.seq
        WHERE p.object = ${object})`,
      sql`DELETE FROM longrein_snapshots WHERE session IN (SELECT p.session FROM ${whole})`,
      sql`UPDATE longrein_runs AS t SET view = ${pointer} FROM ${whole} AND ${ofSession}`,
      sql`UPDATE longrein_waits AS t SET view = ${pointer} FROM ${whole} AND ${ofSession}`,
      sql`UPDATE longrein_effects AS t SET view = ${pointer}, words = NULL FROM ${whole} AND t.made_in = s.id AND ${HAS_VIEW}`,
      sql`UPDATE longrein_sessions SET archived_seq = p.seq FROM ${parts} WHERE p.object = ${object} AND id = p.session RETURNING id`,
    ];
  }
}
