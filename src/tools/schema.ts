import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonSchema } from '../models/model.ts';

/** A Standard Schema (Zod, Valibot, ArkType) or plain JSON Schema. */
export type Schema = StandardSchemaV1 | JsonSchema;

export type Validation = { value: unknown; issues?: undefined } | { issues: string[] };

export type CompiledSchema = {
  /** Describes the input. */
  json: JsonSchema;
  validate: (input: unknown) => Validation | Promise<Validation>;
};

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

const isStandard = (schema: Schema): schema is StandardSchemaV1 => '~standard' in schema;

/** What JSON Schema cannot say, such as a refinement, is left out of the description and still checked. */
async function describe(schema: StandardSchemaV1): Promise<JsonSchema> {
  const standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> = schema['~standard'];
  if (standard.jsonSchema) {
    const libraryOptions = { unrepresentable: 'any', fallback: (context: { base: unknown }) => context.base };
    return standard.jsonSchema.input({ target: 'draft-2020-12', libraryOptions });
  }
  if (standard.vendor === 'valibot') {
    const { toJsonSchema } = await import('@valibot/to-json-schema');
    return { ...toJsonSchema(schema as never, { target: 'draft-2020-12', typeMode: 'input', errorMode: 'ignore' }) };
  }
  if ('_zod' in schema) {
    const { toJSONSchema } = await import('zod');
    return toJSONSchema(schema as never, { io: 'input', unrepresentable: 'any' }) as JsonSchema;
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

/** Throws when the schema itself is wrong. */
export async function compileSchema(schema: Schema): Promise<CompiledSchema> {
  if (!isStandard(schema)) return (await import('./json-schema.ts')).compileJsonSchema(schema);
  const { $schema: _dialect, ...json } = await describe(schema);
  return {
    json,
    validate(input) {
      const result = schema['~standard'].validate(input);
      return result instanceof Promise ? result.then(readResult) : readResult(result);
    },
  };
}
