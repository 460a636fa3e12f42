// Carrying erasures beyond the store: into the list that a restore reads.
import { basename, dirname } from 'node:path';
import { NO_KEY } from '../../kernel/journal/store.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import {
  addErasures,
  currentMark,
  type Erasure,
  type Place,
  startMark,
} from '../../kernel/stores/backup/erasure-list.ts';
import type { S3Bucket } from '../artifacts/s3.ts';

export type HostWithList = Host & { erasureList?: Place };

export const bucketPlace = (bucket: S3Bucket): Place => ({
  where: `${bucket.where}erasures`,
  add: (path) => bucket.put(`erasures/${path}`, new Uint8Array()),
  namesFrom: (path) => bucket.list(`erasures/${dirname(path)}`, basename(path).replace(/\.backup$/, '')),
});

export async function listErasures(host: HostWithList, ...erasures: Erasure[]): Promise<void> {
  const { erasureList, journal, database } = host;
  // PostgreSQL has backups of its own, of which we hear nothing.
  if (erasureList && database.dialect === 'postgres' && !(await currentMark(journal))) await markErasures(host);
  await addErasures(erasureList, journal, database, erasures);
}

export async function markErasures({ erasureList, journal, database }: HostWithList): Promise<string | undefined> {
  return erasureList && startMark(erasureList, journal, database);
}

/** By the key's id, since the user may come back with a new one. */
export async function listDestroyedKey(host: HostWithList, owner: string): Promise<void> {
  const key = await host.journal.store.readKey({ owner });
  if (key) await listErasures(host, ['key', key.id]);
}

export async function listDeletion(host: HostWithList, id: string): Promise<void> {
  const { store } = host.journal;
  const row = await store.readSession(id);
  if (!row) return;
  // With one of these the deletion is about to be refused.
  for (const kind of ['unknown-outcome', 'callback'])
    if ((await store.listWaits({ owner: row.owner, nameId: row.nameId, kind, limit: 1 })).length > 0) return;
  await listErasures(host, ['session', id, String(row.seq + 1), String(Math.floor(row.createdAtMs))]);
}

export async function forgetSession(host: HostWithList, id: string): Promise<void> {
  const row = await host.journal.store.readSession(id);
  // Neither retention, which a restored store applies by itself, nor a part of an erasure.
  if (row && row.keyId !== NO_KEY && !row.label)
    await listErasures(host, ['session', id, String(row.seq), String(Math.floor(row.createdAtMs))]);
}
