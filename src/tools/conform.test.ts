import { type } from 'arktype';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { isQuickPattern } from '../base/patterns.ts';
import { compilePattern, isPattern } from './pattern.ts';
import { compileSchema, type Schema } from './schema.ts';

const read = async (schema: Schema, value: unknown) => (await compileSchema(schema)).validate(value);

test('null leaves an optional field out at any depth, unless the field may be null', async () => {
  const line = z.object({ count: z.coerce.number().default(1), note: z.string().nullish(), id: z.string() });
  const schema = z.object({ lines: z.array(line), first: line.optional() });
  expect(await read(schema, { lines: [{ id: 'a', count: null, note: null }], first: null })).toStrictEqual({
    value: { lines: [{ id: 'a', count: 1, note: null }] },
  });
  expect((await read(schema, { lines: [{ id: null }] })).issues).toHaveLength(1);
  const plain = { $defs: { city: { enum: ['Oslo'] } }, properties: { city: { $ref: '#/$defs/city' }, any: {} } };
  expect(await read(plain, { city: null, any: null })).toStrictEqual({ value: { any: null } });
});

test.each([
  ['Zod', z.object({ days: z.array(z.date().nullable()) })],
  ['Valibot', v.object({ days: v.array(v.nullable(v.date())) })],
  ['ArkType', type({ days: '(Date | null)[]' })],
])('a date of %s is offered as text and arrives as a Date', async (_, schema) => {
  const { json, validate } = await compileSchema(schema);
  expect(JSON.stringify(json)).toContain('date-time');
  expect(JSON.stringify(json)).not.toContain('longrein');
  expect(await validate({ days: ['2030-01-31T09:00:00+08:00', null] })).toEqual({
    value: { days: [new Date('2030-01-31T01:00:00Z'), null] },
  });
  for (const wrong of ['2030-02-31', '01/02/2030']) expect((await validate({ days: [wrong] })).issues).toBeDefined();
});

test('long integers, sets and maps arrive as such, and text that may stay text does', async () => {
  const schema = z.object({
    id: z.bigint(),
    tags: z.set(z.string()),
    sums: z.map(z.string(), z.number()),
    either: z.union([z.date(), z.string()]),
  });
  expect(await read(schema, { id: '9007199254740993', tags: ['a'], sums: { a: 1 }, either: '2030-01-31' })).toEqual({
    value: { id: 9_007_199_254_740_993n, tags: new Set(['a']), sums: new Map([['a', 1]]), either: '2030-01-31' },
  });
});

test('a pattern from Java or Python means what it meant there, or is not taken', () => {
  expect(compilePattern(String.raw`\A\p{L}+\-\d\:\z`).test('é-1:')).toBe(true);
  expect(compilePattern(String.raw`^[\w-.]+$`).test('a-b.c')).toBe(true);
  expect(compilePattern(String.raw`^[a\-z]$`).test('b')).toBe(false);
  expect([String.raw`\p{Alpha`, String.raw`\Qa.b\E`].map(isPattern)).toEqual([false, false]);
});

test('a pattern with many ways to match is watched, even with no repeated group', () => {
  expect([String.raw`^INV-\d{4}-[a-z*+]+$`, String.raw`^\d+(?:\.\d+)?$`].map(isQuickPattern)).toEqual([true, true]);
  for (const slow of [String.raw`\w*\s*`.repeat(4), 'a?'.repeat(40), '(a|a)'.repeat(40), '.{0,99}'.repeat(5), '(a+)+'])
    expect(isQuickPattern(slow)).toBe(false);
});
