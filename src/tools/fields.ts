import { isRecord } from '../base/json.ts';
import type { JsonSchema } from '../models/model.ts';

export type SchemaNode = { path: readonly string[]; schema: JsonSchema; isField: boolean };

const DEEPEST = 12;

export const propertiesOf = (schema: JsonSchema): Record<string, unknown> =>
  isRecord(schema.properties) ? schema.properties : {};

/** The schema and those within it, each with the names of the fields that lead there. References are not followed. */
export function* nodesOf(schema: unknown, path: string[] = [], isField = false, depth = 0): Generator<SchemaNode> {
  if (!isRecord(schema) || depth > DEEPEST) return;
  yield { path, schema, isField };
  for (const [name, field] of Object.entries(propertiesOf(schema)))
    yield* nodesOf(field, [...path, name], true, depth + 1);
  for (const inner of [schema.items, schema.anyOf, schema.oneOf, schema.allOf].flat())
    yield* nodesOf(inner, path, false, depth + 1);
  const shared = schema.$defs ?? schema.definitions;
  for (const [name, inner] of Object.entries(isRecord(shared) ? shared : {}))
    yield* nodesOf(inner, [name], false, depth + 1);
}
