// Properties of the parsers that are our own. JSON repair, CSV and the detector have theirs beside their code.
import { DatabaseSync } from 'node:sqlite';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseYaml } from '../../src/base/config/yaml.ts';
import { nestsDeeperThan, parseExactly } from '../../src/base/json.ts';
import { importMessages } from '../../src/base/messages/import.ts';
import { findPairingFault } from '../../src/base/messages/message.ts';
import { parseRate } from '../../src/base/resilience/rate.ts';
import { section } from '../../src/base/sections.ts';
import { findExcess } from '../../src/base/size.ts';
import { toMs } from '../../src/base/units.ts';
import { fitsWildcard } from '../../src/base/wildcard.ts';
import { extractValues } from '../../src/kernel/agents/output.ts';
import { fill } from '../../src/kernel/workflows/template.ts';
import { ThinkTags } from '../../src/models/openai-compatible/think-tags.ts';
import { readAmount } from '../../src/plugins/context/amounts.ts';
import {
  escapeLookalike,
  placeholderFor,
  placeholderPattern,
} from '../../src/plugins/masking/detection/placeholders.ts';
import { fillText } from '../../src/tools/kinds/http/template.ts';
import { fillWords } from '../../src/tools/kinds/process/command-line.ts';
import { parseStatements } from '../../src/tools/kinds/sql/statement.ts';
import { withNumbers } from '../../src/tools/ready/numbers.ts';

const RUNS = { seed: Number(process.env.FIRST_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 500) };

const holds = (name: string, ...property) => test(name, () => fc.assert(fc.property(...property), RUNS));
const piecesOf = (...pieces: string[]) => fc.array(fc.constantFrom(...pieces), { maxLength: 12 });
const textOf = (...pieces: string[]) => piecesOf(...pieces).map((list) => list.join(''));
const json = fc.jsonValue().map((value) => JSON.parse(JSON.stringify(value)));

function thinkingOf(chunks: string[]) {
  const said = { 'text.delta': '', 'reasoning.delta': '' };
  const tags = new ThinkTags((type, text) => (said[type] += text));
  for (const chunk of chunks) tags.add(chunk);
  tags.end();
  return said;
}

holds(
  'think tags are read the same wherever the stream is cut',
  piecesOf('<think>', '</think>', '<', '</', 'think', '>', '<thi', 'nk>', ' ', '\n', 'a'),
  (chunks) => {
    expect(thinkingOf(chunks)).toEqual(thinkingOf([chunks.join('')]));
    expect(thinkingOf([...chunks.join('')])).toEqual(thinkingOf(chunks));
  },
);

const sqlite = new DatabaseSync(':memory:');
const sqlText = textOf("'", '"', ';', ':b', '--', '/*', '*/', '\n', '$$', '\\', 'E', ' ');

holds('SQL: text in quotes and comments is no parameter and ends no statement', sqlText, sqlText, (text, remark) => {
  const [quoted, comment] = [text.replaceAll("'", "''"), remark.replaceAll(/[*/\n]/g, '')];
  const script = `SELECT '${quoted}' AS t, /* ${comment} */ :a AS a -- ${comment}\n; SELECT 2`;
  for (const dialect of ['sqlite', 'postgres'])
    expect(parseStatements(script, dialect).map(({ names }) => names)).toEqual([['a'], []]);
  expect({ ...sqlite.prepare(parseStatements(script, 'sqlite')[0].text).get(7) }).toEqual({ t: text, a: 7 });
});

holds(
  'an argument stays one word of a command, and never becomes an option',
  textOf('-', ' ', 'a', '1', '{b}', '$(', '\0'),
  (a) => {
    const words = () => fillWords(['-v', '{a}', '--x={a}'], -1, { a, b: 'B' });
    if (a.includes('\0') || (a.startsWith('-') && !/^-1+$/.test(a))) expect(words).toThrow('The argument "a"');
    else expect(words()).toEqual(['-v', a, `--x=${a}`]);
  },
);

holds(
  'what is put into a template is never read as one',
  textOf('{', '}', 'b', '{b}', '{{b}}', '$&', '\\', '$1'),
  (a) => {
    expect(fillText('<{a}|{b}>', { a, b: 'B' })).toBe(`<${a}|B>`);
    expect(fill(['{{a}}', '<{{ a }}|{{b}}>'], { a, b: 'B' })).toEqual([a, `<${a}|B>`]);
  },
);

const UNITS = { ms: 1, s: 1e3, sec: 1e3, m: 6e4, minutes: 6e4, h: 36e5, hrs: 36e5, d: 864e5, days: 864e5 };

holds(
  'durations and rates mean what they say',
  fc.integer({ min: 1, max: 1e6 }),
  fc.constantFrom(...Object.keys(UNITS)),
  (count, unit) => {
    expect([toMs(`${count}${unit}`), toMs(` ${count} ${unit} `)]).toEqual([count * UNITS[unit], count * UNITS[unit]]);
    expect(parseRate(`${count}/${unit}`)).toEqual({ count, perMs: UNITS[unit] });
  },
);

holds(
  'any other text is no duration, or a finite one',
  textOf('1', '0', '.', '-', 'e', 'm', 's', ' ', '/', 'd'),
  (text) => {
    expect(toMs(text) ?? 0).toBeGreaterThanOrEqual(0);
    expect(parseRate(text)?.perMs ?? 1).toBeGreaterThan(0);
  },
);

const LOCALES = ['en-US', 'de-DE', 'fr-FR', 'de-CH', 'en-IN', 'zh-CN', 'pt-BR', 'sv-SE'];

holds(
  'an amount is read rightly, or not at all',
  fc.integer(),
  fc.constantFrom(...LOCALES),
  fc.nat(3),
  (whole, locale, decimals) => {
    const amount = (whole % 1e8) / 10 ** decimals || 0;
    const printed = amount.toLocaleString(locale, { minimumFractionDigits: decimals });
    expect(decimals === 2 ? [amount] : [amount, 'unclear']).toContain(readAmount(printed));
    expect([amount, printed]).toContain(withNumbers([[printed]], ';')[0][0]);
  },
);

holds(
  'a wildcard matches what its regular expression matches',
  textOf('a', 'b', '*', '.'),
  textOf('a', 'b', '.', '*'),
  (pattern, text) => {
    const expression = new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`);
    expect(fitsWildcard(pattern, text)).toBe(expression.test(text));
  },
);

holds(
  'a placeholder is found whole, and its lookalike is not',
  fc.constantFrom('card', 'secret', 'iban'),
  fc.string(),
  fc.uint8Array({ minLength: 16 }),
  (kind, value, digest) => {
    const placeholder = placeholderFor(kind, value, Buffer.from(digest).toString('hex'));
    expect(`[[${placeholder}]`.match(placeholderPattern([]))).toEqual([placeholder]);
    expect(escapeLookalike(placeholder).match(placeholderPattern([]))).toBeNull();
  },
);

holds('no text closes its section', textOf('<', '＜', '/', ' ', '\u200b', 'session', 'SESSION', '>', '\n'), (text) => {
  const inner = section('session', text).slice('<session>'.length, -'</session>'.length);
  expect(inner.normalize('NFKC').replaceAll(/[\s\u200b]/g, '')).not.toMatch(/<\/*session/i);
});

holds(
  'a double is read as itself, and a long integer as its digits',
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.bigInt({ min: 2n ** 53n }),
  (double, long) => {
    const text = double.toExponential();
    expect(parseExactly(`[${text},${long}]`)).toEqual([Number(text), String(long)]);
  },
);

holds(
  'a value is found among prose, and its depth is counted alike as text and as a value',
  json,
  fc.nat(4),
  (value, depth) => {
    const text = JSON.stringify([value]);
    expect(extractValues(`Here it is: ${text} Anything else?`)).toEqual([parseExactly(text)]);
    expect(findExcess([value], Infinity, depth) !== undefined).toBe(nestsDeeperThan(text, depth));
  },
);

holds(
  'any YAML is read, or refused with its file',
  textOf('a', ': ', '- ', '\n', ' ', '[', '{', '}', '&a ', '*a ', '<<', '"', '\t', '? ', '!!set ', '|'),
  (text) => {
    try {
      parseYaml(text, 'a.yaml', 'a.yaml');
    } catch (error) {
      expect(error).toMatchObject({ code: 'invalid_config', message: expect.stringMatching(/^a\.yaml/) });
    }
  },
);

const id = fc.constantFrom('a', 'b', undefined);
const part = fc.record({
  type: fc.constantFrom('text', 'tool-call', 'tool-result', 'tool-x', 'step-start'),
  toolCallId: id,
  output: json,
});
const foreignMessage = fc.record(
  {
    role: fc.constantFrom('user', 'assistant', 'assistant', 'tool', 'system'),
    content: fc.oneof(fc.string(), fc.array(part, { maxLength: 3 })),
    parts: fc.array(part, { maxLength: 3 }),
    tool_call_id: id,
    tool_calls: fc.array(fc.record({ id, function: fc.constant({ name: 'x' }) }), { maxLength: 2 }),
  },
  { requiredKeys: ['role'] },
);

holds('an imported history is well paired, or refused', fc.array(foreignMessage, { maxLength: 4 }), (foreign) => {
  let [count, messages] = [0, []];
  try {
    messages = importMessages(foreign, () => `call_${++count}`);
  } catch (error) {
    expect(error.code).toBe('invalid_messages');
  }
  expect(findPairingFault(messages)).toBeUndefined();
});
