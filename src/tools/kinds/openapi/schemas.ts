// From the schemas of any OpenAPI version to one JSON Schema (2020-12) that stands alone.
import { isRecord } from '../../../base/json.ts';
import type { JsonSchema } from '../../../models/model.ts';
import { isPattern } from '../../pattern.ts';
import { follow, type OpenApiDocument, targetOf } from './document.ts';

const HOLDS_SCHEMAS = new Set(
  'items prefixItems contains additionalProperties unevaluatedItems unevaluatedProperties propertyNames allOf anyOf oneOf not if then else'.split(
    ' ',
  ),
);
const HOLDS_NAMED_SCHEMAS = new Set(['properties', 'patternProperties', 'dependentSchemas']);
/** All else costs tokens and tells a model nothing. */
const KEPT = new Set(
  `$ref type enum const format pattern description default required dependentRequired contentMediaType contentEncoding
  minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
  minContains maxContains minProperties maxProperties`.split(/\s+/),
);

const NUMERIC = /^(m(in|ax)[A-Zi]|exclusiveM|multipleOf)/;

export const FILE_HINT = 'A file: the id of an artifact, a data: URL, or the text itself.';

export const listIn = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const mapIn = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});

export const isFile = ({ format, contentMediaType, contentEncoding }: JsonSchema): boolean =>
  format === 'binary' || (contentMediaType !== undefined && contentEncoding === undefined);

function mapChildren(schema: JsonSchema, change: (child: unknown) => unknown): JsonSchema {
  const entries = Object.entries(schema).map(([key, value]) => {
    if (HOLDS_SCHEMAS.has(key)) return [key, Array.isArray(value) ? value.map(change) : change(value)];
    if (!HOLDS_NAMED_SCHEMAS.has(key)) return [key, value];
    return [key, Object.fromEntries(Object.entries(mapIn(value)).map(([name, child]) => [name, change(child)]))];
  });
  return Object.fromEntries(entries) as JsonSchema;
}

/** The schema and all that it takes in by `allOf`. */
export function partsOf(document: OpenApiDocument, schema: unknown, seen = new Set<unknown>()): JsonSchema[] {
  if (!isRecord(schema) || seen.has(schema)) return [];
  seen.add(schema);
  const whole = follow(document, schema);
  return [whole, ...listIn(whole.allOf).flatMap((part) => partsOf(document, part, seen))];
}

/** All the forms that a value may take, and those of its items. */
export function formsOf(document: OpenApiDocument, schema: unknown, seen = new Set<unknown>()): JsonSchema[] {
  return partsOf(document, schema, seen).flatMap((part) => [
    part,
    ...[part.anyOf, part.oneOf, part.items].flat().flatMap((inner) => formsOf(document, inner, seen)),
  ]);
}

/** Properties that only responses have. */
export const readOnlyNames = (document: OpenApiDocument, parts: JsonSchema[]): string[] =>
  parts.flatMap(({ properties }) =>
    Object.entries(mapIn(properties)).flatMap(([name, child]) => (follow(document, child)?.readOnly ? name : [])),
  );

/** The branch with the value that selects it, which the document may state only in a mapping or by the branch's name. */
function discriminate(document: OpenApiDocument, branch: unknown, parent: JsonSchema): unknown {
  if (!isRecord(branch) || typeof branch.$ref !== 'string') return branch;
  const parts = partsOf(document, branch);
  const { propertyName: key, mapping } = mapIn([parent, ...parts].find((part) => part.discriminator)?.discriminator);
  if (typeof key !== 'string') return branch;
  const name = /^#\/components\/schemas\/([^/]+)$/.exec(branch.$ref)?.[1];
  const mapped = Object.entries(mapIn(mapping)).filter(([, target]) => target === branch.$ref || target === name);
  const statesItself = parts
    .flatMap(({ properties }) => partsOf(document, mapIn(properties)[key]))
    .some((property) => property.enum ?? property.const);
  if (mapped.length === 0 && (statesItself || !name)) return branch;
  const tag = { enum: mapped.length > 0 ? mapped.map(([value]) => value) : [name] };
  return { allOf: [branch, { type: 'object', properties: { [key]: tag }, required: [key] }] };
}

/** One schema's own keywords, in today's dialect. */
function modernise(document: OpenApiDocument, given: JsonSchema): JsonSchema {
  const isOld = !/^3\.[1-9]/.test(String(document.openapi));
  // Before 3.1 the keys beside a reference count for nothing, and some documents have wrong ones there.
  if (given.$ref && isOld) {
    return { $ref: given.$ref, ...(typeof given.description === 'string' && { description: given.description }) };
  }
  const isKept = (key: string): boolean => KEPT.has(key) || HOLDS_SCHEMAS.has(key) || HOLDS_NAMED_SCHEMAS.has(key);
  const entries = Object.entries(given).filter(([key, value]) => isKept(key) && (value != null || key === 'const'));
  const schema: JsonSchema = Object.fromEntries(entries);
  // Some generators put every value in quotes.
  for (const [key, value] of entries)
    if (NUMERIC.test(key) && typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value)) schema[key] = Number(value);
  const remark = (text: string): void => void (schema.description = [schema.description, text].join(' ').trim());

  for (const [exclusive, bound] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    if (typeof given[exclusive] !== 'boolean') continue;
    delete schema[exclusive];
    if (given[exclusive] && bound in schema) schema[exclusive] = schema[bound];
  }
  if (Array.isArray(schema.enum)) schema.enum = [...new Set(schema.enum)];
  // Patterns are often written for Java or Python. The service still checks what we cannot.
  if ('pattern' in schema && !isPattern(schema.pattern)) {
    remark(`It must match ${String(schema.pattern)}`);
    delete schema.pattern;
  }
  if (isFile(given)) remark(FILE_HINT);

  const hidden = given.properties || given.required ? readOnlyNames(document, partsOf(document, given)) : [];
  const shown = Object.entries(mapIn(given.properties)).filter(([name]) => !hidden.includes(name));
  if (given.properties) schema.properties = Object.fromEntries(shown);
  schema.required = [...new Set(listIn(given.required))].filter((name) => !hidden.includes(String(name)));
  if (listIn(schema.required).length === 0) delete schema.required;

  // Documents often say `oneOf` of branches that overlap. Taken at its word, it would refuse every sensible call.
  const branches = listIn(given.anyOf ?? given.oneOf);
  if (branches.length > 0) schema.anyOf = branches.map((branch) => discriminate(document, branch, given));
  if (!given.anyOf) delete schema.oneOf;
  return schema;
}

/** Documents of every version say `nullable`, also beside a reference, an `enum` or a choice of schemas. */
function orNull(given: JsonSchema, schema: JsonSchema): JsonSchema {
  if ((given.nullable ?? given['x-nullable']) !== true) return schema;
  const { description, ...rest } = schema;
  if (['$ref', 'allOf', 'anyOf', 'oneOf', 'const'].some((key) => key in rest))
    return { anyOf: [rest, { type: 'null' }], ...(description !== undefined && { description }) };
  return {
    ...schema,
    ...(schema.type !== undefined && { type: [...new Set([schema.type, 'null'].flat())] }),
    ...(Array.isArray(schema.enum) && { enum: [...new Set([...listIn(schema.enum), null])] }),
  };
}

/** What is referred to once is written in its place. The rest, cycles among it, goes to `$defs`. */
export function standAlone(document: OpenApiDocument, root: JsonSchema): JsonSchema {
  const targets = new Map<string, { schema?: unknown; uses: number; name?: string }>();
  function convert(schema: unknown): unknown {
    if (!isRecord(schema)) return schema;
    if (typeof schema.$ref === 'string') {
      const target = targets.get(schema.$ref) ?? { uses: 0 };
      targets.set(schema.$ref, target);
      if (target.uses++ === 0) target.schema = convert(targetOf(document, schema.$ref));
    }
    return orNull(schema, mapChildren(modernise(document, schema), convert));
  }

  const $defs = new Map<string, unknown>();
  function place(schema: unknown): unknown {
    if (!isRecord(schema)) return schema;
    const { $ref, ...beside } = mapChildren(schema, place);
    const target = targets.get(String($ref));
    if (!target) return beside;
    if (target.uses === 1) {
      const inner = place(target.schema);
      const onlyDescribes = Object.keys(beside).every((key) => key === 'description' || key === 'default');
      return onlyDescribes && isRecord(inner)
        ? { ...inner, ...beside }
        : { ...beside, allOf: [inner, ...listIn(beside.allOf)] };
    }
    if (!target.name) {
      target.name = freeName(String($ref).replace(/.*\//, ''), $defs);
      $defs.set(target.name, true).set(target.name, place(target.schema));
    }
    return { $ref: `#/$defs/${target.name}`, ...beside };
  }

  const whole = place(convert(root)) as JsonSchema;
  return $defs.size > 0 ? { ...whole, $defs: Object.fromEntries($defs) } : whole;
}

/** A name with no spaces or brackets, which is not taken. */
export function freeName(wanted: string, taken: { has(name: string): boolean }): string {
  const plain =
    wanted
      .replaceAll(/[^\p{L}\p{M}\p{N}_.-]+/gu, ' ')
      .trim()
      .replaceAll(' ', '_') || 'value';
  let name = plain;
  for (let n = 2; taken.has(name); n++) name = `${plain}_${n}`;
  return name;
}
