// Searching a tenant's shared passages through `memory.search`: the first search of a new harness, and later ones.
// The passages and their vectors are synthetic. Recall is of the exact ten nearest, for queries that share no word.
// Usage: node bench/memory-knowledge.mjs [PASSAGES] [STORE]. 100,000 on a new SQLite file by default.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHarness } from '../src/index.ts';
import { exactlyNearest, topicalVectors } from '../test/memory/vectors.ts';
import { seededRandom } from '../test/support/clock.ts';

const QUERIES = 40;
const count = Number(process.argv[2] ?? 100_000);
const folder = mkdtempSync(join(tmpdir(), 'longrein-'));
const vectors = topicalVectors(count + QUERIES);
const passages = vectors.slice(0, count);
const random = seededRandom(2);
const words = (length) => Array.from({ length }, () => `w${Math.floor(30_000 * random() ** 4)}`).join(' ');
const config = {
  store: process.argv[3] ?? join(folder, 'store.db'),
  key: Buffer.alloc(32, 'bench').toString('base64'),
  embedder: { id: 'synthetic', embed: async (texts) => texts.map((text) => vectors[Number(/\d+/.exec(text))]) },
  memory: { minSimilarity: 0 },
};

const times = new Map();
async function timed(name, work) {
  const [startMs, cpu] = [performance.now(), process.cpuUsage()];
  const result = await work();
  const { user, system } = process.cpuUsage(cpu);
  times.set(name, [...(times.get(name) ?? []), [performance.now() - startMs, (user + system) / 1000]]);
  return result;
}

let harness = await createHarness(config);
await timed('adding them all', async () => {
  for (let from = 0; from < count; from += 5000) {
    const numbers = Array.from({ length: Math.min(5000, count - from) }, (_, n) => from + n);
    await harness.memory.add(numbers.map((n) => ({ id: `${n}`, tier: 'knowledge', text: `p${n} ${words(60)}` })));
  }
});
for (let round = 0; round < 3; round++) {
  await harness.close();
  harness = await createHarness(config);
  await timed('first search', () => harness.memory.search(`q${count} ${words(6)}`));
}
let found = 0;
for (let n = count; n < count + QUERIES; n++) {
  const exact = await timed('exact scan, of vectors at hand', () => exactlyNearest(passages, vectors[n], 10));
  const hits = await timed('search by meaning', () => harness.memory.search(`q${n}`));
  await timed('the same, with its vectors at hand', () => harness.memory.search(`q${n}`));
  found += hits.filter(({ id }) => exact.includes(Number(id))).length;
}
for (let n = count; n < count + QUERIES; n++)
  await timed('search by six words and meaning', () => harness.memory.search(`q${n} ${words(6)}`));
await harness.memory.forget('0', { shared: true });
await timed('first search after a deletion', () => harness.memory.search(`q${count} ${words(6)}`));
await harness.close();
rmSync(folder, { recursive: true });

const median = (all) => all.toSorted((a, b) => a - b)[all.length >> 1].toFixed(1);
console.log(`| ${count} passages | ms | CPU ms |\n| --- | ---: | ---: |`);
for (const [name, all] of times)
  console.log(`| ${name} | ${[0, 1].map((column) => median(all.map((each) => each[column]))).join(' | ')} |`);
console.log(`\nRecall: ${((10 * found) / QUERIES).toFixed(1)}%`);
