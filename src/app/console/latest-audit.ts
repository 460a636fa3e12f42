// The newest audit records. An export reads journals in the order of their ids, which says nothing of their age.
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { AuditRecord } from '../../kernel/runtime/audit-entry.ts';
import { lastWritten } from '../../kernel/stores/sessions.ts';
import { AuditReader, type Reading } from '../../plugins/audit/records.ts';

const [MOST_RECORDS, MOST_JOURNALS] = [500, 1000];

const newestFirst = (a: AuditRecord, b: AuditRecord): number => Number(a.at < b.at) - Number(a.at > b.at);

/** `isWhole` is false if older records may fit too. */
export async function latestAudit(host: Host, { scope, sinceMs = 0, untilMs = Number.MAX_VALUE }: Reading, words = '') {
  const rows = await lastWritten(host.database, scope, sinceMs, untilMs, MOST_JOURNALS);
  const reader = new AuditReader(host, {});
  const fits = ({ at, action, object, verdict }: AuditRecord): boolean =>
    Date.parse(at) >= sinceMs && Date.parse(at) < untilMs && `${action} ${object} ${verdict}`.includes(words);
  let records: AuditRecord[] = [];
  for (const row of rows) {
    const oldest = records[MOST_RECORDS];
    if (oldest && Date.parse(oldest.at) > row.updatedAtMs) break;
    const found = (await reader.read({ ...row, readSeq: 0 })).records.filter(fits).toReversed();
    records = [...records, ...found].toSorted(newestFirst).slice(0, MOST_RECORDS + 1);
  }
  const isWhole = records.length <= MOST_RECORDS && rows.length < MOST_JOURNALS;
  return { records: records.slice(0, MOST_RECORDS), isWhole };
}
