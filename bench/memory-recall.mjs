// Recall at 5 and 10 on ../shared/data/locomo. The ranking's weights were chosen on the first three conversations.
// Usage: node bench/memory-recall.mjs [--embedder] [--rerank] [--names]. With local models it takes some minutes.
// `memory: true` stores a message as it was written. With --names, each is stored as `Name: text`.
// RERANKER_MODEL may name a folder with the reranker's weights.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { createHarness } from '../src/index.ts';

function read(name) {
  const bytes = readFileSync(new URL(`../../shared/data/locomo/${name}`, import.meta.url));
  return (name.endsWith('.gz') ? gunzipSync(bytes) : bytes)
    .toString()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

const TUNING = 3;
const conversations = read('conversations.jsonl.gz');
const questions = read('questions.jsonl').filter(({ category, evidence }) => category <= 4 && evidence.length > 0);
const embedder = process.argv.includes('--embedder') ? 'local' : undefined;
const withNames = process.argv.includes('--names');
const folder = process.env.RERANKER_MODEL;
const rerank = process.argv.includes('--rerank') ? (folder ? `local/${folder}` : 'local') : undefined;

function log({ code, message }) {
  if (code === 'memory_degraded') process.exit(console.error(message) ?? 1);
}

const harness = await createHarness({
  store: ':memory:',
  key: Buffer.alloc(32, 'bench').toString('base64'),
  embedder,
  memory: { rerank },
  log,
});
const scored = [];
for (const [place, { id: conversation, turns }] of conversations.entries()) {
  const user = { id: conversation };
  await harness.memory.add(
    turns.map(({ id, speaker, text, date }) => ({
      user,
      id,
      text: withNames ? `${speaker}: ${text}` : text,
      at: date,
    })),
  );
  for (const { question, evidence } of questions.filter((each) => each.conversation === conversation)) {
    const found = (await harness.memory.search(question, { user, limit: 10 })).map(({ id }) => id);
    const at = (k) => evidence.filter((id) => found.slice(0, k).includes(id)).length / evidence.length;
    scored.push({ isTuning: place < TUNING, recall: [at(5), at(10)] });
  }
}
await harness.close();

console.log(
  `Embedder: ${embedder ?? 'none'}. Reranker: ${rerank ?? 'none'}. Goal: ${embedder ? '70 and 78' : '58 and 66'}.\n`,
);
console.log('| conversations | questions | at 5 | at 10 |\n| --- | ---: | ---: | ---: |');
const parts = { ...Object.groupBy(scored, ({ isTuning }) => (isTuning ? 'tuning' : 'held out')), all: scored };
for (const [name, part] of Object.entries(parts)) {
  const means = [0, 1].map((k) =>
    ((100 * part.reduce((sum, { recall }) => sum + recall[k], 0)) / part.length).toFixed(1),
  );
  console.log(`| ${name} | ${part.length} | ${means.join(' | ')} |`);
}
