// The declarative tests. Whatever a test cannot read fails it.
import * as z from 'zod';
import { isWithin, mapFields } from '../../base/field-paths.ts';
import { isRecord, parseJson, parseVerbatim, toText, mapTexts } from '../../base/json.ts';
import { matching } from '../../base/patterns.ts';
import { fitsWildcard } from '../../base/wildcard.ts';
import type { Tests } from './guardrail.ts';

const fitsAny = (patterns: readonly string[], text: string): boolean =>
  patterns.some((pattern) => fitsWildcard(pattern.toLowerCase(), text.toLowerCase()));

const ADDRESS = /^(?:(?:"[^"@]*"\s*|[^"@<>]*)<([^<>]*)>|([^<>]*))$/;
// No `%` or `!`, with which a mail server can be asked to pass a message on.
const PLAIN_ADDRESS = /^[\w.+'=-]+@[a-z\d.-]+$/i;

function areAllowedRecipients(allowed: readonly string[], list: string): boolean {
  const entries = list.replace(/"[^"@]*"/g, '""').split(/[,;\n]/);
  return entries.every((entry) => {
    const [, bracketed, bare] = ADDRESS.exec(entry.trim()) ?? [];
    const address = bracketed ?? bare;
    return bare === '' || (address !== undefined && PLAIN_ADDRESS.test(address) && fitsAny(allowed, address));
  });
}

/** Parsers differ on a backslash and on a name before the host, so neither is let through. */
function isAllowedUrl(hosts: readonly string[], text: string): boolean {
  const url = URL.parse(text);
  return url !== null && /^https?:\/\/[^\\@/\s]+(?:[/?#]|$)/i.test(text) && fitsAny(hosts, url.hostname);
}

const INVISIBLE = '[\\p{Cf}]{0,8}';
// Scripts that put no spaces between words have no word boundaries to respect.
const SPACED = '[\\p{sc=Latin}\\p{sc=Cyrillic}\\p{sc=Greek}\\p{N}]';
// In JSON text, a word may follow an escape such as \n.
const WORD_START = `(?:(?<!${SPACED})|(?<=\\\\[bfnrt]))`;
const wordPatterns = new WeakMap<readonly string[], RegExp>();

function patternOfWords(words: readonly string[]): RegExp {
  const isSpaced = (char = ''): boolean => new RegExp(SPACED, 'u').test(char);
  const forms = words.map((word) => {
    const chars = Array.from(word.normalize('NFKC').trim().replace(/\s+/g, ' '));
    const body = chars.map((char) => (char === ' ' ? '\\s+' : char.replace(/[$()*+.?[\\\]^{|}]/, '\\$&')));
    const [start, end] = [isSpaced(chars[0]) ? WORD_START : '', isSpaced(chars.at(-1)) ? `(?!${SPACED})` : ''];
    return start + body.join(INVISIBLE) + end;
  });
  return new RegExp(forms.toSorted((a, b) => b.length - a.length).join('|'), 'giu');
}

/** Only a text that hides a word in odd letters is normalised, since that also changes its punctuation. */
function withoutWords(words: readonly string[], text: string): string {
  const pattern = wordPatterns.get(words) ?? patternOfWords(words);
  wordPatterns.set(words, pattern);
  const starred = text.replace(pattern, '***');
  const normal = starred.normalize('NFKC');
  return normal.search(pattern) < 0 ? starred : normal.replace(pattern, '***');
}

const FITS_FORMAT: Record<NonNullable<Tests['format']>, (text: string) => boolean> = {
  json: (text) => parseJson(text) !== undefined,
  email: (text) => z.email().safeParse(text).success,
  url: (text) => z.url({ protocol: /^https?$/ }).safeParse(text).success,
  uuid: (text) => z.guid().safeParse(text).success,
  date: (text) => z.iso.date().safeParse(text).success,
};

function firstChars(text: string, count: number): string {
  if (text.length <= count) return text;
  let end = 0;
  for (let taken = 0; taken < count && end < text.length; taken++) end += text.codePointAt(end)! > 0xffff ? 2 : 1;
  return text.slice(0, end);
}

const amountOf = (item: unknown): number =>
  typeof item === 'number' ? item : typeof item === 'string' && /^-?\d+(?:\.\d+)?$/.test(item) ? Number(item) : NaN;

function faultOfItem(
  { recipients, hosts, allow, min, max, format, pattern }: Tests,
  item: unknown,
): string | undefined {
  const text = toText(item);
  if (recipients && !areAllowedRecipients(recipients, text)) return `may only name ${recipients.join(', ')}`;
  if (hosts && !isAllowedUrl(hosts, text)) return `may only be a URL on ${hosts.join(', ')}`;
  if (allow && !allow.some((each) => fitsWildcard(each, text))) return `may only be ${allow.join(', ')}`;
  if (min !== undefined && !(amountOf(item) >= min)) return `must be a number of at least ${min}`;
  if (max !== undefined && !(amountOf(item) <= max)) return `must be a number of at most ${max}`;
  if (format && !FITS_FORMAT[format](text)) return `must have the format ${format}`;
  return pattern !== undefined && matching(new RegExp(pattern), text, () => text.search(pattern)) < 0
    ? `must match ${String(pattern)}`
    : undefined;
}

function faultOfValue(tests: Tests, value: unknown): string | undefined {
  const { forbid, maxLength, maxItems } = tests;
  const items = [value].flat(Infinity);
  if (maxItems !== undefined && items.length > maxItems) return `may have at most ${maxItems} items`;
  if (maxLength !== undefined && firstChars(toText(value), maxLength) !== toText(value))
    return `may be at most ${maxLength} characters long`;
  // The word is not named, since the reason may be shown to somebody who must not read it.
  if (forbid && mapTexts(value, (text) => withoutWords(forbid, text)) !== value) return 'holds a forbidden word';
  for (const item of items) {
    const fault = faultOfItem(tests, item);
    if (fault) return fault;
  }
  return undefined;
}

function mapChosen({ field }: Tests, subject: unknown, change: (value: unknown) => unknown): unknown {
  if (field === undefined) return change(subject);
  const isChosen = (path: readonly string[]): boolean => isWithin(field, path);
  if (typeof subject !== 'string') return mapFields(subject, isChosen, change);
  return JSON.stringify(mapFields(parseVerbatim(subject), isChosen, change));
}

/** Whether the field is left out or null, in any one item of the lists on its way. */
function lacks(value: unknown, keys: readonly string[]): boolean {
  if (Array.isArray(value)) return value.some((item) => lacks(item, keys));
  const [key, ...rest] = keys;
  if (key === undefined) return value == null;
  if (!isRecord(value)) return true;
  const found = Object.keys(value).filter((each) => fitsWildcard(key, each));
  return key.includes('*')
    ? found.length > 0 && found.every((each) => lacks(value[each], rest))
    : lacks(value[key], rest);
}

/**
 * Says how `subject` fails the tests, if it does. `name` is what to call it. A field that is absent fails only `min`
 * and `max`: a refund without an amount is mostly one of everything.
 */
export function findFault(
  tests: Tests & { mayBeAbsent?: boolean },
  subject: unknown,
  name: string,
): string | undefined {
  const data = tests.field !== undefined && typeof subject === 'string' ? parseJson(subject) : subject;
  if (tests.field !== undefined && !isRecord(data) && !Array.isArray(data)) return `${name} must be JSON`;
  const { field, min, max, mayBeAbsent } = tests;
  if (field !== undefined && !mayBeAbsent && (min ?? max) !== undefined && lacks(data, field.split('.')))
    return `"${field}" is missing, and ${faultOfItem({ min, max }, '')}`;
  let fault: string | undefined;
  mapChosen(tests, data, (value) => (fault ??= value == null ? undefined : faultOfValue(tests, value)));
  return fault && `${tests.field === undefined ? name : `"${tests.field}"`} ${fault}`;
}

/** Stars out forbidden words, and cuts what is too long. */
export function mend(tests: Tests, subject: unknown): unknown {
  const { forbid, maxLength = Infinity, maxItems = Infinity } = tests;
  return mapChosen(tests, subject, (value) => {
    const starred = forbid ? mapTexts(value, (text) => withoutWords(forbid, text)) : value;
    if (Array.isArray(starred)) return starred.slice(0, maxItems);
    if (typeof starred !== 'string') return starred;
    const cut = firstChars(starred, maxLength);
    // Half a number would no longer be recognised as sensitive, and half a placeholder means nothing.
    return cut === starred ? cut : cut.replace(/(?:\d[\d -]{0,40}|\[[\w#-]{0,50})$/, '');
  });
}
