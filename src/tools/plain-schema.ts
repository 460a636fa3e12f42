// A schema that fits its meta-schema can still fail to compile, as with a reference that leads nowhere.
import { isRecord } from '../base/json.ts';
import type { JsonSchema } from '../models/model.ts';
import { isPattern } from './pattern.ts';

/** Of these, the meta-schemas of both dialects check all that can be wrong. */
const HARMLESS = new Set(
  `type title description format required deprecated readOnly writeOnly contentMediaType contentEncoding uniqueItems
  minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems minProperties
  maxProperties`.split(/\s+/),
);
const HOLDS_VALUES = new Set(['const', 'default', 'examples']);
const HOLDS_SCHEMAS = new Set(['items', 'additionalProperties', 'propertyNames', 'allOf', 'anyOf', 'oneOf', 'not']);

/** Ajv looks for `$id` and `$anchor` even in what is only a value. */
const isInert = (value: unknown): boolean =>
  typeof value === 'object' && value !== null
    ? Object.entries(value).every(([key, inner]) => !key.startsWith('$') && isInert(inner))
    : ['string', 'number', 'boolean', 'object'].includes(typeof value);

/** For a schema that fits its meta-schema. False means only that it takes compiling to know. */
export function surelyCompiles(root: JsonSchema, definitions: '$defs' | 'definitions'): boolean {
  function leadsToSchema(ref: unknown): boolean {
    const [, place, name = ''] = /^#\/([$\w]+)\/([\w.-]+)$/.exec(String(ref)) ?? [];
    const named = root[definitions];
    const target = place === definitions && isRecord(named) && Object.hasOwn(named, name) && named[name];
    // References to references may go in a circle.
    return isRecord(target) && !('$ref' in target);
  }
  function isPlainKeyword([key, value]: [string, unknown]): boolean {
    if (HARMLESS.has(key)) return value === undefined || isInert(value);
    if (HOLDS_VALUES.has(key)) return isInert(value);
    if (HOLDS_SCHEMAS.has(key)) return [value].flat().every(isPlain);
    if (key === 'properties' || key === definitions) return isRecord(value) && Object.values(value).every(isPlain);
    if (key === 'enum') return Array.isArray(value) && value.length > 0 && isInert(value);
    if (key === 'pattern') return isPattern(value);
    return key === '$ref' && leadsToSchema(value);
  }
  const isPlain = (schema: unknown): boolean =>
    typeof schema === 'boolean' || (isRecord(schema) && Object.entries(schema).every(isPlainKeyword));
  return isPlain(root);
}
