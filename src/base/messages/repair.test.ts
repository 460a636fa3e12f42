import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { repairArguments, repairJson } from './repair.ts';

test.each([
  [`{a: 1, b: 'it\\'s "x"',}`, { a: 1, b: `it's "x"` }],
  ['```json\n{"a": [1, 2,]}\n```', { a: [1, 2] }],
  ['{"a": True, "b": None, "c": "None"}', { a: true, b: null, c: 'None' }],
  ['{"url": "http://x/y" // where\n /* and */ "n": -1.5e3}', { url: 'http://x/y', n: -1500 }],
  ['{"text": "two\nlines"}', { text: 'two\nlines' }],
  ['{“城市”：“北京，海淀”，金额: 5}', { 城市: '北京，海淀', 金额: 5 }],
])('mends %s', (text, value) => expect(JSON.parse(repairJson(text))).toEqual(value));

test.each([
  '{"path":"/data/ol',
  '{"amount": 12',
  '{"code": "if (a) {b}',
  '{"a": }',
  '{"a": 1, "b"}',
  '{"amount": 1,234}',
  '{"amount": 1 000}',
  '{"a": [1, 2, ...]}',
  '{"a": undefined}',
  '{"a": NaN}',
  '{"a": [,]}',
  '{"path": "C:\\new\\dir"}',
  '{"a": 1}{"a": 2}',
])('leaves %s alone, since mending it would be guessing', (text) => expect(repairJson(text)).toBeUndefined());

test('no cut-off object is ever completed', () => {
  const cutOff = (value, at) => {
    const text = JSON.stringify(value);
    expect(repairJson(text.slice(0, at % text.length))).toBeUndefined();
  };
  return fc.assert(fc.property(fc.dictionary(fc.string(), fc.jsonValue()), fc.nat(), cutOff), {
    seed: 1,
    numRuns: 500,
  });
});

test('mending changes no value', () => {
  const keepsValues = (value) => {
    const text = JSON.stringify(value);
    expect(JSON.parse(repairJson(`{value: ${text},}`)).value).toEqual(JSON.parse(text));
  };
  return fc.assert(fc.property(fc.jsonValue({ stringUnit: 'binary' }), keepsValues), { seed: 1, numRuns: 500 });
});

test('arguments that were encoded twice are decoded once', () => {
  expect(repairArguments(JSON.stringify('{"a":1}'))).toBe('{"a":1}');
  expect(repairArguments('"a"')).toBe('"a"');
});
