import { messageOf } from '../base/errors.ts';
import type { User } from '../base/identity.ts';
import { describeRounded, findRounded, isRecord, nestsDeeperThan, toStorable } from '../base/json.ts';
import { DEEPEST_NESTING, findExcess } from '../base/size.ts';
import type { JsonSchema } from '../models/model.ts';
import { sampleOf } from './example.ts';
import type { Binding, Tool } from './tool.ts';

const MOST_ISSUES = 10;

export type Caller = { user: User; session: string };

/** `input` is JSON with the trusted arguments bound; `args` is what the schema made of it. */
export type Checked = { input: Record<string, unknown>; args: unknown };
export type Wrong = { outcome: 'invalid' | 'refused'; problem: string };

export const listIssues = (issues: readonly string[]): string => issues.slice(0, MOST_ISSUES).join('; ');

export function parseArguments(text: string): { parsed: unknown } | Wrong {
  const excess = findExcess(text);
  if (excess) return { outcome: 'invalid', problem: `they are ${excess}` };
  if (nestsDeeperThan(text, DEEPEST_NESTING)) {
    return { outcome: 'invalid', problem: `they are nested over ${DEEPEST_NESTING} levels deep` };
  }
  const rounded = findRounded(text);
  if (rounded) return { outcome: 'invalid', problem: describeRounded(rounded) };
  try {
    return { parsed: text.trim() === '' ? {} : JSON.parse(text) };
  } catch (error) {
    return { outcome: 'invalid', problem: `they are not JSON (${messageOf(error)})` };
  }
}

function trustedValue(binding: Binding, caller: Caller): unknown {
  if (typeof binding === 'function') return binding({ user: structuredClone(caller.user), session: caller.session });
  const step = (at: unknown, key: string): unknown => (isRecord(at) && Object.hasOwn(at, key) ? at[key] : undefined);
  return binding.split('.').reduce(step, caller);
}

/** Binds the trusted arguments over whatever was given, then validates. */
export async function checkArguments(tool: Tool, given: unknown, caller: Caller): Promise<Checked | Wrong> {
  if (!isRecord(given)) return { outcome: 'invalid', problem: 'they are not a JSON object' };
  const input = { ...given };
  try {
    for (const [name, binding] of Object.entries(tool.bind ?? {})) {
      input[name] = toStorable(await trustedValue(binding, caller));
      // Left empty, an optional filter would widen the call to everyone's data.
      if (input[name] == null) return { outcome: 'refused', problem: `the user's identity has no value for "${name}"` };
    }
    // A copy, since a tool may change its arguments and a retry must get the same ones.
    const validation = await tool.validate(toStorable(input));
    if (!validation.issues) return { input, args: validation.value };
    return { outcome: 'invalid', problem: listIssues(validation.issues) };
  } catch (error) {
    return { outcome: 'invalid', problem: messageOf(error).replace(/\.$/, '') };
  }
}

/** Arguments that pass the tool's schema or, failing that, the schema itself. */
export async function showRightArguments(tool: Tool, caller: Caller): Promise<string> {
  const example = tool.examples?.[0] ?? sampleOf(tool.spec.inputSchema);
  return 'problem' in (await checkArguments(tool, example, caller))
    ? `They must fit this schema: ${JSON.stringify(tool.spec.inputSchema)}`
    : `Example of the right shape: ${JSON.stringify(example)}`;
}

/** The schema without the arguments that the model must not choose. */
export function hideBound(schema: JsonSchema, bound: readonly string[]): JsonSchema {
  if (bound.length === 0 || !isRecord(schema.properties)) return schema;
  const properties = Object.fromEntries(Object.entries(schema.properties).filter(([name]) => !bound.includes(name)));
  const required = Array.isArray(schema.required) && schema.required.filter((name) => !bound.includes(String(name)));
  return { ...schema, properties, ...(required && { required }) };
}
