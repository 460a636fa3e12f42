import { Detector, type PiiOptions } from './detect.ts';
import type { KnownValues } from './known-values.ts';
import { placeholderPattern } from './placeholders.ts';
import { replaceSpans } from './replace.ts';
import type { PiiSpan } from './span.ts';

/** What to put in place of each thing found. Without an answer it stays. */
export type Swaps = {
  value(kind: string, value: string): string | undefined;
  placeholder(placeholder: string): string | undefined;
};

const PLACEHOLDER = '';
const LONGEST_LABEL = 40;

/** Finds the values and the placeholders in a text, in one go, so that neither is taken for the other. */
export class Scanner {
  readonly detector: Detector;
  readonly #placeholders: RegExp;

  constructor(options: PiiOptions) {
    this.detector = new Detector(options);
    this.#placeholders = placeholderPattern(Object.keys(options.patterns ?? {}));
  }

  placeholdersIn(text: string): string[] {
    return (text.includes('#') && text.match(this.#placeholders)) || [];
  }

  swapPlaceholders(text: string, swap: Swaps['placeholder']): string {
    return text.includes('#') ? text.replace(this.#placeholders, (found) => swap(found) ?? found) : text;
  }

  /** `path` names the field that holds the text, which can tell what a bare number is. */
  find(text: string, known?: KnownValues, path: readonly string[] = []): PiiSpan[] {
    const label = path.length > 0 ? `${path.slice(-2).join(' ').slice(-LONGEST_LABEL)}": "` : '';
    const placeholders: PiiSpan[] = [];
    const blanked = !text.includes('#')
      ? text
      : text.replace(this.#placeholders, (placeholder, start: number) => {
          placeholders.push({ kind: PLACEHOLDER, start, end: start + placeholder.length });
          return '\0'.repeat(placeholder.length);
        });
    let values = this.detector.find(label ? `${label}${blanked}"` : blanked, known);
    if (label) {
      values = values
        .map(({ kind, start, end }) => ({ kind, start: start - label.length, end: end - label.length }))
        .filter(({ start }) => start >= 0);
    }
    if (placeholders.length === 0) return values;
    let end = 0;
    return [...values, ...placeholders]
      .toSorted((a, b) => a.start - b.start)
      .filter((span) => span.start >= end && (end = span.end));
  }

  replace(text: string, spans: readonly PiiSpan[], swaps: Swaps): string {
    return replaceSpans(text, spans, (kind, found) =>
      kind === PLACEHOLDER ? swaps.placeholder(found) : swaps.value(kind, found),
    );
  }

  swap(text: string, swaps: Swaps, known?: KnownValues, path?: readonly string[]): string {
    return this.replace(text, this.find(text, known, path), swaps);
  }
}
