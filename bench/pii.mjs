// The detector's recall and precision, its cost on real tool results, and how its time grows on awkward texts.
// Usage: node bench/pii.mjs
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { detectPii } from '../src/plugins/masking/detection/detect.ts';
import { Scanner } from '../src/plugins/masking/detection/scanner.ts';
import { PII_KINDS } from '../src/plugins/masking/detection/span.ts';
import { MaskedStream } from '../src/plugins/masking/detection/stream.ts';

const read = (path) => readFileSync(new URL(`../../shared/data/${path}`, import.meta.url));
const lines = (bytes) => bytes.toString().trim().split('\n').map(JSON.parse);
const percent = (hits) => `${((100 * hits.filter(Boolean).length) / hits.length).toFixed(1)}% of ${hits.length}`;

/** The least of a few tries, in microseconds. */
function timeOf(work, tries = 3) {
  return Math.min(
    ...Array.from({ length: tries }, () => {
      const before = performance.now();
      work();
      return 1000 * (performance.now() - before);
    }),
  );
}

const KINDS = {
  CREDIT_CARD: 'card',
  IBAN_CODE: 'iban',
  US_SSN: 'us-ssn',
  EMAIL_ADDRESS: 'email',
  PHONE_NUMBER: 'phone',
};
const meet = (span, label) => span.kind === KINDS[label.type] && span.start < label.end && label.start < span.end;
for (const kinds of [['card', 'iban', 'us-ssn', 'email'], ['phone']]) {
  const [recalled, precise] = [[], []];
  for (const { text, spans } of lines(read('pii/synth.jsonl'))) {
    const [found, labels] = [detectPii(text, { kinds }), spans.filter(({ type }) => kinds.includes(KINDS[type]))];
    recalled.push(...labels.map((label) => found.some((span) => meet(span, label))));
    precise.push(...found.map((span) => labels.some((label) => meet(span, label))));
  }
  console.log(`${kinds.join(', ')}: recall ${percent(recalled)}, precision ${percent(precise)}`);
}

const scanner = new Scanner({});
const results = lines(gunzipSync(read('tau/conversations.jsonl.gz')))
  .flatMap(({ messages }) => messages)
  .flatMap(({ role, content }) => (role === 'tool' ? content : []));
const kilobytes = results.join('').length / 1024;
const [scanning, parsing] = [(text) => scanner.find(text), (text) => /^[[{]/.test(text) && JSON.parse(text)].map(
  (work) => timeOf(() => results.forEach(work), 20) / kilobytes,
);
console.log(`tau's tool results: ${scanning.toFixed(1)} µs a KB, against ${parsing.toFixed(1)} for JSON.parse`);

const AWKWARD = [
  '1',
  '1 ',
  '1-',
  '1.',
  '4111 ',
  '1  ',
  ' ',
  'a',
  'a@',
  '@a.',
  'a.',
  'DE12 ',
  'DE12',
  '\\',
  '\\n1',
  '１',
  '\u200b',
  '[CARD',
  '#',
  'sk-',
  'eyJ',
  'eyJaaaaaaaa.',
  'password=',
  'Bearer ',
  '://a:',
  '(+',
  '-----BEGIN PRIVATE KEY-----',
  '4111111111111111 ',
];
const everything = new Scanner({ kinds: PII_KINDS });
const swaps = { value: () => '***', placeholder: () => '***' };
function inChunks(text) {
  const stream = new MaskedStream(everything, swaps);
  for (let at = 0; at < text.length; at += 16) stream.push(text.slice(at, at + 16));
  stream.end();
}
for (const [way, work, size] of [
  ['whole', (text) => everything.swap(text, swaps), 40_000],
  ['streamed', inChunks, 4000],
]) {
  const rows = AWKWARD.map((unit) => {
    const [small, large] = [size, 8 * size].map((length) => `1${unit.repeat(length / unit.length)}`);
    const [short, long] = [timeOf(() => Array(8).fill(small).forEach(work), 2), timeOf(() => work(large), 2)];
    return { unit, growth: long / short, cost: long / (large.length / 1024) };
  });
  const worst = (key) => rows.reduce((a, b) => (b[key] > a[key] ? b : a));
  const [steepest, slowest] = [worst('growth'), worst('cost')];
  console.log(
    `${String(way)}, every kind: on a text 8 times as long, a character costs at most ${steepest.growth.toFixed(1)} times as much ` +
      `(${JSON.stringify(steepest.unit)}); the slowest is ${slowest.cost.toFixed(0)} µs a KB (${JSON.stringify(slowest.unit)})`,
  );
}
