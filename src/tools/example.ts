import { isRecord } from '../base/json.ts';
import type { JsonSchema } from '../models/model.ts';

const DEEPEST = 6;
const MOST_ITEMS = 3;
const BY_FORMAT: Record<string, string> = {
  date: '2030-01-31',
  'date-time': '2030-01-31T09:00:00Z',
  time: '09:00:00Z',
  email: 'name@example.com',
  uri: 'https://example.com/',
  uuid: '123e4567-e89b-42d3-a456-426614174000',
};

const first = (list: unknown): unknown => (Array.isArray(list) ? list[0] : undefined);
const numberOr = (value: unknown, fallback: number): number => (typeof value === 'number' ? value : fallback);

function sampleNumber(schema: JsonSchema): number {
  const [above, below] = [numberOr(schema.exclusiveMinimum, -Infinity), numberOr(schema.exclusiveMaximum, Infinity)];
  const [least, most] = [numberOr(schema.minimum, above), numberOr(schema.maximum, below)];
  const fits = (value: number): boolean => value >= least && value <= most && value > above && value < below;
  return [1, least, least + 1, most, most - 1, (least + most) / 2].find(fits) ?? 1;
}

function sample(schema: unknown, root: JsonSchema, depth: number): unknown {
  if (!isRecord(schema) || depth > DEEPEST) return null;
  const stated = first(schema.examples) ?? schema.const ?? first(schema.enum) ?? schema.default;
  if (stated !== undefined && stated !== null) return stated;
  if (typeof schema.$ref === 'string') {
    const path = schema.$ref.split('/').slice(1);
    const target = path.reduce<unknown>((at, key) => (isRecord(at) ? at[key] : undefined), root);
    return sample(target, root, depth + 1);
  }
  const branch = first(schema.anyOf ?? schema.oneOf ?? schema.allOf);
  if (branch && !schema.properties) return sample(branch, root, depth + 1);

  switch (first(schema.type) ?? schema.type ?? (schema.properties ? 'object' : 'string')) {
    case 'object': {
      const fields = isRecord(schema.properties) ? schema.properties : {};
      const required = Array.isArray(schema.required) ? schema.required.map(String) : [];
      return Object.fromEntries(required.map((key) => [key, sample(fields[key] ?? {}, root, depth + 1)]));
    }
    case 'array':
      return Array.from({ length: Math.min(numberOr(schema.minItems, 1), MOST_ITEMS) }, () =>
        sample(schema.items ?? {}, root, depth + 1),
      );
    case 'integer':
    case 'number':
      return sampleNumber(schema);
    case 'boolean':
      return true;
    case 'null':
      return null;
    default:
      return (
        BY_FORMAT[String(schema.format)] ??
        'text'.padEnd(Math.min(numberOr(schema.minLength, 0), 100), 'x').slice(0, numberOr(schema.maxLength, Infinity))
      );
  }
}

/** A small value in the schema's shape. It may miss a pattern, so check it before calling it right. */
export const sampleOf = (schema: JsonSchema): unknown => sample(schema, schema, 0);
