// Recall and precision of the default kinds on a file of labelled texts. test/masking-corpus/README.md has the format.
// Usage: node bench/pii-corpus.mjs FILE [--misses] [--check] [--seed N]
import { parseArgs } from 'node:util';
import { detectPii } from '../src/plugins/masking/detection/detect.ts';
import { readCorpus, score } from '../test/masking-corpus/corpus.ts';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { misses: { type: 'boolean' }, check: { type: 'boolean' }, seed: { type: 'string', default: '1' } },
});
const file = positionals[0] ?? new URL('../test/masking-corpus/development.txt', import.meta.url);
const corpus = readCorpus(file, Number(options.seed));
console.log(`${corpus.length} texts, ${corpus.filter(({ labels }) => labels.length === 0).length} with no label`);
if (options.check) process.exit();

const { labelled, found } = score(corpus, detectPii);
for (const kind of [...new Set(labelled.map((label) => label.kind)), 'all']) {
  const share = (outcomes) => {
    const own = outcomes.filter((outcome) => kind === 'all' || outcome.kind === kind);
    return `${((100 * own.filter(({ ok }) => ok).length) / (own.length || 1)).toFixed(1)}% of ${own.length}`;
  };
  console.log(`${kind}: recall ${share(labelled)}, precision ${share(found)}`);
}
for (const [mistake, outcomes] of options.misses ? Object.entries({ missed: labelled, wrong: found }) : []) {
  for (const { line, value, text } of outcomes.filter(({ ok }) => !ok))
    console.log(`${line}: ${mistake} ${JSON.stringify(value)} in ${JSON.stringify(text)}`);
}
