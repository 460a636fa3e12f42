import type { User } from '../../base/identity.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { AuditRecord } from '../../kernel/runtime/audit-entry.ts';
import { AuditReader } from '../audit/records.ts';
import type { Message } from './client/parts.ts';
import type { KafkaSettings } from './config.ts';
import type { Feed } from './publisher.ts';

/** Their object is a name from the config or an id that Longrein made. */
const HAS_OWN_OBJECT = /^(run|model|tool|wait|guardrail|data|artifact|user|store|config|prompt|audit|journal)\./;
/** Their reason is in Longrein's own words. That of a refused call or of a guardrail may quote what was said. */
const HAS_OWN_REASON = /^(run|model|wait|store|journal)\./;

/**
 * No erasure reaches a topic, so it gets nothing that a user has chosen or that names one. Every field is named here, so
 * that a new one does not compile until somebody has thought of that.
 */
function pseudonymous({ runtime, journal }: Host, record: AuditRecord): AuditRecord {
  const { id, at, who, action, object, verdict, reason, subject, sensitive, tiers, via, runId, callId } = record;
  // What is refused outside a run is whatever the caller sent.
  const isOwn = HAS_OWN_OBJECT.test(action) && (verdict !== 'refused' || via !== undefined);
  // Who has erased themselves is under their pseudonym already.
  const hide = (user: Pick<User, 'id' | 'tenant'>) =>
    action === 'user.erase' && user.id === object ? user : { id: runtime.addresses.owner(user), tenant: user.tenant };
  return {
    id,
    at,
    who: typeof who === 'object' ? hide(who) : who,
    action,
    object: isOwn ? object : journal.keyring.pseudonym('object', object),
    verdict,
    reason: HAS_OWN_REASON.test(action) ? reason : undefined,
    subject: subject && hide(subject),
    session: undefined,
    sensitive,
    tiers,
    via,
    runId,
    callId,
    arguments: record.arguments,
  } satisfies Record<keyof AuditRecord, unknown>;
}

/** Keyed by the journal in its id, so that the copies kept of a deleted session's records go where the others went. */
const messageOf = (record: AuditRecord): Message => ({
  key: record.id.slice(0, record.id.indexOf('/')),
  value: Buffer.from(JSON.stringify(record)),
  headers: { id: record.id },
});

/** The records that `longrein audit export` gives, one in each message. */
export const auditFeed =
  (settings: KafkaSettings): Feed =>
  ({ host, marks, send }) => {
    const reader = new AuditReader(host, { follow: true, arguments: settings.arguments });
    const shown = (record: AuditRecord): AuditRecord => (settings.identities ? record : pseudonymous(host, record));
    host.journal.keyring.onErasure(() => reader.forget());
    return async (rows) => {
      const results = await Promise.all(rows.map((row) => reader.read(row)));
      await send(results.flatMap(({ records }) => records.map(shown).map(messageOf))).catch((error: unknown) => {
        reader.takeBack(rows);
        throw error;
      });
      await marks.advance(rows.filter((_, index) => results[index]?.isRead));
    };
  };
