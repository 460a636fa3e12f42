// Shared knowledge from a folder of Markdown and text.
import { readdir, readFile, stat } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import { splitByTokens } from '../../../base/messages/tokens.ts';

const LARGEST_FILE_BYTES = 2 ** 23;
/** Two or three fit one turn's recall. */
const PASSAGE_TOKENS = 150;

export type Passage = { file: string; number: number; text: string };

const unreadable = (path: string, cause: unknown, hint: string): LongreinError =>
  new LongreinError('invalid_memory', `${path} cannot be read: ${messageOf(cause)}.`, hint);

async function readText(path: string): Promise<string> {
  try {
    if ((await stat(path)).size > LARGEST_FILE_BYTES) throw new Error('it is over 8 MB');
    const bytes = await readFile(path);
    const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (text.includes('\0')) throw new Error('it is not text');
    // After a failed export, loading it would remove all that it held before.
    if (text.trim() === '') throw new Error('it is empty');
    return stripVTControlCharacters(text).replaceAll(/\r\n?/g, '\n');
  } catch (error) {
    throw unreadable(path, error, 'Save it as plain text in UTF-8. Nothing was loaded.');
  }
}

/** Each passage begins with the headings above it, which often hold the only words that name its subject. */
function* passagesOf(text: string): Generator<string> {
  const headings: string[] = [];
  let lines: string[] = [];
  let isCode = false;
  /** `nextLevel` is that of the heading which follows. A heading with nothing under it may be a rule in itself. */
  function* flush(nextLevel: number): Generator<string> {
    const title = headings.filter(Boolean).join(' > ');
    const body = lines
      .join('\n')
      .replaceAll(/\n{3,}/g, '\n\n')
      .trim();
    const [start, rest] = body || nextLevel > headings.length ? [title.slice(0, 200), body] : ['', title];
    for (const piece of splitByTokens(rest, PASSAGE_TOKENS)) if (piece.trim()) yield `${start}\n${piece.trim()}`.trim();
    lines = [];
  }
  for (const line of text.split('\n').map((each) => each.trimEnd())) {
    if (/^(```|~~~)/.test(line)) isCode = !isCode;
    const [, marks, title] = (!isCode && /^(#{1,6})\s+(.*)/.exec(line)) || [];
    if (!marks) {
      lines.push(line);
      continue;
    }
    yield* flush(marks.length);
    headings.length = marks.length - 1;
    headings.push(title ?? '');
  }
  yield* flush(0);
}

/** Hidden files and folders are left out. */
export async function readFolder(folder: string): Promise<Passage[]> {
  const found = await readdir(folder, { recursive: true, withFileTypes: true }).catch((error: unknown) => {
    throw unreadable(folder, error, 'Name a folder of .md or .txt files.');
  });
  const files = found
    .filter((each) => !each.isDirectory())
    .map(({ parentPath, name }) => relative(folder, join(parentPath, name)).replaceAll(sep, '/'))
    .filter((file) => /\.(md|markdown|txt)$/i.test(file) && !/(^|\/)(\.|~\$)/.test(file));
  if (files.length === 0) throw unreadable(folder, 'it holds no .md or .txt file', 'Check the path.');
  const passages: Passage[] = [];
  for (const file of files.sort()) {
    let number = 0;
    for (const text of passagesOf(await readText(join(folder, file)))) passages.push({ file, number: ++number, text });
  }
  return passages;
}
