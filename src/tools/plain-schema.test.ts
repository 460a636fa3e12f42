import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileJsonSchema } from './json-schema.ts';
import { surelyCompiles } from './plain-schema.ts';

const withField = (field, more = {}) => ({ type: 'object', properties: { field }, ...more });

test.each([
  ['a reference to nothing', withField({ $ref: '#/$defs/lost' })],
  ['references in a circle', withField({ $ref: '#/$defs/a' }, { $defs: { a: { $ref: '#/$defs/a' } } })],
  ['a broken pattern', withField({ items: { pattern: '(' } })],
  ['an empty enum', withField({ anyOf: [{ enum: [] }] })],
  ['`nullable` with no type', withField({ nullable: true })],
  ['`id` of draft 4', withField({ id: 'old' })],
])('%s is refused at the start, and not at the first call', (_, schema) => {
  expect(() => compileJsonSchema(schema)).toThrow();
});

test('an ordinary schema waits for its first call, and is then checked in full', () => {
  const schema = withField({ $ref: '#/$defs/code' }, { $defs: { code: { type: 'string', pattern: '^(a+)+$' } } });
  expect(surelyCompiles(schema, '$defs')).toBe(true);
  const { validate } = compileJsonSchema(schema);
  expect(validate({ field: 'b' })).toEqual({ issues: ['field: must match pattern "^(a+)+$"'] });
  expect(validate({ field: 'aa' })).toEqual({ value: { field: 'aa' } });
});

test('whatever is taken at the start compiles at the first call', () => {
  const keywords = (inner) => ({
    type: fc.constantFrom('string', 'object', ['array', 'null'], [], 'text'),
    $ref: fc.constantFrom('#/$defs/a', '#/definitions/a', '#/$defs/b', '#/$defs/toString', '#'),
    enum: fc.constantFrom([], [1], [{ $anchor: '!' }]),
    default: fc.constantFrom(1, { $anchor: '!' }),
    deprecated: fc.constantFrom(true, { $anchor: '!' }),
    writeOnly: fc.constantFrom(true, { $anchor: '!' }),
    pattern: fc.constantFrom('a', '(', '\\-'),
    format: fc.constantFrom('date', 'own'),
    items: fc.oneof(inner, fc.array(inner, { maxLength: 2 })),
    anyOf: fc.array(inner, { maxLength: 2 }),
    not: inner,
    ...Object.fromEntries(['properties', '$defs', 'definitions'].map((key) => [key, fc.record({ a: inner })])),
  });
  const over = (inner) => {
    const entries = Object.entries(keywords(inner)).map(([key, value]) => fc.tuple(fc.constant(key), value));
    return fc.array(fc.oneof(...entries), { maxLength: 3 }).map(Object.fromEntries);
  };
  const dialect = fc.constantFrom(undefined, 'http://json-schema.org/draft-07/schema#');
  let taken = 0;
  const property = fc.property(over(over(over(fc.boolean()))), dialect, (schema, $schema) => {
    let compiled;
    try {
      compiled = compileJsonSchema({ ...schema, $schema });
    } catch {
      return;
    }
    taken++;
    try {
      compiled.validate('a');
    } catch (error) {
      // A schema that refers to itself without descending compiles, and then never ends.
      expect(error).toBeInstanceOf(RangeError);
    }
  });
  fc.assert(property, { seed: 12, numRuns: 3000 });
  expect(taken).toBeGreaterThan(500);
});
