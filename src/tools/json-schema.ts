import { Ajv, type ErrorObject, type Options } from 'ajv';
import addFormats from 'ajv-formats';
import { Ajv2020 } from 'ajv/dist/2020.js';
import type { JsonSchema } from '../models/model.ts';
import type { CompiledSchema } from './schema.ts';

const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  logger: false,
  addUsedSchema: false,
  ownProperties: true,
  validateSchema: false,
  // With thousands of tools, the time to compile counts for more than the size of the code.
  code: { optimize: false },
};

let draft7: Ajv | undefined;
let draft2020: Ajv | undefined;

function explain({ instancePath, message, params }: ErrorObject): string {
  const detail: unknown = params.allowedValues ?? params.additionalProperty;
  const text = `${message}${detail === undefined ? '' : `: ${JSON.stringify(detail)}`}`;
  return instancePath ? `${instancePath.slice(1).replaceAll('/', '.')}: ${text}` : text;
}

/** Draft 2020-12, unless `$schema` names an older one. */
export function compileJsonSchema({ $schema: dialect, ...json }: JsonSchema): CompiledSchema {
  const ajv = /draft-0\d/.test(String(dialect))
    ? (draft7 ??= addFormats.default(new Ajv(OPTIONS)))
    : (draft2020 ??= addFormats.default(new Ajv2020(OPTIONS)));
  const [fault] = (ajv.validateSchema(json) === true ? undefined : ajv.errors) ?? [];
  if (fault) throw new Error(explain(fault));
  const passes = ajv.compile(json);
  // Ajv would keep every schema that it ever saw.
  ajv.removeSchema(json);
  return {
    json,
    validate: (input) => (passes(input) ? { value: input } : { issues: (passes.errors ?? []).map(explain) }),
  };
}
