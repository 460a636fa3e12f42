import { createCipheriv, createDecipheriv, type KeyObject, randomFillSync } from 'node:crypto';
import { brotliCompressSync, brotliDecompressSync, constants, inflateRawSync } from 'node:zlib';
import type { Bytes } from './store.ts';

// Sealed bytes are: nonce (12), ciphertext, tag (16). The plaintext starts with one byte that names its encoding.
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const PLAIN = Buffer.of(0);
/** Only format 1 wrote this. */
const DEFLATED = Buffer.of(1);
const BROTLI = Buffer.of(2);
const LARGEST_CHUNK_BYTES = 2 ** 16;
const WORTH_COMPRESSING_BYTES = 768;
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

/** At this quality Brotli takes half of deflate's time for a kilobyte, and its result is 6% larger. */
const compress = (plain: Bytes): Buffer =>
  brotliCompressSync(plain, {
    chunkSize: Math.min(plain.length, LARGEST_CHUNK_BYTES),
    params: { [constants.BROTLI_PARAM_QUALITY]: 1 },
  });

/** A large file in base64 shrinks by a quarter at best, and compressing it would hold up every other run. */
function isWorthCompressing(plain: Bytes): boolean {
  if (plain.length < SAMPLED_FROM_BYTES) return plain.length >= WORTH_COMPRESSING_BYTES;
  const samples = [1, 2, 3].map((quarter) => plain.subarray((quarter * plain.length) >>> 2).subarray(0, SAMPLE_BYTES));
  return samples.some((sample) => compress(sample).length < 0.7 * sample.length);
}

/** AES-256-GCM. `place` is authenticated, so that sealed bytes cannot be moved elsewhere. */
export function seal(key: KeyObject, place: string, content: Bytes | string): Buffer {
  const plain = typeof content === 'string' ? Buffer.from(content) : content;
  const parts = isWorthCompressing(plain) ? [BROTLI, compress(plain)] : [PLAIN, plain];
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
  const content = plain.subarray(1);
  if (plain[0] === BROTLI[0]) return brotliDecompressSync(content);
  return plain[0] === DEFLATED[0] ? inflateRawSync(content) : content;
}
