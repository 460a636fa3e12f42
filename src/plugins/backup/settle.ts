// What a store needs once it has gone back in time, by whatever means.
import type { OpenHost } from '../../kernel/plugin/host.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { markAsCopy } from '../../kernel/stores/backup/copied.ts';
import type { Erasure } from '../../kernel/stores/backup/erasure-list.ts';
import { destroyKey, ownerOfLiveKey, unfinishedErasures } from '../../kernel/stores/erasure.ts';
import { finishErasures } from '../audit/retention.ts';
import { type HostWithList, markErasures } from '../erasures/list.ts';
import { deleteAgain, holdUnfinished } from './sessions.ts';

export type Erased = { users: number; sessions: number };

async function eraseAgain(host: Host, erasures: AsyncIterable<Erasure>): Promise<Erased> {
  const erased = { users: 0, sessions: 0 };
  for await (const [kind, id, seq, createdAtMs = Infinity] of erasures) {
    if (kind === 'session') erased.sessions += Number(await deleteAgain(host, id, Number(seq), Number(createdAtMs)));
    if (kind !== 'key') continue;
    const owner = await ownerOfLiveKey(host.database, id);
    if (owner === undefined) continue;
    await destroyKey(host.database, owner);
    erased.users++;
  }
  return erased;
}

/** Applies the `erasures` that came after `backupAt`, and holds the unfinished runs. */
export async function settle(
  host: HostWithList & Pick<OpenHost, 'started'>,
  backupAt: string,
  erasures: (() => AsyncIterable<Erasure>) | undefined,
  isLedgerRebuilt = false,
): Promise<{ erased?: Erased; held: number }> {
  // The backup may come from a machine whose clock is ahead.
  await markAsCopy(host.database, Math.max(host.journal.clock.nowMs(), Date.parse(backupAt)));
  const erased = erasures && (await eraseAgain(host, erasures()));
  for (const plugin of host.started) await plugin.restored?.(erasures ?? async function* () {}, backupAt);
  // What is erased from now on concerns the backups that were made after this one, too.
  if (erasures) await markErasures(host);
  await finishErasures(host, await unfinishedErasures(host.database), 'system');
  return { erased, held: await holdUnfinished(host, backupAt, isLedgerRebuilt) };
}
