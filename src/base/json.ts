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

/** A deep copy of what `JSON.parse` could give. It shares the strings, and is many times quicker than `structuredClone`. */
export function copyData<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copyData) as T;
  if (Object.getPrototypeOf(value) !== Object.prototype) return structuredClone(value);
  const copy = { ...value };
  for (const key in copy) if (typeof copy[key] === 'object') copy[key] = copyData(copy[key]);
  return copy;
}

/** What a model reads: a string as it is, anything else as JSON. */
export const toText = (value: unknown): string => (typeof value === 'string' ? value.toWellFormed() : toJson(value));

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Up to 15 digits with a short exponent always survive, so most texts need no second look. */
const MAY_ROUND = /\d[\d.]{15}|\d[eE][+-]?\d{3}/;
const LONGEST_SHOWN_NUMBER = 80;

/** The significant digits and the place of the point, which all spellings of one number share. */
function spell(number: string): string {
  const [, whole = '', fraction = '', exponent = 0] = /^-?(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(number) ?? [];
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return first < 0 ? '0' : `${digits.slice(first, end)}e${whole.length - first + Number(exponent)}`;
}

/** An integer past 2^53 counts even if it prints the same, since its neighbours are that same double. */
export function wouldRound(number: string): boolean {
  if (!MAY_ROUND.test(number)) return false;
  const value = Number(number);
  return /^-?\d+$/.test(number) ? !Number.isSafeInteger(value) : spell(number) !== spell(String(value));
}

function parseNumbers(text: string, read?: (written: string, value: number) => unknown): unknown {
  if (!read) return parseJson(text);
  try {
    return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
      typeof value === 'number' && context?.source ? read(context.source, value) : value,
    );
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** As `parseJson`, but a number that JavaScript would round becomes a string of its digits, or what `keep` makes of them. */
export const parseExactly = (text: string, keep: (written: string) => unknown = String): unknown =>
  parseNumbers(
    text,
    MAY_ROUND.test(text) ? (written, value) => (wouldRound(written) ? keep(written) : value) : undefined,
  );

/** The first number in a JSON text that JavaScript would round, cut to a length that a message can quote. */
export function findRounded(json: string): string | undefined {
  let found: string | undefined;
  if (MAY_ROUND.test(json)) parseExactly(json, (written) => (found ??= written));
  return found && found.length > LONGEST_SHOWN_NUMBER ? `${found.slice(0, LONGEST_SHOWN_NUMBER)}…` : found;
}

/** Tells a model of such a number, and what to do about it. */
export const describeRounded = (number: string): string =>
  `the number ${number} cannot be held exactly. Write it as a string, in quotes, if the schema allows one. ` +
  'Shorten it only if it is a measurement, never an id or an amount; otherwise say that it cannot be passed on';

type VerbatimNumber = { rawJSON: string };
const rawJson = JSON as typeof JSON & { rawJSON(text: string): VerbatimNumber; isRawJSON(value: unknown): boolean };

export const isVerbatimNumber = (value: unknown): value is VerbatimNumber => rawJson.isRawJSON(value);

/** For JSON that is to be changed and written again: `JSON.stringify` gives each number back as it was written. */
export const parseVerbatim = (text: string): unknown =>
  parseNumbers(text, (written, value) => (written === String(value) ? value : rawJson.rawJSON(written)));

function sortKeys(key: string, value: unknown): unknown {
  const plain = widen(key, value);
  return isRecord(plain) ? Object.fromEntries(Object.entries(plain).toSorted(([a], [b]) => (a < b ? -1 : 1))) : plain;
}

export const digestText = (text: string): string => hash('sha256', text, 'base64url').slice(0, 22);

/** Equal for equal values, whatever the order of their keys. */
export const digestValue = (value: unknown): string => digestText(JSON.stringify(value, sortKeys) ?? '');

/** For plain data. What is frozen already is taken to be so throughout. */
export function deepFreeze<T>(value: T): T {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value) || ArrayBuffer.isView(value)) return value;
  for (const field of Object.values(Object.freeze(value))) deepFreeze(field);
  return value;
}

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
  const value = parseExactly(text);
  // An id such as 1e5 is not the number that it spells.
  return value === undefined || (typeof value === 'number' && String(value) !== text.trim()) ? text : value;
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
