// A schema of the user's own, as the value of a config key.
import * as field from '../../base/config/fields.ts';
import { configError, type Path, showPath, type Source } from '../../base/config/source.ts';
import { messageOf } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { type CompiledSchema, compileSchema, type Schema } from '../schema.ts';

export const schemaField = field.readAs('a Zod, Valibot or ArkType schema, or a JSON Schema', (value) =>
  isRecord(value) || (typeof value === 'function' && '~standard' in value) ? (value as Schema) : undefined,
);

export function compileAt(schema: Schema, source: Source, path: Path): Promise<CompiledSchema> {
  return compileSchema(schema).catch((error: unknown) => {
    throw configError(source, path, `${showPath(path)} is wrong: ${messageOf(error)}.`, 'Mend the schema.');
  });
}
