import { expect, test } from 'vitest';
import { argumentsOf } from './identifiers.ts';
import { holds, Searchable } from './matching.ts';

test.each([
  ['recipient', 'ana@shop.example', 'Write to <Ana@Shop.example>.', true],
  ['recipient', 'ana@shop.example', '请发给ana@shop.example谢谢', true],
  ['recipient', 'ana@shop.example', 'dana@shop.example, x.ana@shop.example, ana@shop.example.org', false],
  ['recipient', 'DE89370400440532013000', 'It is DE89 3704 0044 0532 0130 00.', true],
  ['recipient', '+1 (415) 555-0132', 'call 1-415-555-0132', true],
  ['recipient', '37040044', 'DE89370400440532013000', false],
  ['id', '#W1234567', 'order w1234567', true],
  ['id', 'A-1001', String.raw`{"note":"first\nA-1001"}`, true],
  ['id', 'A-100', 'A-1001', false],
  ['id', '13', 'on 2026-05-13 or 5/13 at 13:00', false],
  ['id', '13', '{"id":13}', true],
  ['amount', '42.5', 'Refund $42.50.', true],
  ['amount', '1200', '1,200.00 or 7', true],
  ['amount', '1200.5', '1.200,50 €', true],
  ['amount', '150', '退150元', true],
  ['amount', '42', '42.50, A-42, #42, 2026-01-42, 10:42', false],
  ['amount', '200', '1,200', false],
  ['url', 'https://shop.example/help/', 'see www.shop.example/help.', true],
  ['url', 'https://shop.example/help?d=secret', 'see shop.example/help', false],
  ['url', 'https://shop.example', 'myshop.example, ana@shop.example, shop.example.org', false],
  ['path', '/etc', '/srv/etc and /etc/motd', false],
  ['path', String.raw`C:\reports\a.txt`, JSON.stringify({ path: String.raw`C:\reports\a.txt` }), true],
])('the %s %s in %j: %s', (role, value, text, expected) => {
  expect(holds(new Searchable(text), { field: 'x', role, value })).toBe(expected);
});

test('arguments are told apart by name and by shape', () => {
  const input = {
    to: 'a@x.example, b@x.example',
    channelId: 'C1',
    lines: [{ sku: 'K9', unit_price: 3, gift: true }],
    target: 'https://x.example/a',
    where: '/srv/a.txt',
    hotel: 'Sea View',
    day: '2026-03-01',
    body: 'See report.pdf (or **www.x.example/b**), 详见x.com/c。',
    customer: 'bound',
  };
  expect(argumentsOf(input, { customer: 'user.id' }).map(({ role, value }) => `${role} ${value}`)).toEqual([
    'recipient a@x.example',
    'recipient b@x.example',
    'recipient C1',
    'id K9',
    'amount 3',
    'url https://x.example/a',
    'path /srv/a.txt',
    'name Sea View',
    `text ${input.body}`,
    'link www.x.example/b',
    'link x.com/c',
  ]);
});
