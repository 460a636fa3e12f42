// Recall at 5 on the tools and queries in ../shared/data/bfcl. The search's constants were chosen on the first half.
// Usage: node bench/tool-search.mjs [--words-only]
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { createHarness } from '../src/index.ts';
import { readBfcl, recallAt5 } from '../test/tools/bfcl.ts';

const { tools, queries } = readBfcl((path) => {
  const bytes = readFileSync(new URL(`../../shared/data/${path}`, import.meta.url));
  const lines = (path.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString().trim().split('\n');
  return lines.map((line) => JSON.parse(line));
});
const halves = [0, 1].map((half) => queries.filter((_, at) => at % 2 === half));
const key = Buffer.alloc(32, 'bench').toString('base64');

function log({ code, message }) {
  if (code === 'tool_search_degraded') throw new Error(message);
}

console.log('| embedder | goal | tuning half | held-out half | all |\n| --- | ---: | ---: | ---: | ---: |');
for (const [embedder, goal] of process.argv.includes('--words-only')
  ? [[undefined, 85]]
  : [
      [undefined, 85],
      ['local', 91],
    ]) {
  const harness = await createHarness({ store: ':memory:', key, tools, embedder, log });
  const [tuning, heldOut] = [await recallAt5(harness, halves[0]), await recallAt5(harness, halves[1])];
  const all = (tuning * halves[0].length + heldOut * halves[1].length) / queries.length;
  console.log(`| ${embedder ?? 'none'} | ${goal} | ${[tuning, heldOut, all].map((it) => it.toFixed(1)).join(' | ')} |`);
  await harness.close();
}
