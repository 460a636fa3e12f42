import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { DEEPEST_DOCUMENT, findExcess } from '../base/size.ts';
import type { JsonSchema } from '../models/model.ts';
import { conform, REVIVE, withoutMarks } from './conform.ts';
import type { Validation, CompiledSchema } from './json-schema.ts';

/** A Standard Schema (Zod, Valibot, ArkType) or plain JSON Schema. */
export type Schema = StandardSchemaV1 | JsonSchema;

export type { CompiledSchema, Validation };

type Flatten<T> = { [Key in keyof T]: T[Key] };
type Scalars = { string: string; number: number; integer: number; boolean: boolean; null: null };
type RequiredKeys<S> = S extends { required: readonly (infer Key)[] } ? Key : never;

type FromJsonSchema<S> = S extends { enum: readonly (infer Value)[] }
  ? Value
  : S extends { type: infer Name extends keyof Scalars }
    ? Scalars[Name]
    : S extends { items: infer Item }
      ? FromJsonSchema<Item>[]
      : S extends { properties: infer Fields }
        ? Flatten<
            { -readonly [Key in keyof Fields & RequiredKeys<S>]: FromJsonSchema<Fields[Key]> } & {
              -readonly [Key in Exclude<keyof Fields, RequiredKeys<S>>]?: FromJsonSchema<Fields[Key]>;
            }
          >
        : unknown;

/** The type of what passes a schema. */
export type Infer<S> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : FromJsonSchema<S>;

export const isStandard = (schema: Schema): schema is StandardSchemaV1 => '~standard' in schema;

type Side = 'input' | 'output';
type ZodNode = {
  zodSchema: { _zod: { def: { type: string } } };
  jsonSchema: JsonSchema;
};

const NEVER_JSON = ['function', 'symbol', 'promise', 'nan', 'file'];
/** What these are in JSON. */
const SENT_AS: Record<string, JsonSchema> = {
  date: { type: 'string', format: 'date-time' },
  bigint: { type: 'string', pattern: '^-?\\d+$' },
  map: { type: 'object' },
  set: { type: 'array' },
};

/** Nothing for a type that JSON holds as it is. */
const sentAs = (type: string): JsonSchema | undefined => SENT_AS[type] && { ...SENT_AS[type], [REVIVE]: type };

function describeZodNode({ zodSchema, jsonSchema }: ZodNode, side: Side): void {
  const { type } = zodSchema._zod.def;
  if (side === 'output' && NEVER_JSON.includes(type)) throw new Error(`JSON cannot hold a ${type}`);
  Object.assign(jsonSchema, sentAs(type));
}

/** What JSON Schema cannot say, such as a refinement, is left out of the description and still checked. */
async function describe(schema: StandardSchemaV1, side: Side): Promise<JsonSchema> {
  const standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> = schema['~standard'];
  const zodOptions = { unrepresentable: 'any', override: (node: ZodNode) => describeZodNode(node, side) } as const;
  if (standard.jsonSchema) {
    const fallback = ({ base, code }: { base: object; code: string }) => ({ ...base, ...sentAs(code) });
    return standard.jsonSchema[side]({ target: 'draft-2020-12', libraryOptions: { ...zodOptions, fallback } });
  }
  if (standard.vendor === 'valibot') {
    const { toJsonSchema } = await import('@valibot/to-json-schema');
    const overrideSchema = ({ valibotSchema }: { valibotSchema: { type: string } }) => sentAs(valibotSchema.type);
    const options = { target: 'draft-2020-12', typeMode: side, errorMode: 'ignore', overrideSchema } as const;
    return { ...toJsonSchema(schema as never, options) };
  }
  if ('_zod' in schema) {
    const { toJSONSchema } = await import('zod');
    return toJSONSchema(schema as never, { io: side, ...zodOptions }) as JsonSchema;
  }
  throw new Error(
    `this ${standard.vendor} schema cannot describe itself as JSON Schema; use Zod 4 or plain JSON Schema`,
  );
}

function readResult(result: StandardSchemaV1.Result<unknown>): Validation {
  if (!result.issues) return { value: result.value };
  return {
    issues: Array.from(result.issues, ({ path = [], message }) => {
      const keys = Array.from(path, (part) => String(typeof part === 'object' ? part.key : part));
      return keys.length > 0 ? `${keys.join('.')}: ${message}` : message;
    }),
  };
}

async function compileAsGiven(schema: Schema, side: Side): Promise<CompiledSchema> {
  const excess = isStandard(schema) ? undefined : findExcess(schema, undefined, DEEPEST_DOCUMENT);
  if (excess) throw new Error(`it is ${excess}`);
  if (!isStandard(schema)) return (await import('./json-schema.ts')).compileJsonSchema(schema);
  const { $schema: _dialect, ...json } = await describe(schema, side);
  return {
    json,
    validate(input) {
      const result = schema['~standard'].validate(input);
      return result instanceof Promise ? result.then(readResult) : readResult(result);
    },
  };
}

/** Throws when the schema itself is wrong. */
export async function compileSchema(schema: Schema, side: Side = 'input'): Promise<CompiledSchema> {
  const { json, validate } = await compileAsGiven(schema, side);
  return {
    json: isStandard(schema) ? withoutMarks(json) : json,
    validate: side === 'input' ? (input) => validate(conform(json, input)) : validate,
  };
}
