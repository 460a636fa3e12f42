// The fields that a JSON Schema marks as sensitive.
import { isRecord, isVerbatimNumber } from '../../base/json.ts';
import type { JsonSchema } from '../../models/model.ts';

export const isMarked = (schema: JsonSchema): boolean =>
  schema.sensitive === true || schema['x-sensitive'] === true || schema.format === 'password';

const marking = new WeakMap<JsonSchema, boolean>();

export function hasMarks(schema: JsonSchema | undefined): schema is JsonSchema {
  if (!schema) return false;
  const has = marking.get(schema) ?? /sensitive":true|"format":"password"/.test(JSON.stringify(schema));
  marking.set(schema, has);
  return has;
}

function resolve(root: JsonSchema, reference: string): unknown {
  const keys = reference.split('/').slice(1);
  const unescape = (key: string): string => decodeURIComponent(key).replaceAll('~1', '/').replaceAll('~0', '~');
  return keys.reduce<unknown>((at, key) => (at as JsonSchema | undefined)?.[unescape(key)], root);
}

/** All the schemas that may apply. A mark in any branch of a union counts. */
function expand(root: JsonSchema, schemas: unknown[]): JsonSchema[] {
  const found = new Set(schemas.filter(isRecord));
  for (const { $ref, anyOf, oneOf, allOf } of found) {
    const referred = typeof $ref === 'string' ? resolve(root, $ref) : undefined;
    for (const more of [referred, anyOf, oneOf, allOf].flat()) if (isRecord(more)) found.add(more);
  }
  return [...found];
}

/** A copy in which each plain value is what `hide` makes of its text. */
export function hideAll(value: unknown, hide: (text: string) => string): unknown {
  if (value === null || value === '') return value;
  if (isVerbatimNumber(value)) return hide(value.rawJSON);
  if (Array.isArray(value)) return value.map((item) => hideAll(item, hide));
  if (!isRecord(value)) return hide(typeof value === 'string' ? value : JSON.stringify(value));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, hideAll(item, hide)]));
}

export function hideMarked(root: JsonSchema, data: unknown, hide: (text: string) => string): unknown {
  function walk(value: unknown, given: unknown[]): unknown {
    const schemas = expand(root, given);
    if (schemas.some(isMarked)) return hideAll(value, hide);
    if (schemas.length === 0 || isVerbatimNumber(value)) return value;
    if (Array.isArray(value)) {
      const ofItem = (at: number) => schemas.map(({ prefixItems, items }) => [prefixItems].flat()[at] ?? items);
      return value.map((item, at) => walk(item, ofItem(at).flat()));
    }
    if (!isRecord(value)) return value;
    const ofKey = (key: string) =>
      schemas.map(({ properties, additionalProperties }) =>
        isRecord(properties) && Object.hasOwn(properties, key) ? properties[key] : additionalProperties,
      );
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, walk(item, ofKey(key))]));
  }
  return walk(data, [root]);
}
