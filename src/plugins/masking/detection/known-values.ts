import { eachMatch, type PiiSpan } from './span.ts';

// A shorter value would turn up by chance. A longer one is a key, which is known by its form.
const SHORTEST = 6;
const LONGEST = 256;
const WORD_START = /[A-Za-z]+|\d+|[^\sA-Za-z\d]/g;

export const isRecognisable = ({ length }: string): boolean => length >= SHORTEST && length <= LONGEST;

/** Values that were once found to be sensitive. They stay so where no word or field gives them away. */
export class KnownValues {
  readonly #kinds = new Map<string, string>();
  /** By a value's first characters, longest first. */
  readonly #lengths = new Map<string, number[]>();

  get size(): number {
    return this.#kinds.size;
  }

  add(value: string, kind: string): void {
    if (!isRecognisable(value)) return;
    this.#kinds.set(value, kind);
    const head = value.slice(0, SHORTEST);
    const lengths = new Set(this.#lengths.get(head)).add(value.length);
    this.#lengths.set(
      head,
      [...lengths].toSorted((a, b) => b - a),
    );
  }

  find(text: string, found: PiiSpan[]): void {
    eachMatch(WORD_START, text, ({ index: start }) => {
      for (const length of this.#lengths.get(text.slice(start, start + SHORTEST)) ?? []) {
        const end = start + length;
        const kind = end <= text.length && this.#kinds.get(text.slice(start, end));
        if (!kind || /\d\d|[a-z]{2}/i.test(text.slice(end - 1, end + 1))) continue;
        found.push({ kind, start, end });
        return;
      }
    });
  }
}
