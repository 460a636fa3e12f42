import { expect, test } from 'vitest';
import { allowing, parseDestination } from './destinations.ts';

const LIST = ['API.example.com', '*.cdn.example', 'db.internal:5432', '[::1]:8080', 'bücher.example.'].map(
  parseDestination,
);

test.each([
  ['api.example.com:443', true],
  ['api.example.com.:80', true],
  ['api.example.com:22', false],
  ['api.example.com.other.example:443', false],
  ['a.b.cdn.example:443', true],
  ['cdn.example:443', false],
  ['notcdn.example:443', false],
  ['db.internal:5432', true],
  ['db.internal:443', false],
  ['[0:0::1]:8080', true],
  ['xn--bcher-kva.example:443', true],
])('%s is allowed: %s', (target, isAllowed) => {
  const { host, port } = parseDestination(target);
  expect(allowing(LIST, host, port).length > 0).toBe(isAllowed);
});

test.each([
  '*',
  'https://a.example',
  'a.example/path',
  'u@a.example',
  'a.example:0',
  'a.example:70000',
  'a*.example',
  '',
])('"%s" is no destination', (text) => expect(parseDestination(text)).toBeUndefined());
