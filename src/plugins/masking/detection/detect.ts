import { LongreinError } from '../../../base/errors.ts';
import { matching } from '../../../base/patterns.ts';
import { suggest } from '../../../base/spelling.ts';
import { findEmails, findPhones } from './contacts.ts';
import { findIbans } from './ibans.ts';
import type { KnownValues } from './known-values.ts';
import { findNumbers } from './numbers.ts';
import { findPasswords } from './passwords.ts';
import { PlainView } from './plain-view.ts';
import { findSecrets } from './secrets.ts';
import { DEFAULT_KINDS, eachMatch, PII_KINDS, type PiiKind, type PiiSpan } from './span.ts';
import { Tables } from './tables.ts';

export type PiiOptions = {
  /** By default all but `email` and `phone`. */
  kinds?: readonly PiiKind[];
  /** Further kinds, by name. */
  patterns?: Readonly<Record<string, RegExp | string>>;
  /** Values that are public, such as your own IBAN. */
  allow?: readonly string[];
};

const MOST_CLEAN_CHARS = 2 ** 18;
/** Its groups can line up as a card or an IBAN, checksum and all. Matching from its first hyphen lets V8 skip ahead. */
const UUID_TAIL = /-(?<=\b[\da-f]{8}-)(?:[\da-f]{4}-){3}[\da-f]{12}\b/gi;
const BLANK_UUID_TAIL = '-ffff-ffff-ffff-ffffffffffff';

/** The same for every way of writing one value. */
export function compactForm(kind: string, value: string): string {
  const { text } = new PlainView(value);
  if (kind === 'email') return text.toLowerCase();
  return ['card', 'iban', 'us-ssn', 'cn-id', 'phone'].includes(kind)
    ? text.replace(/[\s.,/_>()-]/g, '').toUpperCase()
    : value;
}

function everywhere(pattern: RegExp | string): RegExp {
  return new RegExp(pattern, `g${typeof pattern === 'string' ? '' : pattern.flags.replace(/[gy]/g, '')}`);
}

/** In order, with overlapping spans joined under the kind of the first, so that no part of either is left out. */
function join(spans: PiiSpan[]): PiiSpan[] {
  const joined: PiiSpan[] = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    const last = joined.at(-1);
    if (last && span.start < last.end) last.end = Math.max(last.end, span.end);
    else joined.push(span);
  }
  return joined;
}

export class Detector {
  readonly kinds: Set<PiiKind>;
  readonly patterns: readonly (readonly [kind: string, pattern: RegExp])[];
  readonly #allow: readonly string[];
  /** The last texts that held nothing. One step looks at the same text for the audit, the stream and the model. */
  readonly #clean = new Set<string>();
  #cleanChars = 0;

  constructor({ kinds = DEFAULT_KINDS, patterns = {}, allow = [] }: PiiOptions = {}) {
    this.kinds = new Set(kinds);
    this.patterns = Object.entries(patterns).map(([kind, pattern]) => [kind, everywhere(pattern)]);
    this.#allow = allow;
  }

  find(original: string, known?: KnownValues): PiiSpan[] {
    if (!original || (!known?.size && this.#clean.has(original))) return [];
    const view = new PlainView(original);
    const { text } = view;
    const found: PiiSpan[] = [];
    for (const [kind, pattern] of this.patterns) {
      matching(pattern, text, () =>
        eachMatch(pattern, text, ({ 0: value, index }) =>
          found.push({ kind, start: index, end: index + value.length }),
        ),
      );
    }
    const withoutUuids = text.replace(UUID_TAIL, BLANK_UUID_TAIL);
    if (this.kinds.has('iban')) findIbans(withoutUuids, found);
    const tables = new Tables(text);
    findNumbers(withoutUuids, this.kinds, tables, found);
    if (this.kinds.has('secret')) {
      findSecrets(text, found);
      findPasswords(text, tables, found);
    }
    if (this.kinds.has('email')) findEmails(text, found);
    if (this.kinds.has('phone')) findPhones(text, found);
    if (known?.size) known.find(text, found);
    if (found.length === 0) {
      this.#noteClean(original);
      return found;
    }
    return join(found)
      .filter(({ kind, start, end }) => !this.#isAllowed(kind, text.slice(start, end)))
      .map(({ kind, start, end }) => ({ kind, start: view.original(start), end: view.original(end) }));
  }

  #noteClean(text: string): void {
    if (text.length > MOST_CLEAN_CHARS) return;
    if ((this.#cleanChars += text.length) > MOST_CLEAN_CHARS) {
      this.#clean.clear();
      this.#cleanChars = text.length;
    }
    this.#clean.add(text);
  }

  #isAllowed(kind: string, value: string): boolean {
    return this.#allow.some((allowed) => compactForm(kind, allowed) === compactForm(kind, value));
  }
}

/** Finds sensitive values. The spans are in order and never overlap. */
export function detectPii(text: string, options: PiiOptions = {}): PiiSpan[] {
  if (typeof text !== 'string')
    throw new LongreinError('invalid_text', 'detectPii takes text.', 'Pass a string, such as JSON.stringify(value).');
  const stray = options.kinds?.find((kind) => !PII_KINDS.includes(kind));
  if (stray !== undefined)
    throw new LongreinError('unknown_kind', `"${stray}" is not a kind of sensitive data.`, suggest(stray, PII_KINDS));
  return new Detector(options).find(text);
}
