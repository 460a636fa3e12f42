export const PII_KINDS = ['card', 'iban', 'us-ssn', 'cn-id', 'secret', 'email', 'phone'] as const;
export type PiiKind = (typeof PII_KINDS)[number];

export const DEFAULT_KINDS: readonly PiiKind[] = ['card', 'iban', 'us-ssn', 'cn-id', 'secret'];

/** `text.slice(start, end)` is the value. `kind` is a built-in one, or the name of a pattern. */
export type PiiSpan = { kind: PiiKind | (string & {}); start: number; end: number };

/** Calls `visit` for each match. `matchAll` would copy the expression, which costs more than scanning a kilobyte. */
export function eachMatch(pattern: RegExp, text: string, visit: (match: RegExpExecArray) => void): void {
  pattern.lastIndex = 0;
  for (let match; (match = pattern.exec(text));) {
    if (match[0] === '') pattern.lastIndex++;
    else visit(match);
  }
}
