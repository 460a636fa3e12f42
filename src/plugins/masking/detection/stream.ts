// Masks text that arrives in pieces. It holds back only an end that may still turn out to be part of a value.
import { CUE_CHARS_AFTER, CUE_CHARS_BEFORE } from './cues.ts';
import type { KnownValues } from './known-values.ts';
import { PlainView } from './plain-view.ts';
import type { Scanner, Swaps } from './scanner.ts';
import { KEY_PREFIXES, SECRET_LABEL } from './secrets.ts';
import type { PiiSpan } from './span.ts';

const beginnings = (text: string): string[] => Array.from(text, (_, index) => text.slice(0, index + 1));
const anyOf = (texts: string[]): string => [...new Set(texts)].join('|').replaceAll('.', '\\.');

/** Each matches at the end of the text so far. Its group, or else all of it, must wait for more. */
const UNFINISHED = [
  // A number may grow, and the words after a long one may say what it is.
  /(?<![\d+(])[+(]{0,2}\d[\d .()Xx-]{0,48}$|[+(]{1,2}$/,
  new RegExp(`[+(]{0,2}\\d(?:[ .()-]{0,3}\\d){6,24}[^\\n]{0,${CUE_CHARS_AFTER}}$`),
  /\b(?:[A-Za-z]{2}\d\d[A-Za-z\d -]{0,60}|[A-Z]{1,2}|[A-Za-z]{2}\d)$/,
  /\[[A-Z\d-]{0,32}(?:_\w{0,4})?(?:#[a-z]{0,8})?$/,
  /\\{1,8}(?:u[\da-f]{0,3})?$|%2?$/i,
  new RegExp(`(?<![\\w-])(?:${anyOf(KEY_PREFIXES.flatMap(beginnings))}|(?:${anyOf(KEY_PREFIXES)})[\\w.-]+)$`),
  new RegExp(`(?:${SECRET_LABEL}|Bearer |Basic |://)(["'][^"'\\n]{0,128}|[!-~]{1,128})$`, 'i'),
  /-{1,5}(?:B|BE|BEG|BEGI|BEGIN[A-Z\d ]{0,40}-{0,4})?$/,
];
const OPEN_PRIVATE_KEY = /-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?![^]*?-----END [A-Z\d ]{0,40}-----)/;
const LAST_WORD = /(?<![!-~\u00c0-\u052f])[!-~\u00c0-\u052f]+$/;

/** A user's pattern could match anything, so this much of the end always waits. */
export const LONGEST_STREAMED_MATCH = 64;
const LONG_HOLD = 256;

export class MaskedStream {
  readonly #scanner: Scanner;
  readonly #swaps: Swaps;
  readonly #known: KnownValues | undefined;
  /** The end of what has been let out, for the words in it. */
  #before = '';
  #held = '';
  #lookAgainAt = 0;

  constructor(scanner: Scanner, swaps: Swaps, known?: KnownValues) {
    this.#scanner = scanner;
    this.#swaps = swaps;
    this.#known = known;
  }

  /** Takes the next piece, and returns what may now be shown. */
  push(piece: string): string {
    this.#held += piece;
    if (this.#held.length < this.#lookAgainAt) return '';
    const text = this.#before + this.#held;
    const shown = this.#release(text, this.#unfinishedFrom(text), true);
    // A long hold is looked at again only when it has grown by half, which keeps the whole linear.
    this.#lookAgainAt = this.#held.length > LONG_HOLD ? this.#held.length * 1.5 : 0;
    return shown;
  }

  end(): string {
    const text = this.#before + this.#held;
    return this.#held && this.#release(text, text.length, false);
  }

  #unfinishedFrom(original: string): number {
    const { kinds, patterns } = this.#scanner.detector;
    const view = new PlainView(original);
    const { text } = view;
    let from = patterns.length > 0 ? text.length - LONGEST_STREAMED_MATCH : text.length;
    const holdsWords = kinds.has('email') || this.#known?.size;
    for (const pattern of holdsWords ? [...UNFINISHED, LAST_WORD] : UNFINISHED) {
      const match = pattern.exec(text);
      if (match) from = Math.min(from, text.length - (match[1] ?? match[0]).length);
    }
    const lastKey = text.lastIndexOf('-----BEGIN');
    if (lastKey >= 0 && OPEN_PRIVATE_KEY.test(text.slice(lastKey))) from = Math.min(from, lastKey);
    return view.original(Math.max(0, from));
  }

  #release(text: string, safeUntil: number, mayGrow: boolean): string {
    const from = this.#before.length;
    if (safeUntil <= from) return '';
    const spans = this.#scanner.find(text, this.#known);
    const isOpen = ({ kind, end }: PiiSpan): boolean =>
      end > safeUntil || (mayGrow && kind === 'secret' && end === text.length);
    let until = Math.min(safeUntil, spans.find(isOpen)?.start ?? Infinity);
    if (until < text.length && /[\ud800-\udbff]/.test(text[until - 1] ?? '')) until--;
    if (until <= from) return '';
    this.#before = text.slice(Math.max(0, until - 2 * CUE_CHARS_BEFORE), until);
    this.#held = text.slice(until);
    const inside = spans
      .filter(({ start, end }) => end > from && start < until)
      .map(({ kind, start, end }) => ({ kind, start: Math.max(0, start - from), end: end - from }));
    return this.#scanner.replace(text.slice(from, until), inside, this.#swaps);
  }
}
