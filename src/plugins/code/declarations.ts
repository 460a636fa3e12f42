// What the model is told of `run_program`.
import { isRecord } from '../../base/json.ts';
import { textSpec } from '../../kernel/agents/own-tool.ts';
import type { ToolSpec } from '../../models/model.ts';
import type { Tool } from '../../tools/tool.ts';
import { LIMITS, RUN_PROGRAM } from './limits.ts';

const DEEPEST_TYPE = 6;
/** References can make a small schema into a huge type. */
const MOST_PARTS = 300;

const GUIDE = `Runs a JavaScript program that calls your tools. Use it for many calls, or calls that depend on each other.
Write the body of an async function, with no types: \`await tools.NAME(args)\` calls any tool that you have, and throws if it fails. Use Promise.all for calls side by side.
You see only what you \`return\` and \`console.log\`, so return just what you need.
It has no network, files, imports or timers, and may make ${LIMITS.calls} calls. Pass placeholders on unchanged.`;

const keyOf = (name: string): string => (/^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name));

const commentOn = (schema: unknown): string =>
  isRecord(schema) && typeof schema.description === 'string'
    ? `/** ${schema.description.replaceAll('*/', '* /').replaceAll(/\s+/g, ' ')} */ `
    : '';

/** A JSON Schema as a TypeScript type. What a type cannot say is left to the tool's own validation. */
export function typeOf(root: unknown, withComments = false): string {
  let partsLeft = MOST_PARTS;

  function fieldsOf({ properties, required, additionalProperties }: Record<string, unknown>, depth: number): string {
    const fields = Object.entries(isRecord(properties) ? properties : {}).map(([name, field]) => {
      const mark = Array.isArray(required) && required.includes(name) ? '' : '?';
      return `${withComments ? commentOn(field) : ''}${keyOf(name)}${mark}: ${write(field, depth + 1)}`;
    });
    if (fields.length > 0) return `{ ${fields.join('; ')} }`;
    return properties ? '{}' : `Record<string, ${write(additionalProperties, depth + 1)}>`;
  }

  function write(schema: unknown, depth: number): string {
    if (!isRecord(schema) || depth > DEEPEST_TYPE || --partsLeft < 0) return 'unknown';
    const union = (types: string[]): string => [...new Set(types)].join(' | ');
    const each = (list: unknown[]): string[] => list.map((item) => write(item, depth + 1));
    const { $ref, type, allOf, prefixItems, anyOf = schema.oneOf } = schema;
    if (typeof $ref === 'string') {
      const path = $ref.split('/').slice(1);
      const target = path.reduce((at, name) => (isRecord(at) ? at[name] : undefined), root);
      return write(target, depth + 1);
    }
    if ('const' in schema) return JSON.stringify(schema.const);
    if (Array.isArray(schema.enum)) return union(schema.enum.map((value) => JSON.stringify(value)));
    if (Array.isArray(type)) return union(type.map((one: unknown) => write({ ...schema, type: one }, depth)));
    if (schema.properties) return fieldsOf(schema, depth);
    if (Array.isArray(anyOf)) return union(each(anyOf));
    if (Array.isArray(allOf)) return `(${each(allOf).join(') & (')})`;
    if (Array.isArray(prefixItems)) return `[${each(prefixItems).join(', ')}]`;
    if (type === 'array') {
      const item = write(schema.items, depth + 1);
      return /[|&]/.test(item) ? `Array<${item}>` : `${item}[]`;
    }
    if (type === 'object') return fieldsOf(schema, depth);
    return type === 'integer' ? 'number' : typeof type === 'string' ? type : 'unknown';
  }
  return write(root, 0);
}

/** The same request describes each tool and its arguments, so only a result's fields get comments. */
export function programSpec(tools: readonly Tool[]): ToolSpec {
  const members = tools.map(
    ({ name, spec, outputJsonSchema }) =>
      `  ${keyOf(name)}(args: ${typeOf(spec.inputSchema)}): Promise<${typeOf(outputJsonSchema, true)}>;\n`,
  );
  return textSpec(RUN_PROGRAM, `${GUIDE}\n\ndeclare const tools: {\n${members.join('')}};`, { code: {} });
}
