// The open waits as a queue. Unlike `waits.list`, it reads no session, so a busy desk may ask often.
import type { User } from '../../../base/identity.ts';
import { isGranted } from '../../../base/permissions.ts';
import { checkFilter } from '../../../kernel/api/lists.ts';
import type { Scope, StoredWait } from '../../../kernel/journal/store.ts';
import { ownedBy } from '../../../kernel/plugin/schemas.ts';
import { isDryRun } from '../../../kernel/runtime/dry-runs.ts';
import { waitPlace } from '../../../kernel/runtime/indexes.ts';
import type { Wait } from '../../../kernel/runtime/run.ts';
import type { Runtime } from '../../../kernel/runtime/runtime.ts';
import { DECIDE } from '../../../kernel/runtime/verdicts.ts';

export const PAGE = 50;
/** A page that finds too few among so many ends there, and the next goes on from it. */
const MOST_SCANNED = 2000;

/** With `forks`, the waits of forks and evals, which are otherwise left out. */
export type QueueFilter = { kind?: string; user?: string; forks?: boolean };
export type QueueRow = Pick<
  Wait,
  'id' | 'kind' | 'user' | 'tool' | 'args' | 'message' | 'createdAt' | 'confirm' | 'count'
> & {
  sessionId: string;
  approvals: number;
};

export const waitsOf = ({ addresses, services }: Runtime, viewer: User): Scope => ({
  tenant: addresses.tenant(viewer.tenant),
  owner: isGranted(services.roles, viewer, DECIDE) ? undefined : addresses.owner(viewer),
});

export function openWaits(
  runtime: Runtime,
  viewer: User,
  { kind, user }: QueueFilter,
  page: { limit: number; before?: string },
): Promise<StoredWait[]> {
  const scope = checkFilter(runtime, { ...page, ...ownedBy(viewer, user) }, [], waitsOf(runtime, viewer));
  return runtime.services.journal.store.listWaits({ ...scope, kind, decidable: true, oldestFirst: true });
}

export async function queuePage(
  runtime: Runtime,
  viewer: User,
  { before, ...filter }: QueueFilter & { before?: string },
): Promise<{ rows: QueueRow[]; next?: string }> {
  const { keyring } = runtime.services.journal;
  const rows: QueueRow[] = [];
  let next = before;
  for (let scanned = 0; scanned < MOST_SCANNED;) {
    const stored = await openWaits(runtime, viewer, filter, { limit: PAGE + 1, before: next });
    for (const row of stored) {
      const wait = (await keyring.keyById(row.keyId)).unsealJson<Wait>(waitPlace(row.id), row.view);
      if (isDryRun(wait) === (filter.forks ?? false)) {
        if (rows.length === PAGE) return { rows, next };
        const { id, kind, user, tool, args, message, createdAt, confirm, count, approvals = [] } = wait;
        rows.push({
          id,
          kind,
          user,
          tool,
          args,
          message,
          createdAt,
          confirm,
          count,
          approvals: approvals.length,
          sessionId: row.session,
        });
      }
      next = row.id;
      scanned++;
    }
    if (stored.length <= PAGE) return { rows };
  }
  return { rows, next };
}
