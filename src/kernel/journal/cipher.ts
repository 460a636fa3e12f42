import { createCipheriv, createDecipheriv, type KeyObject, randomFillSync } from 'node:crypto';
import { constants, deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Bytes } from './store.ts';

// Sealed bytes are: nonce (12), ciphertext, tag (16). The plaintext starts with one byte that names its encoding.
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const PLAIN = Buffer.of(0);
const DEFLATED = Buffer.of(1);
const WORTH_DEFLATING_BYTES = 768;
const SAMPLED_FROM_BYTES = 2 ** 20;
const SAMPLE_BYTES = 2 ** 15;

// One call for randomness costs as much as encrypting a record, so nonces are drawn in bulk.
const nonces = Buffer.alloc(NONCE_BYTES * 256);
let noncesUsed = nonces.length;

function nextNonce(): Buffer {
  if (noncesUsed === nonces.length) {
    randomFillSync(nonces);
    noncesUsed = 0;
  }
  return nonces.subarray(noncesUsed, (noncesUsed += NONCE_BYTES));
}

/** zlib clears its tables on every call, so they are sized to the input. */
function deflate(plain: Bytes): Buffer {
  const windowBits = Math.min(constants.Z_MAX_WINDOWBITS, Math.ceil(Math.log2(plain.length)) + 1);
  return deflateRawSync(plain, { level: 1, windowBits, memLevel: windowBits - 7, chunkSize: 2 ** (windowBits - 1) });
}

/** A large file in base64 shrinks by a quarter at best, and deflating it would stop every other run for half a second. */
function isWorthDeflating(plain: Bytes): boolean {
  if (plain.length < SAMPLED_FROM_BYTES) return plain.length >= WORTH_DEFLATING_BYTES;
  const samples = [1, 2, 3].map((quarter) => plain.subarray((quarter * plain.length) >>> 2).subarray(0, SAMPLE_BYTES));
  return samples.some((sample) => deflate(sample).length < 0.7 * sample.length);
}

/** AES-256-GCM. `place` is authenticated, so that sealed bytes cannot be moved elsewhere. */
export function seal(key: KeyObject, place: string, content: Bytes | string): Buffer {
  const plain = typeof content === 'string' ? Buffer.from(content) : content;
  const parts = isWorthDeflating(plain) ? [DEFLATED, deflate(plain)] : [PLAIN, plain];
  const nonce = nextNonce();
  const cipher = createCipheriv('aes-256-gcm', key, nonce).setAAD(Buffer.from(place));
  return Buffer.concat([nonce, cipher.update(Buffer.concat(parts)), cipher.final(), cipher.getAuthTag()]);
}

/** Returns nothing when the key, the place or any byte is wrong. */
export function unseal(key: KeyObject, place: string, sealed: Bytes): Buffer | undefined {
  let plain: Buffer;
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(0, NONCE_BYTES), {
      authTagLength: TAG_BYTES,
    });
    decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(-TAG_BYTES));
    plain = decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES));
    decipher.final();
  } catch {
    return undefined;
  }
  return plain[0] === DEFLATED[0] ? inflateRawSync(plain.subarray(1)) : plain.subarray(1);
}
