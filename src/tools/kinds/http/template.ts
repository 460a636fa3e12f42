// `{name}` stands for an argument, and `\{` for a brace.
import { isRecord, toText } from '../../../base/json.ts';

const PLACEHOLDER = /\\\{|\{([\p{L}_][\p{L}\p{N}_.-]*)\}/gu;

export type Args = Readonly<Record<string, unknown>>;

/** The argument names in a template, at any depth. */
export function placeholdersIn(template: unknown): string[] {
  if (typeof template === 'string') return [...template.matchAll(PLACEHOLDER)].flatMap(([, name]) => name ?? []);
  return typeof template === 'object' && template !== null ? Object.values(template).flatMap(placeholdersIn) : [];
}

const argument = (args: Args, name: string): unknown => (Object.hasOwn(args, name) ? args[name] : undefined);

/** An absent argument leaves no text. What is filled in is never read as a template. */
export const fillText = (template: string, args: Args, encode: (value: unknown) => string = toText): string =>
  template.replaceAll(PLACEHOLDER, (_whole, name?: string) => (name ? encode(argument(args, name) ?? '') : '{'));

/** A text that is one placeholder and no more takes the argument's own type, and is left out with it. */
export function fill(template: unknown, args: Args): unknown {
  if (typeof template === 'string') {
    const [name] = placeholdersIn(template);
    return name && template === `{${name}}` ? argument(args, name) : fillText(template, args);
  }
  if (Array.isArray(template)) return template.map((item) => fill(item, args)).filter((item) => item !== undefined);
  if (!isRecord(template)) return template;
  return Object.fromEntries(Object.entries(template).map(([key, item]) => [key, fill(item, args)]));
}

/** An argument that was meant as a placeholder and would be sent as something else. */
export function findMiswritten(template: unknown, names: readonly string[]): string | undefined {
  if (typeof template === 'string')
    return names.find((name) => new RegExp(`\\{\\{ ?${name.replaceAll(/\W/g, '.')} ?\\}\\}`).test(template));
  if (typeof template !== 'object' || template === null) return undefined;
  const entries = Object.entries(template);
  // Without quotes, YAML reads `{id}` as a map of `id` to nothing.
  const [unquoted] = entries.length === 1 ? entries.filter(([key, item]) => item === null && names.includes(key)) : [];
  return unquoted?.[0] ?? entries.map(([, item]) => findMiswritten(item, names)).find(Boolean);
}
