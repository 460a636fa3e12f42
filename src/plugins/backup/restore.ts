import type { Deployment } from '../../kernel/deployment.ts';
import { LongreinError } from '../../base/errors.ts';
import { finishErasures } from '../audit/retention.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { Rebuilt } from '../kafka/rebuild.ts';
import { markErasures, placeOfErasures } from './erasures.ts';
import { assembleHost } from '../../app/harness.ts';
import { type AuditProblem, verifyChains } from '../../kernel/journal/verify.ts';
import { removeMemories } from '../memory/store/removal.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { isoTime } from '../../kernel/runtime/views.ts';
import { BACKUP_MARK, type Erasure, erasuresSince, hasMark } from '../../kernel/stores/backup/erasure-list.ts';
import { type Backup, openBackup } from '../../kernel/stores/backup/file.ts';
import { destroyKey, unfinishedErasures } from '../../kernel/stores/erasure.ts';
import { checkStoreKey } from '../../kernel/stores/open.ts';
import { sql } from '../../kernel/stores/sql.ts';
import { fillStore } from './arrival.ts';
import { deleteAgain, holdUnfinished } from './sessions.ts';

export type RestoreOptions = {
  from: string;
  /** Goes on although the list of later erasures is missing. */
  withoutErasures?: boolean;
  /** Stops where the backup ends, although there is a sealed topic. */
  withoutKafka?: boolean;
};

type Erased = { users: number; sessions: number };

/** `erased` is missing if there was no list. `problems` are chains that were broken when they were backed up. */
export type RestoreReport = {
  backupAt: string;
  rows: number;
  rebuilt?: Rebuilt;
  erased?: Erased;
  held: number;
  problems: AuditProblem[];
};

async function findErasures(deployment: Deployment, { mark }: Backup, { withoutErasures }: RestoreOptions) {
  const place = placeOfErasures(deployment);
  if (place && mark && (await hasMark(place, mark))) return erasuresSince(place, mark);
  if (withoutErasures) return undefined;
  const problem = !mark
    ? 'No list of erasures was kept when this backup was made'
    : `The list of erasures that goes with this backup is not ${place ? `in ${place.where}` : 'configured'}`;
  throw new LongreinError(
    'erasures_missing',
    `${problem}, so users who were erased since would come back.`,
    'Set `erasures` or `artifacts` to where the list is. If it is lost, add --without-erasures, and erase them again from your own records.',
  );
}

async function eraseAgain(host: Host, erasures: AsyncIterable<Erasure>): Promise<Erased> {
  const erased = { users: 0, sessions: 0 };
  for await (const erasure of erasures) {
    if (erasure[0] === 'memory') await removeMemories(host, erasure[1], [erasure[2]], Number(erasure[3]));
    const [kind, id, seq] = erasure;
    if (kind === 'session') erased.sessions += Number(await deleteAgain(host, id, Number(seq)));
    if (kind !== 'key') continue;
    const [key] = await host.database.query<{ owner: string }>(
      sql`SELECT owner FROM longrein_keys WHERE id = ${id} AND length(wrapped) > 0`,
    );
    if (!key) continue;
    await destroyKey(host.database, key.owner);
    erased.users++;
  }
  return erased;
}

async function settle(host: Host, backupAt: string, erasures: AsyncIterable<Erasure> | undefined) {
  const { database, journal } = host;
  await database.transaction([
    sql`DELETE FROM longrein_settings WHERE name = ${BACKUP_MARK} AND ${erasures ? sql`FALSE` : sql`TRUE`}`,
    // The firings since the backup may have run, and their idempotency keys are gone.
    sql`UPDATE longrein_schedules SET checked_at = ${journal.clock.nowMs()}, owed_at = NULL`,
  ]);
  // What is erased from now on concerns the backups that were made after this one, too.
  await markErasures(host);
  const erased = erasures && (await eraseAgain(host, erasures));
  await finishErasures(host, await unfinishedErasures(database), 'system');
  const held = await holdUnfinished(host, backupAt);
  const reason = erased ? undefined : 'without the list of later erasures';
  await recordAudit(host, { who: 'operator', action: 'store.restore', object: backupAt, verdict: 'done', reason });
  return { erased, held };
}

/** Fills the deployment's store, which must be new. If it is cut off, the store stays closed and it can start over. */
export async function restore(deployment: Deployment, options: RestoreOptions): Promise<RestoreReport> {
  const { keys } = checkStoreKey(deployment.store, deployment.key);
  const backup = await openBackup(options.from, () => keys(false));
  async function load() {
    const erasures = await findErasures(deployment, backup, options);
    const source = { format: backup.format, keys, batches: backup.batches() };
    return { erasures, ...(await fillStore(deployment.store, source, deployment.clock)) };
  }
  const { erasures, rows, journal, database, admitNodes } = await load().finally(() => backup.close());
  let host: Host | undefined;
  try {
    // This may be a drill, which must write nothing to the live topics.
    host = assembleHost({ ...deployment, kafka: undefined }, journal, database);
    const kafka = options.withoutKafka ? undefined : deployment.kafka?.settings;
    const rebuilt = kafka?.sealedTopic
      ? await (await import('../kafka/rebuild.ts')).rollForward(host, kafka, kafka.sealedTopic)
      : undefined;
    const backupAt = isoTime(backup.atMs);
    const settled = await settle(host, backupAt, erasures);
    const { problems } = await verifyChains(journal);
    await admitNodes();
    return { backupAt, rows, rebuilt, ...settled, problems };
  } finally {
    await (host?.harness ?? database).close();
  }
}
