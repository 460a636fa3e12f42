import { LongreinError } from '../../base/errors.ts';
import type { Journal } from '../../kernel/journal/journal.ts';
import { type AuditProblem, verifyChains } from '../../kernel/journal/verify.ts';
import { type Assembly, assembleHost, type OpenHost } from '../../kernel/plugin/host.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { isoTime } from '../../kernel/runtime/views.ts';
import { markAsCopy } from '../../kernel/stores/backup/copied.ts';
import { BACKUP_MARK, erasuresSince, hasMark, type Place } from '../../kernel/stores/backup/erasure-list.ts';
import { type Backup, openBackup } from '../../kernel/stores/backup/file.ts';
import { stepsOf } from '../../kernel/stores/migrations.ts';
import { checkStoreKey } from '../../kernel/stores/open.ts';
import { deleteSetting } from '../../kernel/stores/settings.ts';
import { markErasures } from '../erasures/list.ts';
import type { KafkaSettings } from '../kafka/config.ts';
import type { Rebuilt } from '../kafka/rebuild.ts';
import { fillStore } from './arrival.ts';
import { type Erased, settle } from './settle.ts';

export type Needs = {
  erasureList?: Place;
  kafka?: KafkaSettings;
  attachArchive?(this: void, journal: Journal): unknown;
};

export type RestoreOptions = {
  from: string;
  /** Goes on although the list of later erasures is missing. */
  withoutErasures?: boolean;
  /** Stops where the backup ends, although there is a sealed topic. */
  withoutKafka?: boolean;
};

/** `erased` is missing if there was no list. `problems` are chains that were broken when they were backed up. */
export type RestoreReport = {
  backupAt: string;
  rows: number;
  rebuilt?: Rebuilt;
  erased?: Erased;
  held: number;
  problems: AuditProblem[];
};

async function findErasures(place: Place | undefined, { mark }: Backup, { withoutErasures }: RestoreOptions) {
  if (place && mark && (await hasMark(place, mark))) return () => erasuresSince(place, mark);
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

/** Fills the deployment's store, which must be new. If it is cut off, the store stays closed and it can start over. */
export async function restore(deployment: Assembly, needs: Needs, options: RestoreOptions): Promise<RestoreReport> {
  const { keys } = checkStoreKey(deployment.store, deployment.key);
  const backup = await openBackup(options.from, () => keys(false));
  async function load() {
    const erasures = await findErasures(needs.erasureList, backup, options);
    const source = { format: backup.format, steps: backup.steps, keys, batches: backup.batches() };
    return { erasures, ...(await fillStore(deployment.store, source, stepsOf(deployment.plugins), deployment.clock)) };
  }
  const { erasures, rows, journal, database, admitNodes } = await load().finally(() => backup.close());
  let host: (OpenHost & Needs) | undefined;
  try {
    // This may be a drill, which must write nothing to the live topics.
    const plugins = deployment.plugins.filter(({ name }) => name !== 'kafka');
    host = { ...assembleHost({ ...deployment, plugins }, journal, database), ...needs };
    // Every object is the original's, also those that it adds while Kafka is read. `settle` then sets the true time.
    await markAsCopy(database, Number.MAX_SAFE_INTEGER);
    const kafka = options.withoutKafka ? undefined : needs.kafka;
    const rebuilt = kafka?.sealedTopic
      ? await (await import('../kafka/rebuild.ts')).rollForward(host, kafka, kafka.sealedTopic)
      : undefined;
    const backupAt = isoTime(backup.atMs);
    if (!erasures) {
      await database.query(deleteSetting(BACKUP_MARK));
      await markErasures(host);
    }
    const settled = await settle(host, backupAt, erasures, rebuilt !== undefined);
    const reason = erasures ? undefined : 'without the list of later erasures';
    await recordAudit(host, { who: 'operator', action: 'store.restore', object: backupAt, verdict: 'done', reason });
    const { problems } = await verifyChains(journal);
    await admitNodes();
    return { backupAt, rows, rebuilt, ...settled, problems };
  } finally {
    await (host?.harness() ?? database).close();
  }
}
