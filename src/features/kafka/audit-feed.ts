import type { Message } from '../../fabric/kafka/parts.ts';
import type { AuditRecord } from '../../security/audit/entry.ts';
import { AuditReader } from '../audit/records.ts';
import type { Feed } from './publisher.ts';

/** Keyed by the journal in its id, so that the copies kept of a deleted session's records go where the others went. */
const messageOf = (record: AuditRecord): Message => ({
  key: record.id.slice(0, record.id.indexOf('/')),
  value: Buffer.from(JSON.stringify(record)),
  headers: { id: record.id },
});

/** The records that `longrein audit export` gives, one in each message. */
export const auditFeed =
  (withArguments?: boolean): Feed =>
  ({ host, marks, send }) => {
    const reader = new AuditReader(host, { follow: true, arguments: withArguments });
    host.journal.keyring.onErasure(() => reader.forget());
    return async (rows) => {
      const results = await Promise.all(rows.map((row) => reader.read(row)));
      await send(results.flatMap(({ records }) => records.map(messageOf)));
      await marks.advance(rows.filter((_, index) => results[index]?.isRead));
    };
  };
