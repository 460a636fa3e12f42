// Reads a file of labelled texts, fills in its slots and scores a detector on it. README.md has the format.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';

type Span = { kind: string; start: number; end: number };
export type Labelled = { line: number; text: string; labels: Span[] };

const DIGITS = '0123456789';
const LETTERS_AND_DIGITS = `${DIGITS}abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ`;
const KINDS: Record<string, string> = {
  card: 'card',
  amex: 'card',
  unionpay: 'card',
  iban: 'iban',
  ssn: 'us-ssn',
  cnid: 'cn-id',
  key: 'secret',
  jwt: 'secret',
  token: 'secret',
};
const GROUPS: Record<string, number[]> = { amex: [4, 6, 5], ssn: [3, 2, 4], cnid: [6, 8, 4] };

const weigh = (digits: string, weight: (digit: number, fromEnd: number) => number): number =>
  Array.from(digits, Number).reduce((sum, digit, at) => sum + weight(digit, digits.length - 1 - at), 0);
const toTen = (sum: number): number => (10 - (sum % 10)) % 10;
const withLuhn = (body: string): string =>
  body + toTen(weigh(body, (digit, at) => (at % 2 ? digit : 2 * digit - (digit > 4 ? 9 : 0))));

function generators(seed: string): Record<string, (size: number) => string> {
  let draws = 0;
  const below = (limit: number) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % limit;
  const pick = (choices: string | string[]) => choices[below(choices.length)]!;
  const chars = (size: number, from = DIGITS) => Array.from({ length: size }, () => pick(from)).join('');
  const hex = (size: number) => chars(size, `${DIGITS}abcdef`);
  const word = (size: number) => chars(size, LETTERS_AND_DIGITS);
  const upTo = (most: number, width = 2) => String(1 + below(most)).padStart(width, '0');
  const luhn = (prefix: string, size: number) => withLuhn(prefix + chars(size - prefix.length - 1));
  return {
    card: () => luhn(pick(['4', '4', '51', '53', '55', '2223', '6011', '6225', '3530']), 16),
    amex: () => luhn(pick(['34', '37']), 15),
    unionpay: () => luhn(pick(['622202', '621700', '622848']), 19),
    iban() {
      const [country, account] = pick([
        `DE ${chars(18)}`,
        `GB NWBK${chars(14)}`,
        `NL ABNA${chars(10)}`,
        `ES ${chars(20)}`,
        `FR ${chars(23)}`,
      ]).split(' ');
      const number = `${account}${country}00`.replace(/[A-Z]/g, (letter) => String(parseInt(letter, 36)));
      return `${country}${String(98n - (BigInt(number) % 97n)).padStart(2, '0')}${account}`;
    },
    ssn: () => upTo(665, 3) + upTo(99) + upTo(9999, 4),
    cnid() {
      const body = `${pick(['110105', '310104', '440305', '510107'])}${1950 + below(55)}${upTo(12)}${upTo(28)}${chars(3)}`;
      return body + '10X98765432'[weigh(body, (digit, at) => digit * 2 ** (at + 1)) % 11];
    },
    key: () => pick(['sk-proj-', 'sk_live_', 'ghp_', 'xoxb-', 'glpat-']) + word(36),
    jwt: () => `eyJ${word(17)}.eyJ${word(40)}.${word(43)}`,
    token: () => word(32),
    ms: () => luhn(pick(['16', '17', '18']), 13),
    ean() {
      const body = pick(['400', '426', '690', '501', '978']) + chars(9);
      return body + toTen(weigh(body, (digit, at) => (at % 2 ? digit : 3 * digit)));
    },
    imei: () => luhn(pick(['35', '86']), 15),
    uuid: () => [8, 4, 4, 4, 12].map(hex).join('-'),
    digits: (size) => upTo(9, 1) + chars(size - 1),
    luhn: (size) => luhn(upTo(9, 1), size),
    hex,
  };
}

function layOut(name: string, value: string, shape: string): string {
  if (shape === 'wide') return value.replace(/./g, (char) => String.fromCharCode(char.charCodeAt(0) + 0xfee0));
  const sizes = GROUPS[name] ?? Array<number>(Math.ceil(value.length / 4)).fill(4);
  const groups = /\d/.test(shape) ? shape : sizes.join(shape.replace('_', ' '));
  let at = 0;
  return (groups.replace(/\d+/g, (size) => value.slice(at, (at += Number(size)))) + value.slice(at)).trimEnd();
}

function fill(written: string, line: number, seed: number): Labelled {
  const make = generators(`${seed} ${written}`);
  const labels: Span[] = [];
  let shift = 0;
  const unescaped = written.replaceAll('\\n', '\n').replaceAll('\\r', '\r').replaceAll('\\t', '\t');
  const text = unescaped.replace(/[«‹](=|[a-z]*) ?([^«‹»›]*)[»›]/g, (slot, name: string, shape: string, at: number) => {
    const kind = name === '=' ? 'secret' : KINDS[name];
    const isLabel = slot.startsWith('«');
    let value = name === '=' ? shape : make[name]?.(Number(shape));
    if (!value || (isLabel && !kind)) throw new Error(`Line ${line}: ${slot} is not a slot that README.md lists.`);
    if (KINDS[name] && shape) value = layOut(name, value, shape);
    if (isLabel) labels.push({ kind: kind!, start: at + shift, end: at + shift + value.length });
    shift += value.length - slot.length;
    return value;
  });
  if (/[«‹»›]/.test(text)) throw new Error(`Line ${line}: a slot is not closed.`);
  return { line, text, labels };
}

export const readCorpus = (file: string | URL, seed = 1): Labelled[] =>
  readFileSync(file, 'utf8')
    .split(/\r?\n/)
    .flatMap((written, at) => (!written.trim() || written.startsWith('# ') ? [] : fill(written, at + 1, seed)));

/** Each label with whether it was found, and each find with whether it was right. */
export function score(corpus: Labelled[], detect: (text: string) => Span[]) {
  type Outcome = { line: number; text: string; kind: string; value: string; ok: boolean };
  const [labelled, found]: [Outcome[], Outcome[]] = [[], []];
  for (const { line, text, labels } of corpus) {
    const spans = detect(text);
    const outcome = ({ kind, start, end }: Span, ok: boolean) => ({
      line,
      text,
      kind,
      value: text.slice(start, end),
      ok,
    });
    for (const label of labels)
      labelled.push(
        outcome(
          label,
          spans.some(({ start, end }) => start <= label.start && end >= label.end),
        ),
      );
    for (const span of spans)
      found.push(
        outcome(
          span,
          labels.some(({ start, end }) => start < span.end && span.start < end),
        ),
      );
  }
  return { labelled, found };
}
