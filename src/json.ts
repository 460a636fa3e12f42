import { hash } from 'node:crypto';

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

// JSON.stringify would throw on the first and silently turn the others into `{}`.
function widen(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return value.toString();
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  return value;
}

/** JSON text for any value that has one; `undefined` becomes `null`. */
export function toJson(value: unknown): string {
  // A replacer makes JSON.stringify several times slower, so it is used only where it could matter.
  try {
    const json = JSON.stringify(value) ?? 'null';
    if (!json.includes('{}')) return json;
  } catch {
    // A bigint, or a cycle, which throws again below.
  }
  return JSON.stringify(value, widen) ?? 'null';
}

/** A copy that is the same before and after a trip through the journal. */
export const toStorable = (value: unknown): unknown => (value === undefined ? undefined : JSON.parse(toJson(value)));

/** What a model reads: a string as it is, anything else as JSON. */
export const toText = (value: unknown): string => (typeof value === 'string' ? value.toWellFormed() : toJson(value));

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function sortKeys(key: string, value: unknown): unknown {
  const plain = widen(key, value);
  return isRecord(plain) ? Object.fromEntries(Object.entries(plain).toSorted(([a], [b]) => (a < b ? -1 : 1))) : plain;
}

export const digestText = (text: string): string => hash('sha256', text, 'base64url').slice(0, 22);

/** Equal for equal values, whatever the order of their keys. */
export const digestValue = (value: unknown): string => digestText(JSON.stringify(value, sortKeys) ?? '');

/** Counts brackets without parsing, since parsers and validators recurse. */
export function nestsDeeperThan(json: string, limit: number): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (inString && char === '\\') at++;
    else if (char === '"') inString = !inString;
    else if (inString) continue;
    else if (char === '}' || char === ']') depth--;
    else if ((char === '{' || char === '[') && ++depth > limit) return true;
  }
  return false;
}

/** What a person typed: JSON if it is that, else the text itself. */
export function jsonOrText(text: string): unknown {
  const value = parseJson(text);
  // A long id would lose digits as a number.
  return value === undefined || (typeof value === 'number' && String(value) !== text.trim()) ? text : value;
}
