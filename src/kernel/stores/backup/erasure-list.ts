// What has been erased since each backup, kept outside the store so that it outlives it. An entry is only a name, made of
// pseudonyms: STORE/MARK.KIND.ID. A backup starts a new mark, and a restore applies every entry from its backup's mark on.
// A copy of the store writes MARK_TIME, with the time at which it was made.
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { codeOf, LongreinError, messageOf } from '../../../base/errors.ts';
import type { Journal } from '../../journal/journal.ts';
import type { Database } from '../database.ts';
import { flushFolderOf } from '../folders.ts';
import { sql } from '../sql.ts';
import { copiedAtMs } from './copied.ts';

export const BACKUP_MARK = 'backup-mark';

/** A folder or a bucket, as a durable set of names. */
export type Place = {
  where: string;
  add(path: string): Promise<void>;
  /** The names in that path's folder, in order, from its own on. */
  namesFrom(path: string): AsyncIterable<string>;
};

/**
 * The kernel's kinds are `key`, and `session` with the `seq` before which its records were deleted and when it was made.
 * A plug-in may list kinds of its own, and gets them back after a restore. No part holds a full stop.
 */
export type Erasure = [kind: string, id: string, ...details: string[]];

export function folderPlace(where: string): Place {
  function fail(cause: unknown): never {
    const hint = 'Let this user read and write that folder, or name another as `erasures`.';
    throw new LongreinError('erasures_unavailable', `The list of erasures: ${messageOf(cause)}.`, hint, { cause });
  }
  return {
    where,
    async add(path) {
      const file = join(where, path);
      await mkdir(dirname(file), { recursive: true }).catch(fail);
      await writeFile(file, '', { flush: true }).catch(fail);
      for (const each of [file, dirname(file), where]) flushFolderOf(each);
    },
    async *namesFrom(path) {
      const all = await readdir(join(where, dirname(path))).catch((error) =>
        codeOf(error) === 'ENOENT' ? [] : fail(error),
      );
      yield* all.filter((name) => name >= basename(path)).toSorted();
    },
  };
}

/** The mark's own entry shows that this is the very list that the backup was made with, and not an empty stand-in. */
export async function hasMark(place: Place | undefined, mark: string | undefined): Promise<boolean> {
  if (!place || mark === undefined) return false;
  for await (const name of place.namesFrom(`${mark}.backup`)) return name === `${basename(mark)}.backup`;
  return false;
}

/** With `onlyCopy`, it leaves out what any other copy has erased. */
export async function* erasuresSince(place: Place, mark: string, onlyCopy?: number): AsyncGenerator<Erasure> {
  for await (const name of place.namesFrom(mark)) {
    const [filedUnder = '', ...erasure] = name.split('.');
    const [, copy] = filedUnder.split('_');
    if (copy && onlyCopy !== undefined && Number(copy) !== onlyCopy) continue;
    if (erasure.length > 1) yield erasure as Erasure;
  }
}

/** Sorts before every mark of this store. */
export const firstMark = (journal: Journal): string => markAt(journal, 0);

const markAt = ({ keyring }: Journal, number: number): string =>
  `${keyring.pseudonym('erasures').slice(0, 16)}/${String(number).padStart(15, '0')}`;

export const currentMark = async ({ store }: Journal): Promise<string> =>
  Buffer.from((await store.readSetting(BACKUP_MARK)) ?? []).toString();

/** Files what is erased from now on under a new mark, and returns that. */
export async function startMark(place: Place, journal: Journal, database: Database): Promise<string> {
  const number = Math.max(Math.floor(journal.clock.nowMs()), Number(basename(await currentMark(journal))) + 1);
  const mark = markAt(journal, number);
  await place.add(`${mark}.backup`);
  await database.query(sql`INSERT INTO longrein_settings VALUES (${BACKUP_MARK}, ${Buffer.from(mark)})
    ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE longrein_settings.value < excluded.value`);
  return mark;
}

/**
 * Call it before erasing, so that no crash loses the entry, and again after, in case a backup began in between.
 * It does nothing for a store that has no mark.
 */
export async function addErasures(
  place: Place | undefined,
  journal: Journal,
  database: Database,
  erasures: Erasure[],
): Promise<void> {
  const mark = await currentMark(journal);
  if (!mark) return;
  if (!place || !(await hasMark(place, mark))) {
    throw new LongreinError(
      'erasures_missing',
      `The list of erasures that goes with the last backup is not ${place ? `in ${place.where}` : 'configured'}, so a restore would bring this data back.`,
      'Give every node the same `erasures` or `artifacts`. If the list has moved or is lost, take a new backup.',
    );
  }
  const copy = await copiedAtMs(database);
  for (const erasure of erasures) await place.add([copy ? `${mark}_${copy}` : mark, ...erasure].join('.'));
}
