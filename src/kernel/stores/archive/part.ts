// A part is one stretch of one session, inside an object that holds many. Its outline is what a deletion leaves, and
// keeps the chain verifiable. Its content has a key of its own, which only the part's row holds. So a deletion makes the
// content unreadable in the same commit, and no object is ever rewritten.
import { createSecretKey, hash, type KeyObject, randomBytes } from 'node:crypto';
import { seal, unseal } from '../../journal/cipher.ts';
import type { Bytes, JournalRecord, RecordKind, Snapshot } from '../../journal/store.ts';
import { type Sql, sql } from '../sql.ts';

/** By id, the sealed `views` of runs and waits, and the `effects`' views and their `words`. */
export type Views = Record<'views' | 'effects' | 'words', Map<string, Bytes>>;
export type Part = Views & { records: JournalRecord[]; snapshot?: Snapshot };
export type PartRow = { session: string; seq: number; object: string; start: number; size: number; key: Bytes | null };

type Pairs = [id: string, bytes: string][];
type Outline = {
  records: [seq: number, atMs: number, kind: RecordKind, mac: string, digest?: string][];
  effects: Pairs;
};
type Content = { payloads: (string | null)[]; views: Pairs; words: Pairs; snapshot?: [number, string, string] };

/** A view that has been archived is replaced by the digits of its part's `seq`. Anything sealed is longer. */
export const LONGEST_POINTER = 10;

export const objectPath = (name: string): string => `archive/${name}`;

export const forgetArchivedContent = (sessions: Sql): Sql =>
  sql`UPDATE longrein_archive_parts SET content_key = NULL WHERE session IN (${sessions}) AND content_key IS NOT NULL`;

const placeOf = (session: string, seq: number): string => `archive/1/${session}/${seq}`;
const text = (bytes: Bytes): string => Buffer.from(bytes).toString('base64');
const bytes = (base64: string): Buffer => Buffer.from(base64, 'base64');
const toPairs = (map: Map<string, Bytes>): Pairs => Array.from(map, ([id, value]) => [id, text(value)]);
const toMap = (pairs: Pairs = []) => new Map<string, Bytes>(pairs.map(([id, value]) => [id, bytes(value)]));

/** The length of the sealed outline, the outline, and the content. */
export function packPart(outlineKey: KeyObject, session: string, seq: number, part: Part) {
  const { records, snapshot } = part;
  const outline: Outline = {
    records: records.map(({ seq: at, atMs, kind, mac, payload, digest }) => {
      const standIn = payload ? hash('sha256', payload, 'buffer') : digest;
      return standIn ? [at, atMs, kind, text(mac), text(standIn)] : [at, atMs, kind, text(mac)];
    }),
    effects: toPairs(part.effects),
  };
  const content: Content = {
    payloads: records.map(({ payload }) => payload && text(payload)),
    views: toPairs(part.views),
    words: toPairs(part.words),
    snapshot: snapshot && [snapshot.seq, snapshot.version, text(snapshot.payload)],
  };
  const [place, key, length] = [placeOf(session, seq), randomBytes(32), Buffer.alloc(4)];
  const sealed = seal(outlineKey, place, JSON.stringify(outline));
  const hasContent = content.payloads.some(Boolean) || part.views.size + part.words.size > 0 || snapshot;
  length.writeUInt32BE(sealed.length);
  return {
    key: hasContent ? key : null,
    packed: Buffer.concat([length, sealed, seal(createSecretKey(key), place, JSON.stringify(content))]),
  };
}

/** Nothing if it is not as it was packed. Without its key, the records come blanked. */
export function unpackPart(
  outlineKey: KeyObject,
  { session, seq, size, key }: PartRow,
  given: Bytes,
): Part | undefined {
  if (given.length !== size || size < 4 || (key && key.length !== 32)) return undefined;
  const [place, packed] = [placeOf(session, seq), Buffer.from(given.buffer, given.byteOffset, given.length)];
  const end = 4 + packed.readUInt32BE();
  const plainOutline = unseal(outlineKey, place, packed.subarray(4, end));
  const plainContent = key && unseal(createSecretKey(key), place, packed.subarray(end));
  if (!plainOutline || plainContent === undefined) return undefined;
  const outline = JSON.parse(plainOutline.toString()) as Outline;
  const { payloads, views, words, snapshot } = JSON.parse(plainContent?.toString() ?? '{}') as Partial<Content>;
  return {
    records: outline.records.map(([at, atMs, kind, mac, digest], index) => {
      const payload = payloads?.[index];
      const body = payload
        ? { payload: bytes(payload), digest: null }
        : { payload: null, digest: digest ? bytes(digest) : null };
      return { seq: at, atMs, kind, mac: bytes(mac), ...body };
    }),
    effects: toMap(outline.effects),
    views: toMap(views),
    words: toMap(words),
    snapshot: snapshot && { seq: snapshot[0], version: snapshot[1], payload: bytes(snapshot[2]) },
  };
}
