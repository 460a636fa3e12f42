import { expect, test } from 'vitest';
import { findFault, mend } from './declared.ts';

const CASES = [
  [
    { recipients: ['*@example.com'] },
    ['a@example.com', 'Ann <A@Example.com>, "Lee, Bo" <b@example.com>;', ['a@example.com', 'b@example.com']],
    [
      'a@other.test',
      'a@other.test,b@example.com',
      'a@other.test b@example.com',
      'a@other.test\nb@example.com',
      'a@example.com <b@other.test>',
      'b@other.test <a@example.com>',
      '"a@other.test"@example.com',
      'a%other.test@example.com',
      'a@example.com.other.test',
      ['a@example.com', 'b@other.test'],
      { address: 'a@other.test' },
    ],
  ],
  [
    { hosts: ['*.example.com'] },
    ['https://API.example.com:8443/a?b=c@d'],
    [
      'https://other.test/.example.com',
      'https://a.example.com@other.test',
      'https://a.example.com\\@other.test',
      'a.example.com',
    ],
  ],
  [{ min: 0, max: 100 }, [0, 100, '99.50', [1, 2]], [100.01, -1, '1e9', '1,000', '', true, [1, 200]]],
  [
    { forbid: ['ass', 'top secret', '机密'] },
    ['a classic'],
    ['ASS!', 'ａｓｓ', 'a\u200bss', 'Top\n secret', '这是机密文件', { deep: ['ass'] }],
  ],
  [{ maxLength: 2 }, ['ab', '😀😀'], ['abc']],
  [{ maxItems: 1 }, [['a'], 'a'], [['a', 'b']]],
  [{ allow: ['EUR', 'US*'] }, ['EUR', 'USD'], ['GBP']],
  [{ format: 'date' }, ['2024-02-29'], ['2023-02-29']],
  [{ pattern: /^A\d$/g }, ['A1', 'A2'], ['B1']],
];

test.each(CASES)('%j', (tests, passing, failing) => {
  const passes = (value) =>
    findFault(Object.assign({ field: 'items.x' }, tests), { items: [{ x: value }] }, '') === undefined;
  expect(passing.filter((value) => !passes(value))).toEqual([]);
  expect(failing.filter(passes)).toEqual([]);
});

test('an absent field passes all but a bound, and a field of text that is not JSON passes nothing', () => {
  expect(findFault({ field: 'a', maxLength: 1 }, {}, 'it')).toBeUndefined();
  expect(findFault({ field: 'a', max: 1 }, {}, 'it')).toBe('"a" is missing, and must be a number of at most 1');
  expect(findFault({ field: 'a', max: 1 }, '{"a":2}', 'it')).toBe('"a" must be a number of at most 1');
  expect(findFault({ field: 'a', max: 1 }, 'a: 2', 'it')).toBe('it must be JSON');
});

test('a rewrite keeps the rest as it was, and cuts no number in half', () => {
  expect(mend({ forbid: ['机密'] }, '你好，机密！')).toBe('你好，***！');
  expect(mend({ field: 'a', maxLength: 20 }, { a: 'card 4111 1111 1111 1111', b: 1 })).toEqual({ a: 'card ', b: 1 });
});
