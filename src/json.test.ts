import { expect, test } from 'vitest';
import { digestValue, jsonOrText, nestsDeeperThan, toJson } from './json.ts';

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
