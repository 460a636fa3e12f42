// Counts tokens by the classes of characters. A real tokenizer takes 200 ms to load, is right for one vendor only, and
// is not needed: the provider's reported usage corrects the count after every step.

// The classes are lower case, upper case, digit, space, line break, mark, and all that is not ASCII.
const [LOWER, BREAK, MARK, OTHER] = [0, 4, 5, 6];

const ASCII_CLASSES = Uint8Array.from({ length: 128 }, (_, code) => {
  const found = [/[a-z]/, /[A-Z]/, /\d/, /[ \t]/, /[\r\n]/].findIndex((kind) => kind.test(String.fromCharCode(code)));
  return found < 0 ? MARK : found;
});

/** What a character costs, by the class of the one before it (rows) and its own (columns). */
// prettier-ignore
const ASCII_COSTS = Float64Array.of(
  0.03, 1.3, 1.3, 0,    1,   0.75,
  0.03, 0.4, 1.3, 0,    1,   0.75,
  1.2,  1.2, 0.3, 0,    1,   1,
  0.9,  1,   1.9, 0.15, 0.5, 1,
  1,    1,   1,   0.8,  0.1, 1,
  0.75, 0.9, 1,   0,    0.1, 0.25,
  0.5,  1,   1,   0,    0.5, 1,
);

function costBeyondAscii(code: number): number {
  if (code < 0x370) return 0.6;
  // Alphabets from Greek to Thai; then symbols, Chinese, Japanese and Korean, and each half of an emoji.
  return code < 0x1000 ? 0.38 : code >= 0x3040 && code < 0xd800 ? 0.8 : 1;
}

// Letters past this many in a row are no common word.
const USUAL_WORD = 10;

function scan(text: string, from: number, most: number): { tokens: number; end: number } {
  let tokens = 0;
  let before = BREAK;
  let letters = 0;
  let end = from;
  for (; end < text.length; end++) {
    const code = text.charCodeAt(end);
    const kind = code < 128 ? (ASCII_CLASSES[code] as number) : OTHER;
    letters = kind === LOWER ? letters + 1 : 0;
    if (kind === OTHER) tokens += costBeyondAscii(code);
    else tokens += letters > USUAL_WORD ? 0.4 : (ASCII_COSTS[before * OTHER + kind] as number);
    if (tokens > most) break;
    before = kind;
  }
  return { tokens, end };
}

export const estimateTokens = (text: string): number => Math.ceil(scan(text, 0, Infinity).tokens);

export const fitsTokens = (text: string, most: number): boolean => scan(text, 0, most).end === text.length;

const CUT_REACH = 120;
const GOOD_CUTS = [/\n$/, /[,;。，；、]$/, /\D $/];

/**
 * A place to cut at or a little before `at`: never inside a character and, where it can be helped, not inside a value,
 * since half a card number would no longer be recognised and masked.
 */
export function cutBefore(text: string, at: number, from = 0): number {
  if (at >= text.length) return text.length;
  const least = Math.max(from + 2, at - CUT_REACH);
  for (const cut of GOOD_CUTS)
    for (let end = at; end >= least; end--) if (cut.test(text.slice(end - 2, end))) return end;
  return (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;
}

/** The text in pieces of at most `tokens` each. */
export function* splitByTokens(text: string, tokens: number): Generator<string> {
  for (let from = 0; from < text.length;) {
    const end = cutBefore(text, scan(text, from, Math.max(tokens, 8)).end, from);
    yield text.slice(from, end);
    from = end;
  }
}

/** The text, or its start and an ellipsis. */
export function clipToTokens(text: string, tokens: number): string {
  const [start = ''] = splitByTokens(text, tokens);
  return start.length === text.length ? text : `${start.trimEnd()}…`;
}
