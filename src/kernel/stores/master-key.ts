import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { codeOf, LongreinError, messageOf } from '../../base/errors.ts';
import { KEY_BYTES } from '../journal/system-keys.ts';
import { flushFolderOf } from './folders.ts';

const MAKE_A_KEY = 'Make one with `openssl rand -base64 32`';

function decodeKey(text: string, source: string): Buffer {
  const key = Buffer.from(text, 'base64');
  if (key.length === KEY_BYTES && /^[\w+/-]{43}=?$/.test(text.trim())) return key;
  throw new LongreinError(
    'invalid_key',
    `${source} is not ${KEY_BYTES} bytes in base64.`,
    `Check that it was copied whole. For a new store: ${MAKE_A_KEY.toLowerCase()}.`,
  );
}

/** The file appears whole or not at all, and of two processes that race, one key wins. */
function createKeyFile(path: string): void {
  const draft = `${path}.${randomBytes(6).toString('hex')}`;
  try {
    writeFileSync(draft, `${randomBytes(KEY_BYTES).toString('base64')}\n`, { mode: 0o600, flush: true });
    linkSync(draft, path);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

function readKeyFile(path: string, storeIsNew: boolean): string {
  if (!storeIsNew && !existsSync(path)) {
    throw new LongreinError(
      'missing_key',
      `The store is sealed, and its key file ${path} is missing.`,
      'Put the file back, or set LONGREIN_KEY to its content. Without the key the store cannot be read.',
    );
  }
  try {
    if (storeIsNew) createKeyFile(path);
    return readFileSync(path, 'utf8');
  } catch (cause) {
    const hint = 'Let this user read and write it, or set LONGREIN_KEY.';
    throw new LongreinError('missing_key', `The key file ${path}: ${messageOf(cause)}.`, hint, { cause });
  }
}

/** Holds the new key while a rotation lasts. */
const nextKeyFile = (path: string): string => `${path}.next`;

function readNextKey(path: string): Buffer | undefined {
  const next = nextKeyFile(path);
  try {
    return decodeKey(readFileSync(next, 'utf8'), `The key file ${next}`);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

export type MasterKeySource = {
  /** The keys to try. The first is for a new store, and is the one that a rotation moves to. */
  keys: (storeIsNew: boolean) => Buffer[];
  /** Set when Longrein keeps the key itself. */
  file?: string;
};

/** Checks what it can before the store is touched. */
export function findMasterKey(
  configured: string | undefined,
  store: { file: string } | 'memory' | 'shared',
): MasterKeySource {
  const given = configured ?? (process.env.LONGREIN_KEY || undefined);
  if (given !== undefined) {
    const keys = given
      .split(',')
      .map((each) => decodeKey(each, configured === undefined ? 'LONGREIN_KEY' : 'The `key`'));
    return { keys: () => keys };
  }
  if (store === 'memory') {
    const keys = [randomBytes(KEY_BYTES)];
    return { keys: () => keys };
  }
  if (store === 'shared') {
    const hint = `${MAKE_A_KEY}, keep it safe, and set it as LONGREIN_KEY on every node.`;
    throw new LongreinError('missing_key', 'A PostgreSQL store needs a master key.', hint);
  }
  const file = `${store.file}.key`;
  const keys = (storeIsNew: boolean): Buffer[] =>
    [
      storeIsNew ? [] : (readNextKey(file) ?? []),
      decodeKey(readKeyFile(file, storeIsNew), `The key file ${file}`),
    ].flat();
  return { keys, file };
}

/** The new key is on disk, name and all, before anything is wrapped with it. An interrupted rotation's key is kept. */
export function startKeyFileChange(path: string): void {
  createKeyFile(nextKeyFile(path));
  flushFolderOf(path);
}

export function finishKeyFileChange(path: string, rotatedTo: Buffer): void {
  if (readNextKey(path)?.equals(rotatedTo)) renameSync(nextKeyFile(path), path);
}
