// One refused schema fails the whole request, so a provider gets an adapted copy. It may allow more than the
// original, against which the arguments are still checked.
import { isRecord } from '../../base/json.ts';
import type { JsonSchema } from '../model.ts';

const MAPS = ['properties', 'patternProperties', '$defs', 'definitions'];
const CHOICES = ['anyOf', 'oneOf'];
const LISTS = [...CHOICES, 'allOf'];
const NOT_AT_ROOT = [...LISTS, 'enum', 'const', 'not', '$ref', 'if', 'then', 'else'];
const SAYS_TYPE = ['type', '$ref', ...LISTS];
const ANY_VALUE = { anyOf: ['string', 'number', 'boolean', 'object'].map((type) => ({ type })) };

type Dialect = { typedItems: boolean; typeInsideChoices: boolean };

const listAt = (schema: JsonSchema, key: string): unknown[] => (Array.isArray(schema[key]) ? schema[key] : []);
const mapAt = (schema: JsonSchema, key: string): JsonSchema => (isRecord(schema[key]) ? schema[key] : {});
const eitherOf = (schemas: unknown[]): unknown => {
  const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
  return distinct.length > 1 ? { anyOf: distinct } : distinct[0];
};

function fitItems(schema: JsonSchema, dialect: Dialect): void {
  const tuple = [...listAt(schema, 'prefixItems'), ...listAt(schema, 'items')];
  const rest = [schema.items, schema.additionalItems].filter(isRecord);
  if (tuple.length > 0) {
    const order = `Items, in order: ${JSON.stringify(tuple)}`;
    schema.description = typeof schema.description === 'string' ? `${schema.description} ${order}` : order;
  }
  const items = fitNode(eitherOf([...tuple, ...rest]), dialect);
  const isTyped = SAYS_TYPE.some((key) => key in items);
  schema.items = dialect.typedItems && !isTyped ? { ...items, ...ANY_VALUE } : items;
  delete schema.prefixItems;
  delete schema.additionalItems;
}

function fitNode(node: unknown, dialect: Dialect): JsonSchema {
  const schema = isRecord(node) ? { ...node } : {};
  delete schema.$schema;
  const choice = dialect.typeInsideChoices && 'type' in schema && CHOICES.find((key) => key in schema);
  if (choice) {
    schema[choice] = listAt(schema, choice).map((branch) => ({ type: schema.type, ...(branch as object) }));
    delete schema.type;
  }
  for (const key of MAPS.filter((each) => each in schema)) {
    const entries = Object.entries(mapAt(schema, key));
    schema[key] = Object.fromEntries(entries.map(([name, inner]) => [name, fitNode(inner, dialect)]));
  }
  for (const key of LISTS) if (key in schema) schema[key] = listAt(schema, key).map((inner) => fitNode(inner, dialect));
  if (isRecord(schema.additionalProperties))
    schema.additionalProperties = fitNode(schema.additionalProperties, dialect);
  if ([schema.type].flat().includes('array') || 'items' in schema || 'prefixItems' in schema) fitItems(schema, dialect);
  return schema;
}

function resolve(root: JsonSchema, pointer: unknown): unknown {
  if (typeof pointer !== 'string' || !pointer.startsWith('#/')) return undefined;
  const steps = pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
  return steps.reduce<unknown>((at, step) => (isRecord(at) ? at[step] : undefined), root);
}

type Fields = { properties: [string, unknown][]; required: unknown[] };

/** Every property that `node` or one of its branches has, and those that are required whichever branch holds. */
function fieldsOf(node: unknown, root: JsonSchema, seen = new Set<unknown>()): Fields {
  if (!isRecord(node) || seen.has(node)) return { properties: [], required: [] };
  seen.add(node);
  const read = (inner: unknown): Fields => fieldsOf(inner, root, seen);
  const all = [resolve(root, node.$ref), ...listAt(node, 'allOf')].map(read);
  const some = CHOICES.flatMap((key) => listAt(node, key)).map(read);
  const maybe = [node.then, node.else].map(read);
  const always = some[0]?.required.filter((name) => some.every(({ required }) => required.includes(name))) ?? [];
  return {
    properties: [
      ...Object.entries(mapAt(node, 'properties')),
      ...[...all, ...some, ...maybe].flatMap((each) => each.properties),
    ],
    required: [...listAt(node, 'required'), ...all.flatMap((each) => each.required), ...always],
  };
}

/** Providers want a plain object at the root, with no choice or reference. */
function flattenRoot(root: JsonSchema): JsonSchema {
  if (!NOT_AT_ROOT.some((key) => key in root)) return { ...root, type: 'object', properties: root.properties ?? {} };
  const { properties, required } = fieldsOf(root, root);
  const byName = [...Map.groupBy(properties, ([name]) => name)];
  return {
    ...Object.fromEntries(Object.entries(root).filter(([key]) => !NOT_AT_ROOT.includes(key))),
    type: 'object',
    properties: Object.fromEntries(byName.map(([name, found]) => [name, eitherOf(found.map(([, inner]) => inner))])),
    required: [...new Set(required)],
  };
}

/** `origin` is `provider/model`, so that a model keeps its rules behind a proxy. */
export function fitSchema(schema: JsonSchema, origin: string): JsonSchema {
  const dialect = { typedItems: /google|gemini/i.test(origin), typeInsideChoices: /kimi|moonshot/i.test(origin) };
  return fitNode(flattenRoot(schema), dialect);
}

const STRICT_KEYS = new Set([
  'type',
  'properties',
  'required',
  'additionalProperties',
  'items',
  'anyOf',
  'enum',
  'const',
  'description',
  'title',
  '$schema',
]);

/** Whether OpenAI's strict mode is sure to take the schema as it is. */
export function isStrict(node: unknown): boolean {
  if (!isRecord(node) || !(node.type || node.anyOf) || Object.keys(node).some((key) => !STRICT_KEYS.has(key)))
    return false;
  const types = [node.type].flat();
  const properties = Object.entries(mapAt(node, 'properties'));
  const isClosed =
    node.additionalProperties === false && properties.every(([name]) => listAt(node, 'required').includes(name));
  const inner = [
    ...properties.map(([, each]) => each),
    ...listAt(node, 'anyOf'),
    ...(types.includes('array') ? [node.items] : []),
  ];
  return (isClosed || !types.includes('object')) && inner.every(isStrict);
}
