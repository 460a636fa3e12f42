// Erasure, retention and the master key. Each leaves an entry in the store's own journal.
import { sleep } from '../../base/clock.ts';
import { codeOf, LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { KEYS_TRUSTED_MS } from '../../kernel/journal/keyring.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Actor } from '../../kernel/runtime/audit-entry.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { destroyKey, sweep } from '../../kernel/stores/erasure.ts';
import { finishKeyFileChange, startKeyFileChange } from '../../kernel/stores/master-key.ts';
import { checkStoreKey } from '../../kernel/stores/open.ts';
import { findExpired, removeExpired } from '../../kernel/stores/retention.ts';
import { rotateMasterKey } from '../../kernel/stores/rotation.ts';
import { journalsOf } from '../../kernel/stores/sessions.ts';
import { forgetUsersBefore } from '../../kernel/stores/usage.ts';
import { type HostWithList, listDestroyedKey } from '../erasures/list.ts';
import type { CheckpointSigner } from './checkpoint-signer.ts';
import type { AuditHost } from './host.ts';

const MOST_ROWS = 1_000_000;

async function refuseIfUnknown({ runtime }: Host, owner: string): Promise<void> {
  const { store } = runtime.services.journal;
  for (const kind of ['unknown-outcome', 'callback']) {
    const [wait] = await store.listWaits({ owner, kind, limit: 1 });
    if (!wait) continue;
    const hint = `Settle ${wait.id} first: erasing would lose the only record of it. Or erase with \`force\`.`;
    throw new LongreinError('outcome_unknown', 'The user has a call whose outcome is not known yet.', hint);
  }
}

/** Lets a write in flight end, so that it is not cut off with nobody to tell. */
async function cancelRuns({ runtime }: Host, owner: string): Promise<void> {
  const { store } = runtime.services.journal;
  // Newest first, so that no queued run starts when the one before it ends.
  for (const { id } of await store.listRuns({ owner, statuses: ['queued', 'running', 'waiting'], limit: MOST_ROWS })) {
    const run = await runtime.runControl.cancel(id).catch((error: unknown) => {
      if (codeOf(error) !== 'user_erased' && codeOf(error) !== 'run_not_found') throw error;
    });
    if (run?.status !== 'waiting') continue;
    const hint = 'Decide its waits first: erasing would leave its steps done for good. Or erase with `force`.';
    throw new LongreinError('session_busy', `The user's run ${id} is cancelled, and has steps left to undo.`, hint);
  }
}

export async function finishErasures(host: HostWithList, owners: readonly string[], who: Actor): Promise<number> {
  if (owners.length === 0) return 0;
  const { runtime, database } = host;
  const { journal, clock, middleware } = runtime.services;
  await journal.keyring.refresh();
  // By then no process gives the key out any more.
  await sleep(clock, KEYS_TRUSTED_MS);
  let journals = 0;
  for (const owner of owners) {
    await listDestroyedKey(host, owner);
    for (const id of await journalsOf(database, owner)) for (const forget of middleware.forgetSession) await forget(id);
    await recordAudit(runtime.services, { who, action: 'user.erase', object: owner, verdict: 'done' }, 'system');
    journals += await sweep(journal, database, owner);
    for (const forget of middleware.forgetUser) await forget(owner);
  }
  await database.reclaim();
  return journals;
}

export async function erase(host: AuditHost, user: User, who: Actor, force: boolean): Promise<{ journals: number }> {
  const { addresses } = host.runtime;
  const owner = addresses.owner(user);
  // Only the operator may learn who is in another tenant.
  if (!force && who === 'operator') await host.refuseIfElsewhere(host, user);
  await host.booksOf(host).catchUp({ owner });
  if (!force) {
    await refuseIfUnknown(host, owner);
    await cancelRuns(host, owner);
    await refuseIfUnknown(host, owner);
  }
  await host.runtime.services.journal.trails.idle();
  await listDestroyedKey(host, owner);
  await destroyKey(host.database, owner);
  // Somebody who erases themselves must not be named by the record of it.
  const isSelf = typeof who === 'object' && addresses.owner(who) === owner;
  return { journals: await finishErasures(host, [owner], isSelf ? { ...who, id: owner } : who) };
}

export async function prune(host: AuditHost, signer: CheckpointSigner, ageMs: number, who: Actor) {
  const { runtime, database } = host;
  const { clock, middleware } = runtime.services;
  const beforeMs = Math.floor(clock.nowMs() - ageMs);
  let journals = 0;
  if (!Number.isFinite(beforeMs)) return { journals };
  await host.booksOf(host).catchUp();
  await forgetUsersBefore(database, beforeMs);
  if ((await findExpired(database, beforeMs)).length === 0) return { journals };
  // First, so that a crash cannot leave a removal that looks like tampering.
  await signer.checkpoints.expireBefore(beforeMs);
  for await (const ids of removeExpired(database, beforeMs)) {
    journals += ids.length;
    for (const id of ids) for (const forget of middleware.forgetSession) await forget(id);
  }
  await database.reclaim();
  const object = `before ${new Date(beforeMs).toISOString()}`;
  await recordAudit(runtime.services, {
    who,
    action: 'store.prune',
    object,
    verdict: 'done',
    reason: `${journals} journals`,
  });
  return { journals };
}

export async function rotateKey({ runtime, database, deployment }: Host): Promise<{ keys: number; keyFile?: string }> {
  const { keys, file } = checkStoreKey(deployment.store, deployment.key);
  if (file) startKeyFileChange(file);
  const [newKey] = keys(false);
  const { journal } = runtime.services;
  const { master, outgoing } = await journal.keyring.refresh();
  // With "OLD,NEW" by mistake, a success would make the operator throw away the only key that works.
  if (!newKey || (!file && !outgoing && master.export().equals(newKey))) {
    throw new LongreinError(
      'missing_key',
      'The store is under the first of the given master keys already, so there is none to rotate to.',
      'Make one with `openssl rand -base64 32`, set LONGREIN_KEY (or `key`) to "NEW,OLD" on every node, and run this again.',
    );
  }
  const count = await rotateMasterKey(journal, database, newKey);
  if (file) finishKeyFileChange(file, newKey);
  await recordAudit(runtime.services, {
    who: 'operator',
    action: 'store.rotate-key',
    object: 'master key',
    verdict: 'done',
  });
  await database.reclaim();
  return { keys: count, ...(file && { keyFile: file }) };
}
