// `{{input.city}}` and `{{steps.record.id}}` in a sequence. Only the config's own text is read, never what is put in.
import { LongreinError } from '../../base/errors.ts';
import { isRecord, toText } from '../../base/json.ts';

const REFERENCE = /\{\{([^{}]*)\}\}/g;
const WHOLE = /^\{\{([^{}]*)\}\}$/;

/** A trailing `?` lets the value be missing. */
function parse(reference: string): { path: string[]; isOptional: boolean } {
  const written = reference.trim();
  return { path: written.replace(/\?$/, '').split('.'), isOptional: written.endsWith('?') };
}

export const valueAt = (root: unknown, path: readonly string[]): unknown =>
  path.reduce<unknown>(
    (at, name) => (typeof at === 'object' && at && Object.hasOwn(at, name) ? Reflect.get(at, name) : undefined),
    root,
  );

function lookUp(reference: string, values: object): unknown {
  const { path, isOptional } = parse(reference);
  const value = valueAt(values, path);
  if (value !== undefined || isOptional) return value;
  const name = path.join('.');
  throw new LongreinError('missing_value', `{{${name}}} has no value.`, `Supply it, or write {{${name}?}}.`);
}

/** A reference that is a whole string keeps its value's type. */
export function fill(template: unknown, values: object): unknown {
  if (Array.isArray(template)) return template.map((item) => fill(item, values));
  if (isRecord(template))
    return Object.fromEntries(Object.entries(template).map(([name, item]) => [name, fill(item, values)]));
  if (typeof template !== 'string') return template;
  const whole = WHOLE.exec(template)?.[1];
  if (whole !== undefined) return lookUp(whole, values);
  return template.replaceAll(REFERENCE, (_, reference: string) => toText(lookUp(reference, values) ?? ''));
}

export function referencesIn(template: unknown): string[][] {
  if (typeof template === 'string') return [...template.matchAll(REFERENCE)].map(([, each = '']) => parse(each).path);
  return typeof template === 'object' && template ? Object.values(template).flatMap(referencesIn) : [];
}
