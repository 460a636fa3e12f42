import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { codeOf, LongreinError, messageOf } from '../errors.ts';
import { KEY_BYTES } from '../journal/system-keys.ts';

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

/** Checks what it can before the store is touched. The function that it returns gives the key. */
export function findMasterKey(
  configured: string | undefined,
  store: { file: string } | 'memory' | 'shared',
): (storeIsNew: boolean) => Buffer {
  const given = configured ?? (process.env.LONGREIN_KEY || undefined);
  if (given !== undefined) {
    const key = decodeKey(given, configured === undefined ? 'LONGREIN_KEY' : 'The `key`');
    return () => key;
  }
  if (store === 'memory') return () => randomBytes(KEY_BYTES);
  if (store === 'shared') {
    const hint = `${MAKE_A_KEY}, keep it safe, and set it as LONGREIN_KEY on every node.`;
    throw new LongreinError('missing_key', 'A PostgreSQL store needs a master key.', hint);
  }
  const path = `${store.file}.key`;
  return (storeIsNew) => decodeKey(readKeyFile(path, storeIsNew), `The key file ${path}`);
}
