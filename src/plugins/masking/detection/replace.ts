import { parseJson } from '../../../base/json.ts';
import type { PiiSpan } from './span.ts';

/** Tells, for places in rising order, whether each lies outside the strings of a JSON text. */
function outsideStrings(json: string): (place: number) => boolean {
  let [at, isOutside] = [0, true];
  return (place) => {
    for (; at < place; at++) {
      if (json[at] === '"') isOutside = !isOutside;
      else if (json[at] === '\\') at++;
    }
    return isOutside;
  };
}

/** Puts `standIn(kind, value)` in place of each span. JSON stays JSON: a number becomes a string. */
export function replaceSpans(
  text: string,
  spans: readonly PiiSpan[],
  standIn: (kind: string, value: string) => string | undefined,
): string {
  if (spans.length === 0) return text;
  const isBare = /^\s*[[{]/.test(text) && parseJson(text) !== undefined ? outsideStrings(text) : undefined;
  let [result, at] = ['', 0];
  for (const { kind, start, end } of spans) {
    const written = text.slice(start, end);
    const unescaped = written.includes('\\') ? parseJson(`"${written}"`) : written;
    const replacement = standIn(kind, typeof unescaped === 'string' ? unescaped : written) ?? written;
    const isNumber = replacement !== written && isBare?.(start);
    result += text.slice(at, start) + (isNumber ? `"${replacement}"` : replacement);
    // A spreadsheet's `.0` cannot follow a string.
    at = end + ((isNumber && /^\.0+/.exec(text.slice(end, end + 3))?.[0].length) || 0);
  }
  return result + text.slice(at);
}
