// The audit in time order, newest first. Journals are read from the last written back, and their records merged.
import type { SessionRow } from '../../kernel/journal/store.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { AuditRecord } from '../../kernel/runtime/audit-entry.ts';
import { lastWritten } from '../../kernel/stores/sessions.ts';
import { AuditReader, fits, type Reading } from './records.ts';

/** `next` is the next page's `before`, and is absent at the end. */
export type AuditPage = { records: AuditRecord[]; next?: string };

const JOURNALS_PER_LOOK = 200;
/** The page of a rare filter comes back short after this many, so that no request takes long. */
const JOURNALS_PER_PAGE = 1000;
const ALL = 2 ** 31 - 1;

/** Sorts as the records happened: by time, and then by place in the journal. */
const placeOf = ({ at, id }: AuditRecord): string =>
  `${at} ${id.replaceAll(/(?<=[/.])\d+/g, (digits) => digits.padStart(10, '0'))}`;

const timeOf = (place: string): number => Date.parse(place.split(' ')[0]!);

/** Each journal that may have records before `untilMs`, once. */
async function* journalsOf({ runtime, database }: Host, { scope, sinceMs = 0 }: Reading, untilMs: number) {
  const seen = new Set<string>();
  const look = (fromMs: number, limit: number, after?: SessionRow) =>
    runtime.operate(() => lastWritten(database, { scope, sinceMs: fromMs, untilMs, limit, after }));
  let [page, moved]: [SessionRow[], SessionRow[]] = [await look(sinceMs, JOURNALS_PER_LOOK), []];
  for (let topMs = page[0]?.updatedAtMs ?? 0; ; topMs = moved[0]?.updatedAtMs ?? topMs) {
    for (const row of [...moved, ...page]) if (seen.size < seen.add(row.id).size) yield row;
    if (page.length < JOURNALS_PER_LOOK) return;
    page = await look(sinceMs, JOURNALS_PER_LOOK, page.at(-1));
    // A journal that has been written meanwhile has moved to the front.
    moved = await look(topMs, ALL);
  }
}

/** Before each journal, the records that are newer than all of its own, and the place that this has reached. */
async function* merged(host: Host, reading: Reading, before = '~') {
  const untilMs = Math.min(reading.untilMs ?? Number.MAX_SAFE_INTEGER, timeOf(before) + 1 || Infinity);
  const reader = new AuditReader(host, reading);
  let [reached, held]: [string, [place: string, record: AuditRecord][]] = [before, []];
  function takeFrom(floor: string): AuditRecord[] {
    const { ready = [], rest = [] } = Object.groupBy(held, ([place]) => (place >= floor ? 'ready' : 'rest'));
    held = rest;
    return ready.toSorted(([a], [b]) => (a < b ? 1 : -1)).map(([, record]) => record);
  }
  for await (const row of journalsOf(host, reading, untilMs)) {
    const floor = `${new Date(Math.floor(row.updatedAtMs) + 1).toISOString().slice(0, -1)}000Z`;
    if (floor < reached) reached = floor;
    if (reached < before) yield { records: takeFrom(reached), reached };
    if (reading.signal?.aborted) return;
    const { records } = await host.runtime.operate(() => reader.read({ ...row, readSeq: 0 }));
    for (const record of records)
      if (fits(reading, record) && placeOf(record) < reached) held.push([placeOf(record), record]);
  }
  yield { records: takeFrom(''), reached: undefined };
}

export async function* newestFirst(host: Host, reading: Reading): AsyncGenerator<AuditRecord> {
  for await (const { records } of merged(host, reading)) yield* records;
}

export async function pageOf(host: Host, reading: Reading, limit: number, before?: string): Promise<AuditPage> {
  let [records, journals]: [AuditRecord[], number] = [[], 0];
  for await (const { records: more, reached } of merged(host, reading, before)) {
    records = records.concat(more);
    if (records.length > limit) return { records: records.slice(0, limit), next: placeOf(records[limit - 1]!) };
    if (++journals === JOURNALS_PER_PAGE) return { records, next: reached };
  }
  return { records };
}
