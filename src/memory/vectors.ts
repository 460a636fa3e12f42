import { cosine } from '../models/embedders/vectors.ts';

/** Up to this many vectors, an exact scan takes a few milliseconds. */
const SCANNED_EXACTLY = 5000;
const SHORTLIST = 1000;

function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

/**
 * Finds the nearest vectors. A large set is first narrowed by one bit for each dimension, which says on which side of
 * the mean a vector lies, and the shortlist is then compared exactly. Unlike a graph index it takes any filter.
 */
export class VectorIndex<Item> {
  readonly #items: Item[] = [];
  readonly #vectors: Float32Array[] = [];
  #mean = new Float32Array();
  #codes = new Int32Array();
  #words = 0;
  #coded = 0;

  add(item: Item, vector: Float32Array): void {
    this.#items.push(item);
    this.#vectors.push(vector);
  }

  nearest(query: Float32Array, count: number, allows: (item: Item) => boolean): [Item, number][] {
    const places = this.#items.length > SCANNED_EXACTLY ? this.#shortlist(query, allows) : [...this.#items.keys()];
    return places
      .filter((place) => allows(this.#items[place]!))
      .map((place): [Item, number] => [this.#items[place]!, cosine(query, this.#vectors[place]!)])
      .sort((a, b) => b[1] - a[1])
      .slice(0, count);
  }

  #encode(vector: Float32Array, into: Int32Array, from: number): void {
    const mean = this.#mean;
    for (let at = 0; at < mean.length; at++) if (vector[at]! > mean[at]!) into[from + (at >> 5)]! |= 1 << (at & 31);
  }

  /** The mean is taken anew whenever the set has doubled. */
  #codeAll(): void {
    const vectors = this.#vectors;
    if (this.#coded === 0 || vectors.length * this.#words > this.#codes.length) {
      const mean = (this.#mean = new Float32Array(vectors[0]!.length));
      for (const vector of vectors) for (let at = 0; at < mean.length; at++) mean[at]! += vector[at]! / vectors.length;
      this.#words = Math.ceil(mean.length / 32);
      this.#codes = new Int32Array(2 * vectors.length * this.#words);
      this.#coded = 0;
    }
    for (; this.#coded < vectors.length; this.#coded++)
      this.#encode(vectors[this.#coded]!, this.#codes, this.#coded * this.#words);
  }

  #distances(query: Float32Array): Uint16Array {
    const [codes, words] = [this.#codes, this.#words];
    const code = new Int32Array(words);
    this.#encode(query, code, 0);
    const distances = new Uint16Array(this.#coded);
    for (let place = 0, at = 0; place < distances.length; place++) {
      let distance = 0;
      for (let word = 0; word < words; word++) distance += countBits(codes[at++]! ^ code[word]!);
      distances[place] = distance;
    }
    return distances;
  }

  #shortlist(query: Float32Array, allows: (item: Item) => boolean): number[] {
    this.#codeAll();
    const distances = this.#distances(query);
    // One linked list of places for each distance.
    const firsts = new Int32Array(this.#mean.length + 1).fill(-1);
    const nexts = new Int32Array(distances.length);
    for (let place = 0; place < distances.length; place++) {
      nexts[place] = firsts[distances[place]!]!;
      firsts[distances[place]!] = place;
    }
    const places: number[] = [];
    for (const first of firsts)
      for (let place = first; place >= 0; place = nexts[place]!)
        if (allows(this.#items[place]!) && places.push(place) === SHORTLIST) return places;
    return places;
  }
}
