// The detectors read ASCII. This undoes the ways in which the same value is also written.

/** JSON's escapes, also in JSON inside JSON; full-width forms; odd spaces and hyphens; invisible characters. */
const ODD =
  /\\{1,8}(?:u[\da-fA-F]{4}|[nrt"/])|%20|[\u00a0\u00ad\u2000-\u2015\u202f\u2060\u2212\u3000\ufeff\uff01-\uff5e]/g;
const MAY_BE_ODD = /[\\%\u00a0-\uffff]/;
const ESCAPED: Record<string, string> = { n: '\n', r: '\r', t: '\t' };
const FULL_WIDTH_OFFSET = 0xfee0;

function plainChar(char: string): string {
  const code = char.charCodeAt(0);
  if (code >= 0xff01 && code <= 0xff5e) return String.fromCharCode(code - FULL_WIDTH_OFFSET);
  if (/[\u00ad\u200b-\u200f\u2060\ufeff]/.test(char)) return '';
  if (/[\u2010-\u2015\u2212]/.test(char)) return '-';
  return /[\u00a0\u2000-\u200a\u202f\u3000]/.test(char) ? ' ' : char;
}

function plainForm(odd: string): string {
  if (odd.length === 1) return plainChar(odd);
  if (odd === '%20') return ' ';
  const escape = odd.slice(odd.lastIndexOf('\\') + 1);
  return escape.length > 1
    ? plainChar(String.fromCharCode(parseInt(escape.slice(1), 16)))
    : (ESCAPED[escape] ?? escape);
}

export class PlainView {
  readonly text: string;
  /** From each of these places in `text` on, the original is ahead by the matching shift. */
  readonly #places: number[] = [];
  readonly #shifts: number[] = [];

  constructor(original: string) {
    let shift = 0;
    this.text = !MAY_BE_ODD.test(original)
      ? original
      : original.replace(ODD, (odd, at: number) => {
          const plain = plainForm(odd);
          if (plain.length === odd.length) return plain;
          this.#places.push(at - shift + plain.length);
          this.#shifts.push((shift += odd.length - plain.length));
          return plain;
        });
  }

  /** The place in the original for a place in `text`. */
  original(place: number): number {
    let [low, high] = [0, this.#places.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#places[middle]! <= place) low = middle + 1;
      else high = middle;
    }
    return place + (this.#shifts[low - 1] ?? 0);
  }
}
