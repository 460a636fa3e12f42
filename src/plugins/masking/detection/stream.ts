// Masks text that arrives in pieces. It holds back only an end that may still turn out to be part of a value.
import { CUE_CHARS_AFTER, CUE_CHARS_BEFORE } from './cues.ts';
import type { KnownValues } from './known-values.ts';
import { SECRET_LABEL } from './passwords.ts';
import { PlainView } from './plain-view.ts';
import type { Scanner, Swaps } from './scanner.ts';
import { KEY_PREFIXES } from './secrets.ts';
import type { PiiSpan } from './span.ts';
import { Tables } from './tables.ts';

const beginnings = (text: string): string[] => Array.from(text, (_, index) => text.slice(0, index + 1));
const anyOf = (texts: string[]): string => [...new Set(texts)].join('|').replaceAll('.', '\\.');

const LONGEST_SENTENCE = 140;
const LONGEST_ROW = 2048;

/** Each matches at the end of the text so far. Its last group, or else all of it, must wait for more. */
const UNFINISHED = [
  // A number may grow, and the words after a long one may say what it is.
  /(?<![\d+(])[+(]{0,2}\d[\d\s.,/_>()Xx-]{0,48}$|[+(]{1,2}$/,
  new RegExp(`[+(]{0,2}\\d(?:[\\s.,/_>()-]{0,4}\\d){6,24}[^\\n]{0,${CUE_CHARS_AFTER}}$`),
  /(?:\b|(?<=_|IBAN|iban))(?:[A-Za-z]{2}\d\d[A-Za-z\d\s.>-]{0,60}|[A-Z]{2} \d\d[A-Z\d\s.>-]{0,60}|[A-Z]{1,2}|[A-Z]{2} \d?|[A-Za-z]{2}\d)$/,
  /\[[A-Z\d-]{0,32}(?:_\w{0,4})?(?:#[a-z]{0,8})?$/,
  /\\{1,8}(?:u[\da-f]{0,3})?$|%2?$/i,
  new RegExp(`(?<![\\w-])(?:${anyOf(KEY_PREFIXES.flatMap(beginnings))}|(?:${anyOf(KEY_PREFIXES)})[\\w.-]+)$`),
  new RegExp(`(?:Bearer |Basic |://|(?:-u|--user) )(["'][^"'\\n]{0,128}|[!-~]{1,128})$`, 'i'),
  // A password may come anywhere in the rest of its label's sentence.
  new RegExp(`${SECRET_LABEL}((?:(?![.!] |。)[^]){0,${LONGEST_SENTENCE}}|[^"'\\n]{0,16}["'][^"'\\n]{0,128})$`, 'i'),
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
  /** The header of the table that `#before` is in. */
  #heading = '';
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
      if (match) from = Math.min(from, text.length - match.at(-1)!.length);
    }
    const lastKey = text.lastIndexOf('-----BEGIN');
    if (lastKey >= 0 && OPEN_PRIVATE_KEY.test(text.slice(lastKey))) from = Math.min(from, lastKey);
    return view.original(Math.max(0, from));
  }

  /** Keeps the last words and, from the start of its line, a table's row with its header. */
  #keepContext(shown: string): void {
    const words = Math.max(0, shown.length - 2 * CUE_CHARS_BEFORE);
    const line = words && shown.lastIndexOf('\n', words) + 1;
    if (line > 0) this.#heading = new Tables(new PlainView(this.#heading + shown.slice(0, line)).text).heading;
    const start = shown.slice(line, words);
    const mayBeRow = this.#heading || (/[,;|\t]| {2}/.test(start) && !/[.!?] |。/.test(start));
    this.#before = shown.slice(mayBeRow && words - line < LONGEST_ROW ? line : words);
  }

  #release(text: string, safeUntil: number, mayGrow: boolean): string {
    const from = this.#before.length;
    if (safeUntil <= from) return '';
    const shift = this.#heading.length;
    const spans = this.#scanner
      .find(this.#heading + text, this.#known)
      .map(({ kind, start, end }) => ({ kind, start: start - shift, end: end - shift }));
    const isOpen = ({ kind, end }: PiiSpan): boolean =>
      end > safeUntil || (mayGrow && kind === 'secret' && end === text.length);
    let until = Math.min(safeUntil, spans.find(isOpen)?.start ?? Infinity);
    if (until < text.length && /[\ud800-\udbff]/.test(text[until - 1] ?? '')) until--;
    if (until <= from) return '';
    this.#keepContext(text.slice(0, until));
    this.#held = text.slice(until);
    const inside = spans
      .filter(({ start, end }) => end > from && start < until)
      .map(({ kind, start, end }) => ({ kind, start: Math.max(0, start - from), end: end - from }));
    return this.#scanner.replace(text.slice(from, until), inside, this.#swaps);
  }
}
