// A chain cannot show that its end, or all of it, is gone. Signed checkpoints name the chains' heads, and so can.
import { createPrivateKey, createPublicKey, hash, type KeyObject, sign, verify } from 'node:crypto';
import { isRecord } from '../../base/json.ts';
import type { Bytes } from './store.ts';

/** A journal had this record, with a MAC that starts like `head`. */
export type Mark = [journal: string, seq: number, head: string, atMs: number];

/** Names the heads that moved since the checkpoint before it, and that one's digest. So the last vouches for all. */
export type Checkpoint = {
  format: 1;
  number: number;
  at: string;
  previous: string;
  /** Retention has removed the checkpoints before this one, and may have removed journals last written before this time. */
  firstKept: number;
  expiredBeforeMs: number;
  heads: Mark[];
  /** Ed25519, in base64url. */
  signature: string;
};

type Unsigned = Omit<Checkpoint, 'signature'>;

// What PKCS #8 puts before an Ed25519 seed (RFC 8410).
const SEED_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');

export const signingKeyOf = (seed: Bytes): KeyObject =>
  createPrivateKey({ key: Buffer.concat([SEED_PREFIX, seed]), format: 'der', type: 'pkcs8' });

export const shortHead = (mac: Bytes): string => Buffer.from(mac.subarray(0, 16)).toString('base64url');

const signedBytes = ({ format, number, at, previous, firstKept, expiredBeforeMs, heads }: Unsigned): Buffer =>
  Buffer.from(JSON.stringify(['longrein-checkpoint', format, number, at, previous, firstKept, expiredBeforeMs, heads]));

export const digestOf = (checkpoint: Unsigned): string => hash('sha256', signedBytes(checkpoint), 'base64url');

export const signCheckpoint = (unsigned: Unsigned, key: KeyObject): Checkpoint => ({
  ...unsigned,
  signature: sign(undefined, signedBytes(unsigned), key).toString('base64url'),
});

/** Whether the store with this public key (PEM) signed the checkpoint as it stands. It needs no store and no secret. */
export function verifyCheckpoint(checkpoint: unknown, publicKey: string | KeyObject): checkpoint is Checkpoint {
  const key = typeof publicKey === 'string' ? createPublicKey(publicKey) : publicKey;
  if (!isRecord(checkpoint) || typeof checkpoint.signature !== 'string') return false;
  return verify(undefined, signedBytes(checkpoint as Checkpoint), key, Buffer.from(checkpoint.signature, 'base64url'));
}
