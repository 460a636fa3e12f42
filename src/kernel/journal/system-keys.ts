// The setting that the master key opens: the chain, index and signing keys and, during a rotation, the old master key.
import { createSecretKey, type KeyObject, randomBytes } from 'node:crypto';
import { LongreinError } from '../../base/errors.ts';
import { seal, unseal } from './cipher.ts';
import type { Bytes } from './store.ts';

export const KEY_BYTES = 32;
export const SYSTEM_KEYS = 'system-keys';
const SECRETS_BYTES = 3 * KEY_BYTES;

/** The keys to try. It is told whether the store is new, since only then may it make one. */
export type MasterKeys = (storeIsNew: boolean) => Bytes | Bytes[];

export type SystemKeys = {
  wrapped: Bytes;
  secrets: Buffer;
  master: KeyObject;
  /** Still wraps some users' keys, since a rotation has not ended. */
  outgoing?: KeyObject;
};

export const wrapSystemKeys = (master: KeyObject, secrets: Bytes, outgoing?: KeyObject): Buffer =>
  seal(master, SYSTEM_KEYS, Buffer.concat(outgoing ? [secrets, outgoing.export()] : [secrets]));

export const newSystemKeys = ([first]: Bytes[]): Buffer =>
  wrapSystemKeys(createSecretKey(first ?? Buffer.of()), randomBytes(SECRETS_BYTES));

export function openSystemKeys(wrapped: Bytes, masters: Bytes[]): SystemKeys {
  for (const master of masters.map((bytes) => createSecretKey(bytes))) {
    const plain = unseal(master, SYSTEM_KEYS, wrapped);
    if (!plain) continue;
    const outgoing = plain.length > SECRETS_BYTES ? createSecretKey(plain.subarray(SECRETS_BYTES)) : undefined;
    return { wrapped, secrets: plain.subarray(0, SECRETS_BYTES), master, outgoing };
  }
  throw new LongreinError(
    'wrong_key',
    'The master key does not open this store.',
    'Set `key` or LONGREIN_KEY to the key that the store was created with or last rotated to, or use another store.',
  );
}
