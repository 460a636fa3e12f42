import { expect, test } from 'vitest';
import { readCorpus, score } from '../../../../test/masking-corpus/corpus.ts';
import { detectPii } from './detect.ts';
import { Scanner } from './scanner.ts';
import { MaskedStream } from './stream.ts';

const corpus = readCorpus(new URL('../../../../test/masking-corpus/development.txt', import.meta.url));
const scanner = new Scanner({});
const swaps = { value: (kind) => `<${kind}>`, placeholder: () => '<placeholder>' };

function streamed(text, size) {
  const stream = new MaskedStream(scanner, swaps);
  let shown = '';
  for (let at = 0; at < text.length; at += size) shown += stream.push(text.slice(at, at + size));
  return shown + stream.end();
}

test('on everyday texts, recall and precision are at least 99%', () => {
  for (const outcomes of Object.values(score(corpus, detectPii)))
    expect(outcomes.filter(({ ok }) => ok).length / outcomes.length).toBeGreaterThanOrEqual(0.99);
});

test.each([1, 7])('a stream in pieces of %i masks everyday texts as the whole is masked', (size) => {
  // A stream does not hold back every word, so it cannot hide a password that is named only afterwards.
  const texts = corpus
    .map(({ text }) => text)
    .filter((text) => !/(?:is|as) my (?:\w+ )?password|是我的密码/.test(text));
  // Nor does it know that the whole is JSON, in which a masked number gets quotes.
  const differing = texts
    .filter((text) => !/":\d/.test(text))
    .map((text) => [streamed(text, size), scanner.swap(text, swaps)])
    .filter(([a, b]) => a !== b);
  expect(differing).toEqual([]);
});

test('a header labels its column down to the last row, also in a stream and inside JSON', () => {
  const rows = Array.from({ length: 200 }, (_, row) => `"Lee, Ann",${536221000 + row},${412345000 + row},pw-${row}`);
  const table = ['name,ssn,badge,password', ...rows].join('\n');
  const masked = scanner.swap(table, swaps);
  expect(masked.match(/,<us-ssn>,412345\d{3},<secret>$/gm)).toHaveLength(200);
  expect(streamed(table, 13)).toBe(masked);
  expect(JSON.parse(scanner.swap(JSON.stringify({ file: 'a', text: table }), swaps)).text).toBe(masked);
});

test("JSON stays JSON when a card has a spreadsheet's .0", () => {
  expect(JSON.parse(scanner.swap('{"card":4111111111111111.0}', swaps))).toEqual({ card: '<card>' });
});
