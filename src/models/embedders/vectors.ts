import { LongreinError } from '../../base/errors.ts';

export const embeddingFailed = (id: string, what: string, hint: string, cause?: unknown): LongreinError =>
  new LongreinError('embedding_failed', `The embedder ${id} ${what}.`, hint, { cause });

function toUnitLength(values: ArrayLike<number>): Float32Array {
  const vector = Float32Array.from(values);
  const length = Math.sqrt(cosine(vector, vector)) || 1;
  return vector.map((value) => value / length);
}

/** For vectors of length 1. */
export function cosine(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += (a[at] ?? 0) * (b[at] ?? 0);
  return sum;
}

/** Embeds `texts` a batch at a time, and checks that each got its vector. */
export async function inBatches(
  id: string,
  texts: readonly string[],
  size: number,
  embedBatch: (batch: string[]) => Promise<ArrayLike<number>[]>,
): Promise<Float32Array[]> {
  const vectors: Float32Array[] = [];
  for (let at = 0; at < texts.length; at += size) {
    // Providers refuse an empty text and a lone surrogate.
    const batch = texts.slice(at, at + size).map((text) => text.toWellFormed() || ' ');
    const made = await embedBatch(batch);
    if (made.length !== batch.length || made.some((values) => typeof values?.[0] !== 'number')) {
      throw embeddingFailed(id, 'did not give one vector for each text', 'Check that it is an embedding model.');
    }
    vectors.push(...made.map(toUnitLength));
  }
  return vectors;
}
