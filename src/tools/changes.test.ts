import { expect, test } from 'vitest';
import { compareTools } from './changes.ts';

const tool = (more) => ({ name: 't', effect: 'read', spec: { inputSchema: {} }, ...more });
const object = (a, more = {}) => ({ type: 'object', properties: { a }, ...more });
const breaking = (old, now) => compareTools([tool(old)], [tool(now)]).breaking.map(({ change }) => change);
const [text, number] = [{ type: 'string' }, { type: 'number' }];

test.each([
  [object(text), object(number), '"a" was string and is now number'],
  [object(text), object(text, { required: ['a'] }), '"a" is now required'],
  [object(text), { type: 'object' }, '"a" is gone'],
  [object({ enum: [1, 2] }), object({ enum: [2, 3] }), '"a" no longer takes 1'],
  [object(text), object({ ...text, maxLength: 3 }), 'the maxLength of "a" has changed'],
  [
    object({ items: object(number) }),
    object({ items: object({ type: 'integer' }) }),
    '"a[].a" was number and is now integer',
  ],
  [object({ anyOf: [text, number] }), object(text), '"a" has other alternatives'],
  [{ $defs: { x: text } }, { $defs: { x: number } }, '"x" was string and is now number'],
])('an input of %j that becomes %j breaks', (old, now, change) => {
  expect(breaking({ spec: { inputSchema: old } }, { spec: { inputSchema: now } })).toEqual([change]);
});

test.each([
  [object({ type: 'integer' }), object(number)],
  [object(text, { required: ['a'] }), { type: 'object', properties: { a: text, b: text } }],
  [object({ enum: [1], minimum: 1 }), object({ enum: [1, 2], minimum: 0, description: 'New.' })],
  [object(text), object({ anyOf: [text, { type: 'null' }] })],
])('an input of %j that becomes %j does not break', (old, now) => {
  expect(breaking({ spec: { inputSchema: old } }, { spec: { inputSchema: now } })).toEqual([]);
});

test('an output breaks when it promises less', () => {
  const [sure, loose] = [object(text, { required: ['a'] }), object(text)].map((outputJsonSchema) => ({
    outputJsonSchema,
  }));
  expect(breaking(sure, loose)).toEqual(['"a" may now be missing from the output']);
  expect(breaking(loose, sure)).toEqual([]);
});

test('a new effect or permission breaks, and a new name does not while an alias keeps the old', () => {
  expect(breaking({}, { effect: 'write', permissions: ['p'] })).toHaveLength(2);
  expect(breaking({}, { name: 'u' })).toEqual(['it is gone']);
  expect(breaking({}, { name: 'u', aliases: ['t'] })).toEqual([]);
});
