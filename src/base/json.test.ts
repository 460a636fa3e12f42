import { expect, test } from 'vitest';
import { digestValue, findRounded, jsonOrText, nestsDeeperThan, parseExactly, parseVerbatim, toJson } from './json.ts';

test('values that JSON would drop or refuse are kept', () => {
  expect(toJson({ ids: new Set([1]), byName: new Map([['a', 2]]), empty: {} })).toBe(
    '{"ids":[1],"byName":{"a":2},"empty":{}}',
  );
  expect([toJson({ cents: 12n }), toJson(undefined), toJson(new Date(0))]).toEqual([
    '{"cents":"12"}',
    'null',
    '"1970-01-01T00:00:00.000Z"',
  ]);
});

test('the order of keys makes no other digest', () => {
  expect(digestValue({ a: 1, b: { c: 2, d: 3 } })).toBe(digestValue({ b: { d: 3, c: 2 }, a: 1 }));
  expect(digestValue([1, 2])).not.toBe(digestValue([2, 1]));
});

test('brackets inside text are no nesting', () => {
  expect([nestsDeeperThan('["[[\\"[["]', 1), nestsDeeperThan('[[1]]', 1)]).toEqual([false, true]);
});

test('a typed id keeps its digits', () => {
  expect(['12', '12345678901234567890', '{"a":1}', 'ok'].map(jsonOrText)).toEqual([
    12,
    '12345678901234567890',
    { a: 1 },
    'ok',
  ]);
});

test.each([
  '9007199254740992',
  '-9007199254740993',
  '12345678901234567000',
  '9007199254740993.0',
  '9.007199254740993e15',
  '0.1234567890123456789',
  '1e400',
  '-1E+400',
  '1e-400',
  '4e-324',
])('%s is never rounded', (number) => {
  const json = `{"a":[1.5,${number}]}`;
  expect([findRounded(json), parseExactly(json), jsonOrText(json)]).toEqual([
    number,
    { a: [1.5, number] },
    { a: [1.5, number] },
  ]);
  expect(JSON.stringify(parseVerbatim(json))).toBe(json);
});

test.each([
  '9007199254740991',
  '0.30000000000000004',
  '1.10000000000000000000',
  '0.00000000000000000001',
  '6.02214076E+023',
  '1.7976931348623157e308',
  '-0e999',
  '"9007199254740993"',
])('%s is read as usual', (json) => {
  expect([findRounded(json), parseExactly(json)]).toEqual([undefined, JSON.parse(json)]);
});
