// What is done to a store that has gone back in time by itself, and how an operator says that it has not.
import { LongreinError, messageOf } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { OpenHost } from '../../kernel/plugin/host.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { isoTime } from '../../kernel/runtime/views.ts';
import { adoptCopy, copiedAtMs } from '../../kernel/stores/backup/copied.ts';
import { currentMark, erasuresSince, firstMark, hasMark } from '../../kernel/stores/backup/erasure-list.ts';
import { ownerOfLiveKey } from '../../kernel/stores/erasure.ts';
import { lastWrittenMs } from '../../kernel/stores/postgres/whereabouts.ts';
import type { HostWithList } from '../erasures/list.ts';
import { releaseHeld } from './sessions.ts';
import { settle } from './settle.ts';

/** The erasures that may have come after the store's state, if this node has the store's list. */
async function laterErasures({ erasureList, journal }: HostWithList) {
  const mark = await currentMark(journal);
  if (!erasureList || (mark && !(await hasMark(erasureList, mark)))) return undefined;
  return (onlyCopy?: number) => erasuresSince(erasureList, mark || firstMark(journal), onlyCopy);
}

/** The list outlives the store, so a user who is in both shows that the store is the older, unless a copy erased them. */
export async function signInErasures(host: HostWithList): Promise<string | undefined> {
  try {
    for await (const [kind, id] of (await laterErasures(host))?.(await copiedAtMs(host.database)) ?? [])
      if (kind === 'key' && (await ownerOfLiveKey(host.database, id))) return 'it holds a user who has been erased';
  } catch (error) {
    // A bucket's outage must not add to the database's.
    const message = `After a restart of PostgreSQL, the list of erasures could not be checked: ${messageOf(error)}`;
    host.runtime.services.log({ level: 'warn', code: 'erasures_unavailable', alert: true, message });
  }
  return undefined;
}

export async function holdAfterRewind(host: HostWithList & Pick<OpenHost, 'started'>, sign: string): Promise<void> {
  const at = isoTime(await lastWrittenMs(host.database));
  const { erased, held } = await settle(host, at, await laterErasures(host));
  await recordAudit(host, { who: 'system', action: 'store.hold', object: at, verdict: 'done', reason: sign });
  const message = [
    `The store seems to have gone back to ${at}: ${sign}. ${held} unfinished run(s) wait for a review.`,
    'Any idempotency keys and `once` keys that came later are lost.',
    erased
      ? `Erased again: ${erased.users} user(s), ${erased.sessions} session(s).`
      : 'This node has no list of erasures, so whoever was erased later is back. Erase them again now.',
    'If nothing was lost, as after an upgrade or a move, run `longrein store accept`.',
    'Unless this is a copy beside a live store, run `longrein store adopt`, so that it deletes unused objects again.',
  ].join(' ');
  host.runtime.services.log({ level: 'error', code: 'store_went_back', alert: true, message });
}

/** It comes first, so that nothing is done off the record. */
async function recordStatement(host: HostWithList, verb: 'accept' | 'adopt', viewer: User | undefined): Promise<void> {
  const entry = { action: `store.${verb}`, object: 'store' };
  if (viewer) {
    await recordAudit(host, { ...entry, who: viewer, verdict: 'refused', reason: 'forbidden' });
    throw new LongreinError('forbidden', `Only an operator can ${verb} a store.`, 'Call it on the harness itself.');
  }
  await recordAudit(host, { ...entry, who: 'operator', verdict: 'done' });
}

export async function accept(host: HostWithList, viewer: User | undefined): Promise<{ released: number }> {
  await recordStatement(host, 'accept', viewer);
  return { released: await releaseHeld(host) };
}

export async function adopt(host: HostWithList, viewer: User | undefined): Promise<{ wasCopy: boolean }> {
  await recordStatement(host, 'adopt', viewer);
  return { wasCopy: await adoptCopy(host.database) };
}
