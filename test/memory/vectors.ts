import { cosine } from '../../src/models/embedders/vectors.ts';
import { SHORTLIST } from '../../src/plugins/memory/meaning.ts';
import { PAGE_RECORDS } from '../../src/plugins/memory/store/page.ts';
import { codesOf, shortlist } from '../../src/plugins/memory/store/vectors.ts';
import { seededRandom } from '../support/clock.ts';

/** Synthetic vectors of length 1. Each mixes a direction that all share, two of 300 topics, and noise. */
export function topicalVectors(count: number) {
  const random = seededRandom(1);
  const noise = () => new Float32Array(384).map(() => random() + random() - 1);
  const [common, ...topics] = Array.from({ length: 301 }, noise);
  return Array.from({ length: count }, () => {
    const [first, second] = [0, 1].map(() => topics[Math.floor(random() * topics.length)]);
    const vector = noise().map((value, at) => 1.2 * value + 0.7 * common[at] + first[at] + 0.6 * second[at]);
    const length = Math.sqrt(cosine(vector, vector));
    return vector.map((value) => value / length);
  });
}

export function exactlyNearest(vectors: Float32Array[], query: Float32Array, count: number) {
  const best = [];
  for (let place = 0; place < vectors.length; place++) {
    const score = cosine(query, vectors[place]);
    if (best.length === count && score <= best[count - 1].score) continue;
    best.push({ place, score });
    best.sort((a, b) => b.score - a.score).splice(count);
  }
  return best.map(({ place }) => place);
}

/** The two steps of memory's search, over vectors that are all at hand. It gives their places. */
export function indexOf(vectors: Float32Array[]) {
  const pages = [];
  for (let from = 0; from < vectors.length; from += PAGE_RECORDS) {
    const own = vectors.slice(from, from + PAGE_RECORDS);
    pages.push(
      codesOf(
        own.map((_, at) => from + at + 1),
        own,
      ),
    );
  }
  return (query: Float32Array, count: number, allows: (seq: number) => boolean) => {
    const places = shortlist(pages, query, SHORTLIST, allows).map((seq) => seq - 1);
    return exactlyNearest(
      places.map((place) => vectors[place]),
      query,
      count,
    ).map((at) => places[at]);
  };
}
