import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { tenantsWithSessions } from '../../kernel/stores/sessions.ts';
import { readTotals } from '../../kernel/stores/usage.ts';
import type { Books } from './books.ts';

/** The same id in another tenant is another user. To act on one who has nothing would look like a success. */
export async function refuseIfElsewhere({ runtime, database, journal }: Host, books: Books, user: User): Promise<void> {
  const hasData = async (who: User) =>
    (await journal.store.readKey({ owner: runtime.addresses.owner(who) })) !== undefined;
  if (await hasData(user)) return;
  const names = new Set<string | undefined>([undefined]);
  const booked = new Set((await readTotals(database, ['tenant'], {})).map(({ tenant = '' }) => tenant));
  for (const tenant of booked) names.add(await books.tenantName(tenant));
  for (const tenant of new Set(await tenantsWithSessions(database)).difference(booked))
    for (const session of await runtime.records.sessions({ tenant, limit: 1 })) names.add(session.user.tenant);

  const found: string[] = [];
  const placeOf = (tenant?: string): string =>
    tenant === undefined ? 'outside of tenants' : `in the tenant "${tenant}"`;
  for (const tenant of names) if (await hasData({ id: user.id, tenant })) found.push(placeOf(tenant));
  if (found.length === 0) return;
  throw new LongreinError(
    'invalid_user',
    `There is no user "${user.id}" ${placeOf(user.tenant)}, but there is one ${found.join(' and ')}. Nothing was done.`,
    'Name the right tenant, as in { id, tenant } or with --tenant.',
  );
}
