import { createHmac, hash, type KeyObject } from 'node:crypto';
import type { Bytes, JournalRecord, Store } from './store.ts';

/** A position in a session's journal: the number of records, and the last one's MAC. */
export type Head = { seq: number; head: Bytes };

export const EMPTY_HEAD: Head = { seq: 0, head: new Uint8Array() };

const RECORDS_PER_READ = 500;

export const recordPlace = (session: string, seq: number): string => `record/${session}/${seq}`;

export const sameBytes = (a: Bytes, b: Bytes): boolean => Buffer.compare(a, b) === 0;

/** The chain covers the payload's digest, not the payload, so a blanked record still verifies. */
export function macOf(key: KeyObject, session: string, previous: Bytes, record: Omit<JournalRecord, 'mac'>): Buffer {
  const digest = record.payload ? hash('sha256', record.payload, 'buffer') : (record.digest ?? '');
  return createHmac('sha256', key)
    .update(`${session}/${record.seq}/${record.atMs}/${record.kind}/`)
    .update(previous)
    .update(digest)
    .digest();
}

export class BrokenChain extends Error {
  readonly seq: number;

  constructor(seq: number, problem: string) {
    super(problem);
    this.seq = seq;
  }
}

/**
 * Reads the records after `from` up to `to`, and throws `BrokenChain` at the first one that is not as written.
 * A batch ends at `pauseSeq`, for a reader who is likely to stop there.
 */
export async function* walkChain(
  store: Pick<Store, 'readRecords'>,
  key: KeyObject,
  session: string,
  from: Head,
  to: Head,
  pauseSeq = to.seq,
): AsyncGenerator<JournalRecord[]> {
  let { seq, head } = from;
  let unexplainedBlank: number | undefined;
  while (seq < to.seq) {
    const endSeq = seq < pauseSeq ? Math.min(pauseSeq, to.seq) : to.seq;
    const records = await store.readRecords(session, seq, Math.min(RECORDS_PER_READ, endSeq - seq));
    if (records.length === 0) throw new BrokenChain(seq + 1, 'is missing');
    for (const [index, record] of records.entries()) {
      const isNext = record.seq === ++seq;
      if (!isNext || !sameBytes(macOf(key, session, head, record), record.mac)) {
        // What comes before the break is genuine, and the audit still shows it.
        if (index > 0) yield records.slice(0, index);
        throw new BrokenChain(seq, isNext ? 'was changed or moved' : 'is missing');
      }
      head = record.mac;
      if (record.kind === 'deletion') unexplainedBlank = undefined;
      else if (!record.payload) unexplainedBlank ??= seq;
    }
    yield records;
  }
  if (unexplainedBlank) throw new BrokenChain(unexplainedBlank, 'was blanked with no deletion on record');
  if (!sameBytes(head, to.head)) throw new BrokenChain(seq, "is not the session's last record");
}
