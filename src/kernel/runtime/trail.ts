import type { User } from '../../base/identity.ts';
import type { Journal } from '../journal/journal.ts';
import { Addresses } from './addresses.ts';
import type { AuditEntry, TrailEvent } from './audit-entry.ts';
import { identityOf } from './views.ts';

// A refused id is whatever the caller sent.
const LONGEST_TEXT = 500;

const clip = (text: string): string => text.slice(0, LONGEST_TEXT).toWellFormed();

/**
 * Puts on record what belongs to no session, and resolves once that is durable. The entry is kept, and erased, with
 * the data of `keptWith`: by default the user who acted. What must outlive that user is kept with `'system'`.
 */
export function recordAudit(
  { journal }: { journal: Journal },
  entry: AuditEntry,
  keptWith: User | 'system' = typeof entry.who === 'object' ? entry.who : 'system',
): Promise<void> {
  const addresses = new Addresses(journal.keyring);
  const user = typeof entry.who === 'object' ? identityOf(entry.who) : undefined;
  const place =
    keptWith === 'system'
      ? { owner: journal.keyring.pseudonym('system'), tenant: addresses.tenant(user?.tenant) }
      : { owner: addresses.owner(keptWith), tenant: addresses.tenant(keptWith.tenant) };
  const isOwn = keptWith === 'system' || (keptWith.id === user?.id && keptWith.tenant === user.tenant);
  const subject = isOwn ? undefined : identityOf(keptWith);
  return journal.trails.append(place, {
    type: 'audit.entered',
    atMs: journal.clock.nowMs(),
    entry: {
      ...entry,
      who: user ?? entry.who,
      subject,
      object: clip(entry.object),
      reason: entry.reason && clip(entry.reason),
    },
  } satisfies TrailEvent);
}
