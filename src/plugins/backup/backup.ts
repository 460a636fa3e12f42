import { resolve } from 'node:path';
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { isoTime } from '../../kernel/runtime/views.ts';
import { requireNewFile, writeBackup } from '../../kernel/stores/backup/file.ts';
import { readTables } from '../../kernel/stores/backup/tables.ts';
import { FORMAT, readSteps } from '../../kernel/stores/migrations.ts';
import { type HostWithList, markErasures } from '../erasures/list.ts';

/** `erasures` is where the list is kept that a restore of this backup needs. */
export type BackupReport = { file: string; at: string; rows: number; erasures?: string };

export async function backUp(host: HostWithList, given: unknown, viewer: User | undefined): Promise<BackupReport> {
  const { deployment, journal } = host;
  const entry = { action: 'store.backup', object: 'store' };
  if (viewer) {
    await recordAudit(host, { ...entry, who: viewer, verdict: 'refused', reason: 'forbidden' });
    throw new LongreinError('forbidden', 'Backups are not for users.', 'Call it on the harness itself.');
  }
  if (typeof given !== 'string' || given === '')
    throw new LongreinError('invalid_options', 'No file is named.', 'Pass the path of a new file.');
  if (deployment.store === ':memory:')
    throw new LongreinError('invalid_options', 'A store in memory cannot be backed up.', 'Set `store` to a file.');
  const file = resolve(given);
  requireNewFile(file);

  const atMs = journal.clock.nowMs();
  const steps = await readSteps(host.database);
  const about = { format: FORMAT, steps, atMs, mark: await markErasures(host) };
  const rows = await writeBackup(file, await journal.keyring.refresh(), about, readTables(deployment.store, steps));
  await recordAudit(host, { ...entry, who: 'operator', verdict: 'done' });
  return { file, at: isoTime(atMs), rows, erasures: host.erasureList?.where };
}
