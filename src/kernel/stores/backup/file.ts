// A backup is a signature line and then frames, each a length and its bytes: a plain header, the store's migrations
// (from format 2 on), batches of rows, and an end. All but the header are sealed. Each seal covers the header and the
// frame's number, so no cut, change or swap goes unnoticed.
import { createHmac, createSecretKey, hash, type KeyObject, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { type FileHandle, link, open, rm, writeFile } from 'node:fs/promises';
import { codeOf, LongreinError, messageOf } from '../../../base/errors.ts';
import { isRecord, parseJson } from '../../../base/json.ts';
import { seal, unseal } from '../../journal/cipher.ts';
import { openSystemKeys, type SystemKeys } from '../../journal/system-keys.ts';
import { flushFolderOf } from '../folders.ts';
import type { Step } from '../migrations.ts';
import type { SqlValue } from '../sql.ts';
import type { Batch } from './tables.ts';

const SIGNATURE = Buffer.from('longrein backup 1\n');
const LENGTH_BYTES = 4;
// A row is at most one artifact of 64 MB.
const LARGEST_FRAME_BYTES = 256 * 2 ** 20;

/** `steps` made the store's tables, and format 1 has none. `mark` is where the list of erasures stood, if there is one. */
export type About = { format: number; steps?: Step[]; atMs: number; mark?: string };
export type Backup = About & { batches(): AsyncGenerator<Batch>; close(): Promise<void> };

type Encoded = string | number | null | [base64: string] | { number: string };

function encode(value: SqlValue): Encoded {
  if (value instanceof Uint8Array)
    return [Buffer.from(value.buffer, value.byteOffset, value.length).toString('base64')];
  return typeof value === 'number' && !Number.isFinite(value) ? { number: String(value) } : value;
}

function decode(value: Encoded): SqlValue {
  if (Array.isArray(value)) return Buffer.from(value[0], 'base64');
  return typeof value === 'object' && value !== null ? Number(value.number) : value;
}

const keyFor = ({ secrets }: SystemKeys, header: Buffer): KeyObject =>
  createSecretKey(
    createHmac('sha256', secrets)
      .update(`backup/${hash('sha256', header)}`)
      .digest(),
  );

function* framed(bytes: Buffer): Generator<Buffer> {
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(bytes.length);
  yield* [length, bytes];
}

function unusable(path: string, cause: unknown): LongreinError {
  if (cause instanceof LongreinError) return cause;
  const hint = 'Check the path, its permissions and the free space there.';
  return new LongreinError('backup_unavailable', `The backup ${path}: ${messageOf(cause)}.`, hint, { cause });
}

export function requireNewFile(path: string): void {
  if (existsSync(path)) throw new LongreinError('backup_exists', `${path} exists already.`, 'Name a new file.');
}

/** The file appears whole or not at all. Returns the number of rows. */
export async function writeBackup(
  path: string,
  system: SystemKeys,
  about: About & { steps: Step[] },
  batches: AsyncIterable<Batch>,
) {
  const id = randomUUID();
  const { steps, ...plain } = about;
  const header = Buffer.from(JSON.stringify({ ...plain, id, keys: Buffer.from(system.wrapped).toString('base64') }));
  const key = keyFor(system, header);
  let [frames, count] = [0, 0];
  async function* content(): AsyncGenerator<Buffer> {
    yield* [SIGNATURE, ...framed(header)];
    yield* framed(seal(key, `${frames++}`, JSON.stringify(steps)));
    for await (const { rows, ...names } of batches) {
      count += rows.length;
      yield* framed(seal(key, `${frames++}`, JSON.stringify({ ...names, rows: rows.map((row) => row.map(encode)) })));
    }
    yield* framed(seal(key, `${frames}`, ''));
  }
  const draft = `${path}.${id}.part`;
  try {
    await writeFile(draft, content(), { mode: 0o600, flush: true });
    await link(draft, path);
    flushFolderOf(path);
    return count;
  } catch (error) {
    throw unusable(path, error);
  } finally {
    await rm(draft, { force: true });
  }
}

async function readFrom(file: FileHandle, path: string, masters: () => Buffer[]): Promise<Backup> {
  const refuse = (problem: string): never => {
    throw new LongreinError(
      'backup_corrupt',
      `${path} ${problem}. Nothing was restored.`,
      'Use another copy or backup.',
    );
  };
  const { size } = await file.stat();
  let position = 0;
  async function take(length: number): Promise<Buffer> {
    if (position + length > size || length > LARGEST_FRAME_BYTES) refuse('was cut short or changed');
    return (await file.read(Buffer.alloc(length), 0, length, (position += length) - length)).buffer;
  }
  const nextFrame = async (): Promise<Buffer> => take((await take(LENGTH_BYTES)).readUInt32BE());

  if (!(await take(Math.min(size, SIGNATURE.length))).equals(SIGNATURE)) refuse('is not a backup made by Longrein');
  const header = await nextFrame();
  const about = parseJson(header.toString());
  if (!isRecord(about) || typeof about.keys !== 'string') return refuse('was changed');
  const key = keyFor(openSystemKeys(Buffer.from(about.keys, 'base64'), masters()), header);
  let frames = 0;
  const nextText = async (): Promise<string> =>
    (unseal(key, `${frames++}`, await nextFrame()) ?? refuse('was changed')).toString();
  // The first seal vouches for the header, which nobody may act on before.
  let text = await nextText();
  let steps: Step[] | undefined;
  if (about.format !== 1) [steps, text] = [parseJson(text) as Step[], await nextText()];

  async function* batches(): AsyncGenerator<Batch> {
    for (; text !== ''; text = await nextText()) {
      const { rows, ...names } = JSON.parse(text) as Omit<Batch, 'rows'> & { rows: Encoded[][] };
      yield { ...names, rows: rows.map((row) => row.map(decode)) };
    }
    if (position < size) refuse('goes on after its end');
  }
  return { ...(about as About), steps, batches, close: () => file.close() };
}

export async function openBackup(path: string, masters: () => Buffer[]): Promise<Backup> {
  let file: FileHandle | undefined;
  try {
    return await readFrom((file = await open(path)), path, masters);
  } catch (error) {
    await file?.close();
    if (codeOf(error) !== 'wrong_key') throw unusable(path, error);
    const hint = 'Set LONGREIN_KEY to the master key that the store had when the backup was made.';
    throw new LongreinError('wrong_key', `The master key does not open ${path}, or its header was changed.`, hint);
  }
}
