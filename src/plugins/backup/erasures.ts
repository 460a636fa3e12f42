// Carrying erasures beyond the store: into the list that a restore reads, and into the bucket.
import { basename, dirname } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import type { S3Bucket } from '../artifacts/s3.ts';
import { NO_KEY } from '../../kernel/journal/store.ts';
import {
  addErasures,
  type Erasure,
  folderPlace,
  type Place,
  startMark,
} from '../../kernel/stores/backup/erasure-list.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';

const OUTAGE_PAUSE_MS = 10_000;
/** Retention forgets sessions by the thousand, and must not wait for a dead bucket at each. */
const failedAtMs = new WeakMap<Host, number>();

const bucketPlace = (bucket: S3Bucket): Place => ({
  where: `${bucket.where}erasures`,
  add: (path) => bucket.put(`erasures/${path}`, new Uint8Array()),
  namesFrom: (path) => bucket.list(`erasures/${dirname(path)}`, basename(path).replace(/\.backup$/, '')),
});

export const placeOfErasures = ({ erasures }: Host['deployment']): Place | undefined =>
  typeof erasures === 'string' ? folderPlace(erasures) : erasures && bucketPlace(erasures);

export const listErasures = ({ deployment, journal }: Host, ...erasures: Erasure[]): Promise<void> =>
  addErasures(placeOfErasures(deployment), journal, erasures);

export async function markErasures({ deployment, journal, database }: Host): Promise<string | undefined> {
  const place = placeOfErasures(deployment);
  return place && startMark(place, journal, database);
}

/** By the key's id, since the user may come back with a new one. */
export async function listDestroyedKey(host: Host, owner: string): Promise<void> {
  const key = await host.journal.store.readKey({ owner });
  if (key) await listErasures(host, ['key', key.id]);
}

export async function listDeletion(host: Host, id: string): Promise<void> {
  const { store } = host.journal;
  const row = await store.readSession(id);
  if (!row) return;
  // With one of these the deletion is about to be refused.
  for (const kind of ['unknown-outcome', 'callback'])
    if ((await store.listWaits({ owner: row.owner, nameId: row.nameId, kind, limit: 1 })).length > 0) return;
  await listErasures(host, ['session', id, String(row.seq + 1)]);
}

/** The objects can no longer be read, so a bucket that is down holds nothing up: a worker sweeps them later. */
async function removeObjects(host: Host, id: string): Promise<void> {
  const { clock, log } = host.runtime.services;
  if (clock.nowMs() - (failedAtMs.get(host) ?? -Infinity) < OUTAGE_PAUSE_MS) return;
  try {
    await host.deployment.objectsOf?.(host).removeOf(id);
  } catch (error) {
    failedAtMs.set(host, clock.nowMs());
    const message = `${messageOf(error)} The deleted artifacts are unreadable, and a worker removes their objects later.`;
    log({ level: 'warn', code: 'objects_left', message });
  }
}

export async function forgetSession(host: Host, id: string): Promise<void> {
  await removeObjects(host, id);
  const row = await host.journal.store.readSession(id);
  // Neither retention, which a restored store applies by itself, nor a part of an erasure.
  if (row && row.keyId !== NO_KEY && !row.label) await listErasures(host, ['session', id, String(row.seq)]);
}
