// JSON as a model writes it becomes the value that a schema asks for: absent in place of null, and dates in place of text.
import * as z from 'zod';
import { isRecord, toText } from '../base/json.ts';
import type { JsonSchema } from '../models/model.ts';
import { propertiesOf } from './fields.ts';

/** Marks a place in a JSON Schema where the tool's own schema wants what JSON cannot hold. */
export const REVIVE = 'longrein:revive';

const isoDate = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);

/** Each gives nothing for a value of another form. */
const REVIVERS: Record<string, (value: unknown) => unknown> = {
  date: (value) => (isoDate.safeParse(value).success ? new Date(value as string) : undefined),
  bigint: (value) => (/^-?\d+$/.test(toText(value)) ? BigInt(toText(value)) : undefined),
  set: (value) => (Array.isArray(value) ? new Set(value) : undefined),
  map: (value) => (isRecord(value) ? new Map(Object.entries(value)) : undefined),
};

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function targetOf(root: JsonSchema, ref: unknown): unknown {
  if (typeof ref !== 'string' || !/^#(\/|$)/.test(ref)) return undefined;
  const step = (at: unknown, key: string): unknown => (at as Record<string, unknown> | undefined)?.[key];
  return ref.split('/').slice(1).reduce(step, root);
}

/** These schemas, and all that they refer to or choose among. */
function branchesOf(root: JsonSchema, schemas: unknown[]): JsonSchema[] {
  const found = new Set(schemas.filter(isRecord));
  for (const { $ref, allOf, anyOf, oneOf } of found)
    for (const inner of [targetOf(root, $ref), allOf, anyOf, oneOf].flat()) if (isRecord(inner)) found.add(inner);
  return [...found];
}

function admitsNull(root: JsonSchema, schema: unknown, within: unknown[] = []): boolean {
  if (!isRecord(schema) || within.includes(schema) || schema.nullable === true) return schema !== false;
  const { type = 'null', enum: values = [null], const: only = null, $ref, allOf, anyOf, oneOf } = schema;
  const admits = (inner: unknown): boolean => admitsNull(root, inner, [...within, schema]);
  return (
    [type].flat().includes('null') &&
    listOf(values).includes(null) &&
    only === null &&
    [targetOf(root, $ref), ...listOf(allOf)].every(admits) &&
    [anyOf, oneOf].every((choices) => !choices || listOf(choices).some(admits))
  );
}

function conformFields(root: JsonSchema, branches: JsonSchema[], value: Record<string, unknown>): unknown {
  const fields = Object.entries(value).flatMap(([key, field]) => {
    const owners = branches.filter((branch) => Object.hasOwn(propertiesOf(branch), key));
    const declared = owners.map((owner) => propertiesOf(owner)[key]);
    const isOptional = owners.some(({ required }) => !listOf(required).includes(key));
    if (field === null && isOptional && !declared.some((each) => admitsNull(root, each))) return [];
    return [[key, conform(root, field, owners[0] ? declared : branches.map((each) => each.additionalProperties))]];
  });
  return Object.fromEntries(fields);
}

/** Leaves alone what does not fit, for the schema to refuse. */
export function conform(root: JsonSchema, value: unknown, schemas: unknown[] = [root]): unknown {
  const branches = branchesOf(root, schemas);
  if (branches.length === 0) return value;
  const itemsAt = (at: number): unknown[] =>
    branches.map(({ prefixItems, items }) => listOf(prefixItems ?? items)[at] ?? items);
  const inner = Array.isArray(value)
    ? value.map((item, at) => conform(root, item, itemsAt(at)))
    : isRecord(value) && Object.getPrototypeOf(value) === Object.prototype
      ? conformFields(root, branches, value)
      : value;
  const marked = branches.find((branch) => branch[REVIVE]);
  const fitsAsItIs = branches.some((branch) => !branch[REVIVE] && branch.type === marked?.type);
  return marked && !fitsAsItIs ? (REVIVERS[String(marked[REVIVE])]?.(inner) ?? inner) : inner;
}

export const withoutMarks = (schema: JsonSchema): JsonSchema =>
  JSON.parse(JSON.stringify(schema, (key, value: unknown) => (key === REVIVE ? undefined : value))) as JsonSchema;
