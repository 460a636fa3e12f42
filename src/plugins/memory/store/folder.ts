// The passages of a folder's documents, and the reason for each file that gives none.
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { LARGEST_ARTIFACT_BYTES } from '../../../base/artifact.ts';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import { tooLarge, Unreadable } from '../../../readers/document.ts';
import { readDocument, type ReadOptions } from '../../../readers/read.ts';
import { type Passage, passagesOf } from './passages.ts';

const LONGEST_TEXT = 2 ** 23;
const PASSAGES_BETWEEN_PAUSES = 500;

export type Skipped = { file: string; reason: string };

/** `stamp` changes when the file does. */
export type Listed = { file: string; stamp: string; isHidden?: true };

/** `reason` says what was not read: the whole file, or some pages. */
export type ReadFile = Listed & { passages: Passage[]; reason?: string };

async function* filesUnder(folder: string, prefix: string): AsyncGenerator<Listed> {
  const entries = await readdir(join(folder, prefix), { withFileTypes: true });
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const file = prefix + entry.name;
    if (/^(\.|~\$)/.test(entry.name)) yield { file, stamp: '', isHidden: true };
    else if (entry.isDirectory()) yield* filesUnder(folder, `${file}/`);
    else {
      const stats = await stat(join(folder, file)).catch(() => undefined);
      yield { file, stamp: `${stats?.size}/${stats?.mtimeMs}/${stats?.ctimeMs}` };
    }
  }
}

export const listFolder = (folder: string): Promise<Listed[]> =>
  Array.fromAsync(filesUnder(folder, '')).catch((error: unknown) => {
    const problem = `${folder} cannot be read: ${messageOf(error)}.`;
    throw new LongreinError('invalid_memory', problem, 'Name a folder of documents.');
  });

async function bytesOf(path: string): Promise<Uint8Array> {
  try {
    const stats = await stat(path);
    if (!stats.isFile()) throw new Error('it is a link to a folder, or no ordinary file');
    if (stats.size > LARGEST_ARTIFACT_BYTES) throw tooLarge(`it is over ${LARGEST_ARTIFACT_BYTES / 2 ** 20} MB`);
    return await readFile(path);
  } catch (error) {
    throw error instanceof Unreadable ? error : new Unreadable(messageOf(error), 'Put a readable copy in its place.');
  }
}

export async function readListed(folder: string, listed: Listed, options: ReadOptions): Promise<ReadFile> {
  if (listed.isHidden) return { ...listed, passages: [], reason: 'It is hidden.' };
  try {
    const data = await bytesOf(join(folder, listed.file));
    const document = await readDocument({ name: listed.file, data }, { ...options, csvAsTable: true });
    if (document.text.length > LONGEST_TEXT) throw tooLarge('its text is over 8 MB');
    const passages: Passage[] = [];
    for (const passage of passagesOf(document))
      if (passages.push(passage) % PASSAGES_BETWEEN_PAUSES === 0) await setImmediate();
    if (passages.length === 0) throw new Unreadable('it is empty', 'Save it again, or remove it.');
    const blank = document.pages?.flatMap((text, at) => (text ? [] : at + 1)) ?? [];
    const reason = `These pages have no text, and may be scans: ${blank.join(', ')}. The others were read.`;
    return { ...listed, passages, ...(blank.length > 0 && { reason }) };
  } catch (error) {
    const cause = error instanceof LongreinError ? error.cause : error;
    if (!(cause instanceof Unreadable)) throw error;
    return {
      ...listed,
      passages: [],
      reason: `${cause.message.replace(/^./, (first) => first.toUpperCase())}. ${cause.hint}`,
    };
  }
}
