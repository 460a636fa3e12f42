// The conversations that staff have taken over. They have no open wait, so the queue does not show them.
import type { User } from '../../../base/identity.ts';
import { HOLD_SESSIONS, requireStaff } from '../../../kernel/api/handover.ts';
import type { SessionLabel } from '../../../kernel/runtime/addresses.ts';
import type { Runtime } from '../../../kernel/runtime/runtime.ts';
import { isoTime } from '../../../kernel/runtime/views.ts';
import { listHolds } from '../../../kernel/stores/holds.ts';
import { conversationOf } from './case.ts';

export type HeldFilter = { by: 'me' | 'anyone'; user?: string; limit: number };

/** With `isUnanswered`, the customer has the last word. */
export type HeldRow = SessionLabel & { id: string; by: string; since: string; isUnanswered: boolean };

export function holdRows({ database, addresses, services }: Runtime, viewer: User, { by, user, limit }: HeldFilter) {
  requireStaff(services, viewer, viewer, HOLD_SESSIONS);
  return listHolds(database, {
    tenant: addresses.tenant(viewer.tenant),
    staff: by === 'me' ? addresses.owner(viewer) : undefined,
    owner: user === undefined ? undefined : addresses.owner({ id: user, tenant: viewer.tenant }),
    limit,
  });
}

export async function heldPage(runtime: Runtime, viewer: User, filter: HeldFilter) {
  const noted = await holdRows(runtime, viewer, filter);
  const rows = await Promise.all(
    noted.map(async ({ session: id, staff, atMs }): Promise<HeldRow[]> => {
      const found = await conversationOf(runtime, id);
      const { by, unanswered } = found?.state.talk.hold ?? {};
      if (!found || !by || runtime.addresses.owner(by) !== staff) return [];
      return [{ ...found.label, id, by: by.id, since: isoTime(atMs), isUnanswered: unanswered !== undefined }];
    }),
  );
  return { rows: rows.flat(), hasMore: noted.length === filter.limit };
}
