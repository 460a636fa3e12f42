// Moves idle sessions out of the database. The store reads them from there by itself.
import { createHmac, createSecretKey } from 'node:crypto';
import { resolve } from 'node:path';
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { configError } from '../../base/config/source.ts';
import { retentionAge } from '../../kernel/api/times.ts';
import type { Archive, ObjectStore } from '../../kernel/journal/archive.ts';
import type { Journal } from '../../kernel/journal/journal.ts';
import { definePlugin, type Host } from '../../kernel/plugin/plugin.ts';
import type { JobContext } from '../../kernel/plugin/supervisor.ts';
import { ExportMarks } from '../../kernel/stores/export-marks.ts';
import { folderObjects } from './folder.ts';

const DAY_MS = 86_400_000;
const ARCHIVE_EVERY_MS = 60_000;
/** An upload must have ended before its object is first checked. */
const LEAST_KEEP_MS = 3_600_000;

const archiveSchema = z.strictObject({
  /** A session moves once it has been idle for this long. `'1d'` by default. */
  after: retentionAge.optional(),
  /** A folder that every node shares, in place of the `artifacts` bucket. */
  folder: field.name.optional(),
  /** An object that no session uses any more is kept this long, for the backups that still do. `'35d'` by default. */
  keep: retentionAge.optional(),
});

type Settings = z.output<typeof archiveSchema>;

function attach({ store, keyring }: Journal, objects: ObjectStore): Archive {
  const key = createSecretKey(createHmac('sha256', keyring.chainKey).update('archive').digest());
  return (store.archive = { objects, key });
}

async function archiveDue({ database, journal }: Host, archive: Archive, settings: Settings, job: JobContext) {
  const { after = DAY_MS, keep = 35 * DAY_MS } = settings;
  // Two at once lose nothing, but would write the same sessions twice.
  const turns = new ExportMarks(database, 'archive');
  if (!job.until && !(await turns.takeTurn(ARCHIVE_EVERY_MS / 2))) return;
  const mover = new (await import('../../kernel/stores/archive/mover.ts')).ArchiveMover(database, archive);
  const nowMs = journal.clock.nowMs();
  const checkAtMs = Math.min(nowMs + Math.max(keep, LEAST_KEEP_MS), Number.MAX_SAFE_INTEGER);
  let moved = 0;
  for await (const parts of mover.move(Math.max(0, nowMs - after), checkAtMs)) {
    moved += parts;
    if (job.signal.aborted) return;
    await turns.keepTurn(ARCHIVE_EVERY_MS / 2);
  }
  await mover.deleteUnused(nowMs, checkAtMs);
  // PostgreSQL vacuums by itself.
  if (moved > 0 && database.dialect === 'sqlite') await database.reclaim();
}

export const archivePlugin = definePlugin({
  name: 'archive',
  config: {
    /** Moves idle sessions to the `artifacts` bucket, or to a folder. */
    archive: archiveSchema.optional(),
  },
  configure({ config: { archive: settings }, deployment: { source } }, { bucket }: { bucket?: ObjectStore }) {
    if (settings?.folder?.includes('://')) {
      const hint = 'Name a folder, or leave it out to use the `artifacts` bucket.';
      throw configError(source, ['archive', 'folder'], '`archive.folder` is a URL.', hint);
    }
    const objects = settings?.folder ? folderObjects(resolve(source.folder, settings.folder)) : bucket;
    if (settings && !objects) {
      const hint = 'Set `archive.folder`, or name a bucket in `artifacts`.';
      throw configError(source, ['archive'], '`archive` has no place to move sessions to.', hint);
    }
    // What is in the bucket stays readable when `archive` is taken out.
    const attachArchive = (journal: Journal) => objects && attach(journal, objects);
    return {
      provides: { attachArchive },
      start(host) {
        const archive = attachArchive(host.journal);
        if (!archive || !settings) return {};
        const run = (job: JobContext) => archiveDue(host, archive, settings, job);
        return { jobs: [{ name: 'archive', everyMs: ARCHIVE_EVERY_MS, required: true, run }] };
      },
    };
  },
});
