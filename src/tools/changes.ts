// What differs between two versions of the tools, and what of it breaks a caller.
import { digestValue, isRecord } from '../base/json.ts';
import type { JsonSchema } from '../models/model.ts';
import type { Tool } from './tool.ts';

export type ToolChanges = {
  added: string[];
  changed: string[];
  removed: string[];
  breaking: { tool: string; change: string }[];
};

/** What callers of a tool rely on. */
export type Contract = Pick<
  Tool,
  'name' | 'effect' | 'aliases' | 'permissions' | 'authRequired' | 'outputJsonSchema'
> & {
  spec: Pick<Tool['spec'], 'inputSchema'>;
};

const LOWER_BOUNDS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems', 'minProperties'];
const UPPER_BOUNDS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties'];
// Whether one of these accepts all that another does cannot be told in general, so any change is reported.
const OPAQUE = ['pattern', 'format', 'multipleOf', 'uniqueItems', 'oneOf', 'allOf', 'not', 'if', 'prefixItems', '$ref'];

const listOf = (value: unknown): unknown[] => (value === undefined ? [] : [value].flat());
const mapOf = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});
const valuesOf = (schema: JsonSchema): unknown[] => ('const' in schema ? [schema.const] : listOf(schema.enum));

/** The ways in which a value that fits `from` may not fit `to`, or may lose a field. */
function* narrowings(from: JsonSchema, to: JsonSchema, path: string, side: 'input' | 'output'): Generator<string> {
  const at = path ? `"${path}"` : `the ${side}`;
  const inner = (key: string): string => (path ? `${path}.${key}` : key);
  const say = (ofInput: string, ofOutput: string): string => (side === 'input' ? ofInput : ofOutput);

  if (from.anyOf || to.anyOf) {
    const [sent, taken] = [listOf(from.anyOf ?? from), listOf(to.anyOf ?? to)];
    const fits = (one: unknown) => taken.some((other) => narrowings(mapOf(one), mapOf(other), path, side).next().done);
    if (!sent.every(fits)) yield `${at} has other alternatives`;
    return;
  }
  const [types, newTypes] = [listOf(from.type), listOf(to.type)];
  const isTaken = (type: unknown) => newTypes.includes(type) || (type === 'integer' && newTypes.includes('number'));
  if (newTypes.length > 0 && !(types.length > 0 && types.every(isTaken))) {
    const [a, b] = [types.join(' or ') || 'anything', newTypes.join(' or ')];
    yield say(`${at} was ${a} and is now ${b}`, `${at} was ${b} and is now ${a}`);
    return;
  }

  const allowed = new Set(valuesOf(to).map(digestValue));
  const lost = valuesOf(from).filter((value) => !allowed.has(digestValue(value)));
  if (allowed.size > 0 && valuesOf(from).length === 0)
    yield say(`${at} now takes listed values only`, `${at} may now have any value`);
  else if (allowed.size > 0 && lost.length > 0)
    yield `${at} ${say('no longer takes', 'may now be')} ${lost.map((value) => JSON.stringify(value)).join(', ')}`;

  const tighter = [
    ...LOWER_BOUNDS.filter((key) => Number(to[key]) > Number(from[key] ?? -Infinity)),
    ...UPPER_BOUNDS.filter((key) => Number(to[key]) < Number(from[key] ?? Infinity)),
    ...OPAQUE.filter((key) => to[key] !== undefined && digestValue(to[key]) !== digestValue(from[key])),
  ];
  for (const key of tighter) yield `the ${key} of ${at} has changed`;
  if (side === 'input' && to.additionalProperties === false && from.additionalProperties !== false)
    yield `${at} no longer takes other fields`;

  for (const key of listOf(to.required).filter((each) => !listOf(from.required).includes(each)))
    yield `"${inner(String(key))}" ${say('is now required', 'may now be missing from the output')}`;
  for (const [key, schema] of Object.entries(mapOf(from.properties))) {
    const other = mapOf(to.properties)[key];
    if (other !== undefined) yield* narrowings(mapOf(schema), mapOf(other), inner(key), side);
    else if (side === 'input') yield `"${inner(key)}" is gone`;
  }
  if (isRecord(to.items)) yield* narrowings(mapOf(from.items), to.items, `${path}[]`, side);
  for (const [key, schema] of Object.entries(mapOf(from.$defs ?? from.definitions)))
    yield* narrowings(mapOf(schema), mapOf(mapOf(to.$defs ?? to.definitions)[key] ?? schema), key, side);
}

function* breaks(old: Contract, now: Contract): Generator<string> {
  if (old.effect !== now.effect) yield `its effect was ${old.effect} and is now ${now.effect}`;
  for (const permission of now.permissions ?? [])
    if (!old.permissions?.includes(permission)) yield `it now needs the permission "${permission}"`;
  if (now.authRequired && !old.authRequired) yield 'it now needs a signed-in user';
  yield* narrowings(old.spec.inputSchema, now.spec.inputSchema, '', 'input');
  // Callers send inputs and take outputs, so there the new values must fit the old schema.
  if (old.outputJsonSchema) yield* narrowings(now.outputJsonSchema ?? {}, old.outputJsonSchema, '', 'output');
}

export function compareTools(before: readonly Contract[], after: readonly Contract[]): ToolChanges {
  const changes: ToolChanges = { added: [], changed: [], removed: [], breaking: [] };
  if (before === after) return changes;
  const reached = new Map(after.flatMap((tool) => [tool.name, ...(tool.aliases ?? [])].map((name) => [name, tool])));
  const known = new Set(before.map((tool) => tool.name));
  changes.added = after.map((tool) => tool.name).filter((name) => !known.has(name));
  for (const old of before) {
    const now = reached.get(old.name);
    if (now === old) continue;
    if (now?.name !== old.name) changes.removed.push(old.name);
    else if (digestValue({ ...now, traffic: undefined }) !== digestValue({ ...old, traffic: undefined }))
      changes.changed.push(old.name);
    const lostAliases = (old.aliases ?? []).filter((alias) => !reached.has(alias));
    const found = now
      ? [...breaks(old, now), ...lostAliases.map((alias) => `its alias "${alias}" is gone`)]
      : undefined;
    for (const change of found ?? ['it is gone']) changes.breaking.push({ tool: old.name, change });
  }
  return changes;
}
