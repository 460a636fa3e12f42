import { Ajv, type ErrorObject, type Options, type ValidateFunction } from 'ajv';
import addFormats from 'ajv-formats';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { lazily } from '../base/lazy.ts';
import { inTime, isQuickPattern, LONGEST_QUICK_TEXT } from '../base/patterns.ts';
import { findExcess } from '../base/size.ts';
import type { JsonSchema } from '../models/model.ts';
import { compilePattern } from './pattern.ts';
import { surelyCompiles } from './plain-schema.ts';

export type Validation = { value: unknown; issues?: undefined } | { issues: string[] };

export type CompiledSchema = {
  /** Describes the values that go in or, for a result's schema, those that come out. */
  json: JsonSchema;
  validate: (input: unknown) => Validation | Promise<Validation>;
};

const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  logger: false,
  addUsedSchema: false,
  ownProperties: true,
  validateSchema: false,
  // With thousands of tools, the time to compile counts for more than the size of the code.
  code: { optimize: false, regExp: Object.assign((pattern: string) => compilePattern(pattern), { code: '' }) },
};

const MOST_ISSUES = 100;
/** A pattern may backtrack, and unique items are compared in pairs. */
const SLOW_KEYWORDS = /"(pattern|patternProperties|uniqueItems)":/;
const PATTERN = /"pattern":("(?:\\.|[^"\\])*")/g;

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
  const compile = lazily((): ValidateFunction => {
    const compiled = ajv.compile(json);
    // Ajv would keep every schema that it ever saw.
    ajv.removeSchema(json);
    return compiled;
  });
  // Compiling is most of a start with many tools, so it waits for the first call, unless it could find a fault.
  if (!surelyCompiles(json, ajv === draft7 ? 'definitions' : '$defs')) compile();
  function validate(input: unknown, passes = compile()): Validation {
    return passes(input) ? { value: input } : { issues: (passes.errors ?? []).slice(0, MOST_ISSUES).map(explain) };
  }
  const written = JSON.stringify(json);
  if (!SLOW_KEYWORDS.test(written)) return { json, validate: (input) => validate(input) };
  const patterns = Array.from(written.matchAll(PATTERN), ([, text = '']) => JSON.parse(text) as string);
  const isSimple = !written.includes('"patternProperties":') && patterns.every(isQuickPattern);
  return {
    json,
    validate(input) {
      if (isSimple && !findExcess(input, LONGEST_QUICK_TEXT)) return validate(input);
      // Compiling must not count against the time, nor be cut off halfway.
      const passes = compile();
      return inTime('The check against the schema', () => validate(input, passes));
    },
  };
}
