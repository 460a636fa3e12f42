import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { isGranted } from '../../base/permissions.ts';
import type { Services } from '../runtime/scope.ts';
import { recordAudit } from '../runtime/trail.ts';

/** Throws, on record, unless the user has the permission and `tenant` is their own. */
export async function demand(
  services: Services,
  who: User,
  permission: string,
  { action, object, tenant }: { action: string; object: string; tenant: string | undefined },
): Promise<void> {
  const isHeld = isGranted(services.roles, who, permission);
  if (isHeld && tenant === who.tenant) return;
  await recordAudit(services, { who, action, object, verdict: 'refused', reason: 'forbidden' });
  const hint = isHeld
    ? "A permission holds in the user's own tenant only."
    : `That takes the permission "${permission}".`;
  throw new LongreinError('forbidden', `"${who.id}" may not do this (${action}).`, hint);
}
