// OpenAPI's parameter styles, which follow RFC 6570.
import { isRecord, toText } from '../../../base/json.ts';
import { formPairs, percentEncode } from '../http/encoding.ts';
import type { Style } from './document.ts';

type Encode = (value: unknown) => string;

const DELIMITERS: Record<string, string> = { spaceDelimited: ' ', pipeDelimited: '|', tabDelimited: '\t' };

const fieldsOf = (value: object): [string, unknown][] => Object.entries(value).filter(([, item]) => item != null);

/** A list's items, or an object's keys and values in turn. */
const piecesOf = (value: unknown): unknown[] => (isRecord(value) ? fieldsOf(value).flat() : [value].flat());

function joined(value: unknown, style: string | undefined, encode: Encode): string {
  const delimiter = DELIMITERS[style ?? ''];
  return piecesOf(value)
    .map(encode)
    .join(delimiter ? encode(delimiter) : ',');
}

/** The encoded `name=value` pairs of a query, a cookie or a form. */
export function pairsOf(name: string, value: unknown, { style = 'form', explode = style === 'form' }: Style): string[] {
  if (style === 'deepObject') return formPairs(name, value);
  if (!explode) return [`${percentEncode(name)}=${joined(value, style, percentEncode)}`];
  const pairs = isRecord(value) ? fieldsOf(value) : [value].flat().map((item) => [name, item]);
  return pairs.map((pair) => pair.map(percentEncode).join('='));
}

function simple(value: unknown, { style, explode }: Style, encode: Encode, separator = ','): string {
  if (!explode) return joined(value, style, encode);
  const pieces = isRecord(value)
    ? fieldsOf(value).map((pair) => pair.map(encode).join('='))
    : [value].flat().map(encode);
  return pieces.join(separator);
}

export const headerText = (value: unknown, style: Style): string => simple(value, style, toText);

export function pathText(name: string, value: unknown, style: Style): string {
  if (piecesOf(value).length === 0) return '';
  if (style.style === 'label') return `.${simple(value, style, percentEncode, '.')}`;
  if (style.style !== 'matrix') return simple(value, style, percentEncode);
  const pairs = pairsOf(name, value, { explode: style.explode ?? false });
  return `;${pairs.map((pair) => pair.replace(/=$/, '')).join(';')}`;
}
