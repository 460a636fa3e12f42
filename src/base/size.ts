// How large and how deep a value may be. docs/limits.md states every limit.

export const DEEPEST_NESTING = 64;
/** Of a schema, a config or an OpenAPI document. */
export const DEEPEST_DOCUMENT = 256;
/** Of an input, of a call's arguments and of a result, in characters. */
export const LONGEST_VALUE = 16 * 2 ** 20;
export const MOST_CALLS_IN_ANSWER = 1000;

const hasToJson = (value: object): value is { toJSON(): unknown } => typeof Reflect.get(value, 'toJSON') === 'function';

/**
 * Says what is too much about `value`, if anything. It stops at the limit and copies nothing, so it is safe on what
 * `JSON.stringify` is not: a huge value, a cycle, or one object that is shared a billion times.
 */
export function findExcess(value: unknown, longest = LONGEST_VALUE, deepest = DEEPEST_NESTING): string | undefined {
  let left = longest;
  function fits(given: unknown, depth: number): boolean {
    if (typeof given !== 'object' || given === null) return (left -= typeof given === 'string' ? given.length : 1) >= 0;
    if (ArrayBuffer.isView(given)) return (left -= given.byteLength) >= 0;
    if (depth === deepest) return false;
    if (hasToJson(given)) return fits(given.toJSON(), depth + 1);
    const fitsInside = (item: unknown): boolean => --left >= 0 && fits(item, depth + 1);
    if (Array.isArray(given) || given instanceof Set || given instanceof Map) return given.values().every(fitsInside);
    return Object.keys(given).every((key) => (left -= key.length) >= 0 && fitsInside(Reflect.get(given, key)));
  }
  if (fits(value, 0)) return undefined;
  if (left >= 0) return `nested over ${deepest} levels deep, or holds itself`;
  return `over ${longest < 2 ** 20 ? longest.toLocaleString('en') : `${longest / 2 ** 20} million`} characters long`;
}
