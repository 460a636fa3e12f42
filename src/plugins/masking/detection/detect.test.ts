import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { describeWithData, readJsonLines } from '../../../../test/support/needs.ts';
import { detectPii } from './detect.ts';
import { Scanner } from './scanner.ts';
import { PII_KINDS } from './span.ts';
import { MaskedStream } from './stream.ts';

// Joined here, so that no scanner of repositories takes these made-up keys for real ones.
const key = (prefix, length) => prefix + 'aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0xLrU5wXq'.slice(0, length);
const PEM = [
  '-----BEGIN RSA PRIVATE',
  'KEY-----\nMIIBOgIBAAJBAKj34\nGkxFhD90vcNLYLI==\n-----END RSA PRIVATE',
  'KEY-----',
].join(' ');

/** The value stands between « and ». */
const FOUND = [
  ['card', 'pay with «4111111111111111».'],
  ['card', 'pay the order with «4111 1111 1111 1111» 12/27 123'],
  ['card', '«4111-1111-1111-1111»'],
  ['card', '«4111.1111.1111.1111»'],
  ['card', '«3782 822463 10005» x2'],
  ['card', 'exp 12/27 «5555 5555 5555 4444»'],
  ['card', '卡号是«４１１１　１１１１　１１１１　１１１１»，谢谢'],
  ['card', '转到«6222021234567890128»上'],
  ['card', '«4111\u200b1111\u200b1111\u200b1111»'],
  ['card', '«4111\u00a01111\u20111111 1111»'],
  ['card', 'card «4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1»'],
  ['card', '{"cardNumber":«501800000009»}'],
  ['card', '{"note":"line\\n«4111111111111111»\\nend"}'],
  ['card', 'https://shop.test/pay?n=«4111%201111%201111%201111»&x=1'],
  ['card', '| Name | Card |\n| --- | --- |\n| Ann | «5555555555554440» |'],
  ['card', '姓名,卡号\n王芳,«6222021234567890000»'],
  ['iban', 'to «DE89 3704 0044 0532 0130 00» by Friday'],
  ['iban', 'AB12 «BE68 5390 0754 7034» and more'],
  ['iban', '«gb82west12345698765432»'],
  ['iban', '«ＤＥ８９３７０４００４４０５３２０１３０００»'],
  ['us-ssn', 'I am «536-22-1234», hello'],
  ['us-ssn', 'it is «536 22 1234»'],
  ['us-ssn', '{"ssn": "«536221234»"}'],
  ['us-ssn', '«536221234» is my social security number'],
  ['cn-id', '身份证«11010519491231002X»。'],
  ['cn-id', '«110105 19491231 002x»'],
  ['cn-id', '«110105-1949-1231-002X»'],
  ['cn-id', '«１１０１０５１９４９１２３１００２Ｘ»'],
  ['cn-id', '{"text":"\\u53f7«11010519491231002X»"}'],
  ['cn-id', '身份证号«110105491231002»'],
  ['secret', `use «${key('sk-proj-', 32)}» now`],
  ['secret', `«${key('ghp_', 36)}»`],
  ['secret', `id=«AKIA${'Q7'.repeat(8)}»;`],
  ['secret', `Authorization: Bearer «${key('', 30)}»`],
  ['secret', `a key:\n«${PEM}»\nthanks`],
  ['secret', 'postgres://app:«s3cr3t-pw»@db.test/shop'],
  ['secret', '{"password":"«correct horse»","user":"a"}'],
  ['secret', `access_token=«${key('', 30).repeat(20)}»&a=b`],
  ['secret', '密码：«Dragon42x»'],
  ['secret', '/reset-password?password=«Dragon42x»&lang=en'],
  ['secret', 'my password is «hunter2!x».'],
  ['email', "write to <«o'neil+shop@mail.example.co.uk»>."],
  ['email', '邮箱«li＠example.cn»谢谢'],
  ['phone', 'on «+44 20 7946 0958»?'],
  ['phone', '«(415) 555-0132»'],
  ['phone', '手机«13800138000»。'],
];

const NOT_FOUND = [
  '{"key":"24100775-3566-4697-be90-267465793295"}',
  '8031cc13-3e0b-4596-8677-0fd3b3675189\n18079647-5ce2-445d-b76d-04a9d2c7e09c',
  'Name,Total\nAnn,5555555555554440',
  '修改密码：https://shop.example/help/123',
  '重置密码：www.shop.example/help2',
  'Open https://shop.example/reset-password?lang=en now',
  '/account/change_password?step=2&from=mail',
  '4111 1111 1111 1112',
  'Tracking number: 4111111111111111',
  '{"order_id": "4111111111111111"}',
  '快递单号：4111111111111111',
  'ratio 0.4111111111111111 and 4111111111111111.25',
  '9400 4111 1111 1111 1111 00',
  '{"source":"credit_card","created":1714000000001}',
  'sha a4111111111111111f0',
  '2024-05-15 10:00:00, 2024-05-16',
  'part 000-12-3456, 536-22-1234-77 and 536221234',
  'DE89 3704 0044 0532 0130 01',
  '110105194912310021',
  'the task-list-of-the-week-for-all-of-us and sk-learn-pipeline-for-beginners',
  'password = read_password(1); api_key: ${API_KEY_1}; the password is required',
  '{"next_page_token":"abc123def456"}',
];

const unmark = (marked) => marked.replace(/[«»]/g, '');

test.each(FOUND)('finds a %s in %j', (kind, marked) => {
  const span = { kind, start: marked.indexOf('«'), end: marked.indexOf('»') - 1 };
  expect(detectPii(unmark(marked), { kinds: PII_KINDS })).toEqual([span]);
});

test.each(NOT_FOUND)('finds nothing in %j', (text) => {
  expect(detectPii(text)).toEqual([]);
});

test.each([
  '{"note":"credit card","id":"cus_4757658155692660"}',
  'card payment ord_14659b4821708571620b03cc',
  'cc0a88d8-ad5f-4978-9075-27058fc9fb66-62',
  'visa 9be72fce-2223-4909-9942-9160bd7cc4a6',
])('leaves the id in %j whole', (text) => {
  expect(detectPii(text)).toEqual([]);
});

test.each([
  'card_4111111111111111',
  'statement_4111111111111111.pdf',
  'made_up_4111111111111111',
  'cc4111111111111111',
  'visa4111111111111111exp',
  'card 4111111111111111-12',
])('finds the card in %j', (text) => {
  expect(detectPii(text)).toMatchObject([{ kind: 'card' }]);
});

test('finds two cards in one row of digits', () => {
  expect(detectPii('4111 1111 1111 1111 5555 5555 5555 4444').map(({ start }) => start)).toEqual([0, 20]);
});

test('e-mail and phone are found on request only, and own patterns and public values are honoured', () => {
  const text = 'a@example.com +44 20 7946 0958 E-123456 DE89370400440532013000';
  expect(detectPii(text).map(({ kind }) => kind)).toEqual(['iban']);
  const options = { patterns: { staff: /E-\d{6}/ }, allow: ['DE89 3704 0044 0532 0130 00'] };
  expect(detectPii(text, options)).toEqual([{ kind: 'staff', start: 31, end: 39 }]);
  expect(() => detectPii(text, { kinds: ['cards'] })).toThrow(/Did you mean "card"/);
});

test.each(['sk-', 'Bearer ', 'eyJaaaaaaaaa.eyJ'])(
  'a word of 16 million characters after %j is scanned to its end',
  (start) => {
    const text = `${start}${'a1'.repeat(2 ** 23)}.a`;
    expect(detectPii(text)[0].end).toBeGreaterThan(2 ** 24);
  },
);

const swaps = { value: (kind) => `<${kind}>`, placeholder: () => '<placeholder>' };

test('JSON stays JSON when a number is masked', () => {
  const masked = new Scanner({}).swap('{"a":[4111111111111111],"b":"x \\"4111111111111111, y"}', swaps);
  expect(JSON.parse(masked)).toEqual({ a: ['<card>'], b: 'x "<card>, y' });
});

test.each([
  ['the default kinds', {}],
  ['every kind', { kinds: PII_KINDS, patterns: { staff: /E-\d{6}/ } }],
])('with %s, a stream gives the same text wherever it is cut', async (_name, options) => {
  const scanner = new Scanner(options);
  const samples = [
    // Small letters are not held back, so the country of a lower-case IBAN can be shown.
    ...FOUND.map(([, marked]) => unmark(marked).replace('gb82', 'GB82')),
    ...NOT_FOUND,
    'is [CARD_1111#abcdefgh] 😀',
    'E-123456',
  ];
  const piece = fc.constantFrom(...samples);
  const check = (text, sizes) => {
    const stream = new MaskedStream(scanner, swaps);
    const shown = [];
    for (let [at, turn] = [0, 0]; at < text.length; turn++)
      shown.push(stream.push(text.slice(at, (at += sizes[turn % sizes.length]))));
    expect(shown.join('') + stream.end()).toBe(scanner.swap(text, swaps));
  };
  for (const text of samples) check(`So: ${text}`, [1]);
  const sizes = fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 });
  await fc.assert(
    fc.property(fc.array(piece, { maxLength: 4 }), sizes, (pieces, cuts) =>
      check(`So: ${pieces.join('\nand ')}`, cuts),
    ),
    { seed: 4, numRuns: 400 },
  );
});

test('a stream does not hold back plain words', () => {
  const stream = new MaskedStream(new Scanner({}), swaps);
  const pieces = ['Hel', 'lo', ' there, ', 'you have 3 items', '.'];
  expect(pieces.map((piece) => stream.push(piece))).toEqual(pieces);
});

describeWithData('pii', 'on the labelled texts', () => {
  test('recall is at least 98% and precision at least 97%', () => {
    const kindOf = { CREDIT_CARD: 'card', IBAN_CODE: 'iban', US_SSN: 'us-ssn', EMAIL_ADDRESS: 'email' };
    const meet = (span, label) => span.kind === kindOf[label.type] && span.start < label.end && label.start < span.end;
    const [recalled, precise] = [[], []];
    for (const { text, spans } of readJsonLines('pii/synth.jsonl')) {
      const [found, labels] = [
        detectPii(text, { kinds: Object.values(kindOf) }),
        spans.filter(({ type }) => kindOf[type]),
      ];
      recalled.push(...labels.map((label) => found.some((span) => meet(span, label))));
      precise.push(...found.map((span) => labels.some((label) => meet(span, label))));
    }
    const share = (hits) => hits.filter(Boolean).length / hits.length;
    expect(recalled).toHaveLength(150);
    expect(share(recalled)).toBeGreaterThanOrEqual(0.98);
    expect(share(precise)).toBeGreaterThanOrEqual(0.97);
  });
});

describeWithData('tau', 'on real support conversations', () => {
  test('the default kinds change nothing', () => {
    const scanner = new Scanner({});
    const texts = readJsonLines('tau/conversations.jsonl.gz')
      .flatMap(({ messages }) => messages)
      .flatMap(({ content, tool_calls = [] }) => [content ?? '', ...tool_calls.map((call) => call.function.arguments)]);
    expect(texts.length).toBeGreaterThan(12_000);
    expect(texts.filter((text) => scanner.find(text).length > 0)).toEqual([]);
  });
});
