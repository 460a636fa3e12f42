// A shortlist of the nearest vectors by one bit a dimension, which says on which side of its page's mean a vector lies.
// Unlike a graph index it takes any filter, and its codes are small enough to be read at once.
import { cosine } from '../../../models/embedders/vectors.ts';

/** For each vector: its `seq`, its bits, its distance from the mean, and its product with the mean. */
export type Codes = {
  mean: Float32Array;
  seqs: Int32Array;
  bits: Int32Array;
  radii: Float32Array;
  products: Float32Array;
};

/** Estimates lie between -2 and 2, and are sorted into this many bins. */
const BINS = 4096;

function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

/** Sets the vector's bits, and returns its distance from the mean. */
function encode(vector: Float32Array, mean: Float32Array, bits: Int32Array, from: number): number {
  let squares = 0;
  for (let at = 0; at < mean.length; at++) {
    const offset = vector[at]! - mean[at]!;
    squares += offset * offset;
    bits[from + (at >> 5)]! |= Number(offset > 0) << (at & 31);
  }
  return Math.sqrt(squares);
}

export function codesOf(seqs: readonly number[], vectors: readonly Float32Array[]): Codes {
  const mean = new Float32Array(vectors[0]?.length ?? 0);
  for (const vector of vectors) for (let at = 0; at < mean.length; at++) mean[at]! += vector[at]! / vectors.length;
  const words = Math.ceil(mean.length / 32);
  const bits = new Int32Array(vectors.length * words);
  const radii = Float32Array.from(vectors, (vector, place) => encode(vector, mean, bits, place * words));
  const products = Float32Array.from(vectors, (vector) => cosine(vector, mean));
  return { mean, seqs: Int32Array.from(seqs), bits, radii, products };
}

/** With m as the mean, q·v = (q-m)·(v-m) + m·v + m·q - m·m, and the bits that differ give the angle in the first part. */
function binEstimates(query: Float32Array, codes: Codes, cosines: Float64Array, firsts: Int32Array, nexts: Int32Array) {
  const { mean, seqs, bits, radii, products } = codes;
  const words = Math.ceil(query.length / 32);
  const own = new Int32Array(words);
  const radius = encode(query, mean, own, 0);
  const shift = cosine(query, mean) - cosine(mean, mean) + 2;
  for (let place = 0, at = 0; place < seqs.length; place++) {
    let differing = 0;
    for (let word = 0; word < words; word++) differing += countBits(bits[at++]! ^ own[word]!);
    const estimate = radius * radii[place]! * cosines[differing]! + products[place]! + shift;
    const bin = Math.min(BINS - 1, Math.max(0, (estimate * (BINS / 4)) | 0));
    const seq = seqs[place]!;
    nexts[seq] = firsts[bin]!;
    firsts[bin] = seq;
  }
}

/** The `seq`s that seem nearest, of those that it `allows`. */
export function shortlist(
  pages: readonly Codes[],
  query: Float32Array,
  count: number,
  allows: (seq: number) => boolean,
) {
  const cosines = Float64Array.from({ length: query.length + 1 }, (_, bits) =>
    Math.cos((Math.PI * bits) / query.length),
  );
  // One linked list of seqs for each bin.
  const firsts = new Int32Array(BINS);
  const nexts = new Int32Array(1 + pages.reduce((last, { seqs }) => Math.max(last, seqs.at(-1) ?? 0), 0));
  for (const codes of pages) binEstimates(query, codes, cosines, firsts, nexts);
  const found: number[] = [];
  for (let bin = BINS - 1; bin >= 0; bin--)
    for (let seq = firsts[bin]!; seq > 0; seq = nexts[seq]!) if (allows(seq) && found.push(seq) === count) return found;
  return found;
}
