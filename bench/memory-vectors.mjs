// Memory's vector index against an exact scan, on 100,000 synthetic vectors. The goal is 10 times as fast at 97%.
import { exactlyNearest, indexOf, topicalVectors } from '../test/memory/vectors.ts';

const vectors = topicalVectors(100_100);
const queries = vectors.splice(-100);
const nearest = indexOf(vectors);
const search = (query) => nearest(query, 10, () => true);
queries.slice(0, 5).forEach(search);

// CPU time, which other work on the machine disturbs less.
const cpuMs = () => (process.threadCpuUsage().user + process.threadCpuUsage().system) / 1000;
let [exactMs, indexMs, found] = [0, 0, 0];
for (const query of queries) {
  const startMs = cpuMs();
  const exact = exactlyNearest(vectors, query, 10);
  const middleMs = cpuMs();
  found += search(query).filter((place) => exact.includes(place)).length;
  exactMs += middleMs - startMs;
  indexMs += cpuMs() - middleMs;
}
const each = (ms) => (ms / queries.length).toFixed(1);
console.log(
  `exact ${each(exactMs)} ms, index ${each(indexMs)} ms: ${(exactMs / indexMs).toFixed(1)} times as fast, with ${each(10 * found)}% of the exact top 10`,
);
