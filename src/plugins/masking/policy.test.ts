import { expect, test } from 'vitest';
import { findObjection } from './policy.ts';

const inputSchema = {
  properties: {
    cardNumber: {},
    query: { description: 'What to search for. Do not include card numbers.' },
    source: { description: '付款的银行卡号' },
    code: { 'x-sensitive': true },
    payment: { properties: { card: { properties: { number: {}, holder: {} } } } },
    payee: { $ref: '#/$defs/Payee' },
    passport_no: {},
  },
  $defs: { Payee: { properties: { iban: {} } } },
};
const gets = (tool, field, kind = 'card', more = {}) =>
  !findObjection({ name: 't', spec: { inputSchema }, ...tool }, field.split('.'), { kind, ...more }, true);

test.for([
  ['cardNumber', 'card', true],
  ['cardNumber', 'iban', false],
  ['query', 'card', false],
  ['source', 'card', true],
  ['code', 'secret', true],
  ['payment.card.number', 'card', true],
  ['payment.card.holder', 'card', false],
  ['payee.iban', 'iban', true],
  ['card', 'card', false],
])("a service's field %s, given a %s: %s", ([field, kind, isGiven]) => {
  for (const each of ['http', 'openapi', 'sql']) expect(gets({ kind: each }, field, kind)).toBe(isGiven);
});

test('a marked value goes to a field that is named like the one that it came from, or that `sensitive` lists', () => {
  const from = { field: 'passport' };
  expect(gets({ kind: 'http' }, 'passport_no', 'field', from)).toBe(true);
  expect(gets({ kind: 'http' }, 'query', 'field', from)).toBe(false);
  expect(gets({ kind: 'http', sensitive: ['query'] }, 'query', 'field', from)).toBe(true);
});

test.for([{ kind: 'mcp' }, { kind: 'http', outgoing: true }])('for %o only `reveal` counts', (tool) => {
  expect([gets(tool, 'cardNumber'), gets(tool, 'code'), gets({ ...tool, reveal: ['code'] }, 'code')]).toEqual([
    false,
    false,
    true,
  ]);
});
