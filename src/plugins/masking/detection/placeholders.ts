// What stands in for a value: `[CARD_1234#kxabqwer]` for a model, `***1234` for people.
import { compactForm } from './detect.ts';
import { PII_KINDS } from './span.ts';

/** The kind of a field that a schema or a tool marks. */
export const MARKED = 'field';

const ID_LETTERS = 8;
// The end of a shorter value, or of a password or an address, would give too much of it away.
const FEWEST_CHARS_FOR_TAIL = 9;

function tailOf(kind: string, value: string): string {
  if (kind === 'secret' || kind === 'email' || kind === MARKED) return '';
  const chars = compactForm(kind, value).replace(/[^A-Za-z\d]/g, '');
  return chars.length < FEWEST_CHARS_FOR_TAIL ? '' : chars.slice(-4);
}

export const shortForm = (kind: string, value: string): string => `***${tailOf(kind, value)}`;

export const shortFormOfPlaceholder = (placeholder: string): string => `***${/_(\w{4})#/.exec(placeholder)?.[1] ?? ''}`;

/** `digest` is keyed, and in hex. It is spelt in letters, so that a placeholder is never taken for a number. */
export function placeholderFor(kind: string, value: string, digest: string): string {
  const id = Buffer.from(digest, 'hex')
    .subarray(0, ID_LETTERS)
    .map((byte) => 97 + (byte % 26));
  const tail = tailOf(kind, value);
  return `[${kind.toUpperCase()}${tail && `_${tail}`}#${Buffer.from(id).toString()}]`;
}

export function placeholderPattern(ownKinds: readonly string[]): RegExp {
  const kinds = [...PII_KINDS, MARKED, ...ownKinds].map((kind) => kind.toUpperCase());
  return new RegExp(`\\[(?:${kinds.join('|')})(?:_[A-Za-z\\d]{4})?#[a-z]{${ID_LETTERS}}\\]`, 'g');
}

export const escapeLookalike = (lookalike: string): string => `[~${lookalike.slice(1)}`;
