// A user's search in a crowded store, against one that holds only their 100 memories. The goal is at most 2.
// Usage: node bench/memory-scale.mjs [USERS]. 1,000 by default; 10,000 make a million memories, and take minutes.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHarness } from '../src/index.ts';
import { seededRandom } from '../test/support/clock.ts';

const users = Number(process.argv[2] ?? 1000);
const folder = mkdtempSync(join(tmpdir(), 'longrein-'));
const open = (name) => createHarness({ store: join(folder, name), key: Buffer.alloc(32, 'bench').toString('base64') });
const sentence = (random, length) => Array.from({ length }, () => `w${Math.floor(3000 * random() ** 3)}`).join(' ');
const median = (times) => times.toSorted((a, b) => a - b)[times.length >> 1];

function memoriesOf(number) {
  const random = seededRandom(number);
  return Array.from({ length: 100 }, () => ({ user: { id: `u${number}` }, text: sentence(random, 12) }));
}

const user = { id: `u${users >> 1}` };
for (const [name, numbers] of [
  ['alone', [users >> 1]],
  ['crowded', Array(users).keys()],
]) {
  const harness = await open(name);
  for (const number of numbers) await harness.memory.add(memoriesOf(number));
  await harness.close();
}

const random = seededRandom(-1);
const times = { alone: { first: [], later: [] }, crowded: { first: [], later: [] } };
for (let round = 0; round < 21; round++) {
  const queries = Array.from({ length: 10 }, () => sentence(random, 5));
  for (const [name, { first, later }] of Object.entries(times)) {
    const harness = await open(name);
    for (const query of queries) {
      const startMs = performance.now();
      await harness.memory.search(query, { user });
      (query === queries[0] ? first : later).push(performance.now() - startMs);
    }
    await harness.close();
  }
}
rmSync(folder, { recursive: true });

console.log(`| search | alone, ms | among ${users * 100} memories, ms | ratio |\n| --- | ---: | ---: | ---: |`);
for (const kind of ['first', 'later']) {
  const [alone, crowded] = [median(times.alone[kind]), median(times.crowded[kind])];
  console.log(`| ${kind} | ${[alone, crowded, crowded / alone].map((each) => each.toFixed(2)).join(' | ')} |`);
}
