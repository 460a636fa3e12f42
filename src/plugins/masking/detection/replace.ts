import { isRecord, parseJson } from '../../../base/json.ts';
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
    at = end;
  }
  return result + text.slice(at);
}

/**
 * Changes the texts, long numbers and keys of plain data. `path` leaves out positions in lists.
 * What holds no change is returned as it is.
 */
export function mapTexts<T>(value: T, change: (text: string, path: string[]) => string, path: string[] = []): T {
  if (typeof value === 'string') return change(value, path) as T;
  if (typeof value === 'number') {
    const changed = Math.abs(value) < 1e5 ? undefined : change(String(value), path);
    return changed === undefined || changed === String(value) ? value : (changed as T);
  }
  if (Array.isArray(value)) {
    const items = value.map((item: unknown) => mapTexts(item, change, path));
    return items.every((item, index) => item === value[index]) ? value : (items as T);
  }
  if (!isRecord(value)) return value;
  let isChanged = false;
  const entries = Object.entries(value).map(([key, item]) => {
    const entry = [/\d{3}|[@#]/.test(key) ? change(key, path) : key, mapTexts(item, change, [...path, key])] as const;
    isChanged ||= entry[0] !== key || entry[1] !== item;
    return entry;
  });
  return isChanged ? (Object.fromEntries(entries) as T) : value;
}
