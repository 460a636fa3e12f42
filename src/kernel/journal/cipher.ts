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
/** Compressing more would hold up every other run. */
const MOST_COMPRESSED_BYTES = 4 * 2 ** 20;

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

const isWorthCompressing = ({ length }: Bytes): boolean =>
  length >= WORTH_COMPRESSING_BYTES && length <= MOST_COMPRESSED_BYTES;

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
