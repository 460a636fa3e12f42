import * as z from 'zod';
import { isRecord } from '../json.ts';
import { nearest, squeeze, suggest } from '../spelling.ts';
import { branchesOf, ONCE } from './fields.ts';
import { configError, type Path, showPath, type Source, spell } from './source.ts';

/** Every place in the schema where `key` is right. */
function placesOf(schema: z.ZodType, key: string, source: Source, path: string[] = []): string[] {
  return branchesOf(schema).flatMap((branch) => {
    if (branch instanceof z.ZodArray) return placesOf(branch.element as z.ZodType, key, source, path);
    if (branch instanceof z.ZodRecord) return placesOf(branch.valueType as z.ZodType, key, source, [...path, 'NAME']);
    if (!(branch instanceof z.ZodObject)) return [];
    return Object.entries<z.ZodType>(branch.shape).flatMap(([name, field]) => {
      const inner = [...path, spell(source, name)];
      return squeeze(name) === squeeze(key) ? [inner.join('.')] : placesOf(field, key, source, inner);
    });
  });
}

/**
 * Checks `value` against `root`, and throws the first fault with its place and its mend. Keys are checked first, by
 * walking the schema beside the value: so YAML's keys are respelled only where they are ours, never in a user's map.
 */
export function check<Schema extends z.ZodType>(
  root: Schema,
  value: unknown,
  source: Source,
  code?: string,
): z.output<Schema> {
  const writtenPaths = new Map<string, Path>();

  function unknownKey(key: string, names: string[], written: Path): Error {
    const spelled = names.map((name) => spell(source, name));
    const isOurs = spelled.some((name) => squeeze(name) === squeeze(key));
    const places = isOurs ? [] : [...new Set(placesOf(root, key, source))];
    const hint = places.length > 0 ? `It belongs at ${places.join(' or ')}.` : suggest(key, spelled);
    const also = places.length > 0 && nearest(key, spelled) ? ` ${suggest(key, spelled)}` : '';
    const where = written.length > 0 ? ` in ${showPath(written)}` : '';
    return configError(source, [...written, key], `unknown key "${key}"${where}.`, hint + also, code);
  }

  function walk(schema: z.ZodType, given: unknown, path: Path, written: Path): unknown {
    if (source.isYaml) writtenPaths.set(showPath(path), written);
    const [branch] = branchesOf(schema, { of: given });
    if (branch instanceof z.ZodArray && Array.isArray(given)) {
      return given.map((item, index) => walk(branch.element as z.ZodType, item, [...path, index], [...written, index]));
    }
    if (!isRecord(given)) return given;
    if (branch instanceof z.ZodRecord) {
      const field = branch.valueType as z.ZodType;
      return Object.fromEntries(
        Object.entries(given).map(([key, item]) => [key, walk(field, item, [...path, key], [...written, key])]),
      );
    }
    if (!(branch instanceof z.ZodObject)) return given;

    const names = Object.keys(branch.shape);
    const respelled: Record<string, unknown> = {};
    for (const [key, item] of Object.entries(given)) {
      const name = names.find((each) => each === key || (source.isYaml && squeeze(each) === squeeze(key)));
      if (name === undefined) throw unknownKey(key, names, written);
      if (name in respelled)
        throw configError(source, [...written, key], `"${key}" is given twice.`, 'Keep one of them.', code);
      // A key with nothing after it is as good as absent.
      if (item !== null || !source.isYaml)
        respelled[name] = walk(branch.shape[name] as z.ZodType, item, [...path, name], [...written, key]);
    }
    return respelled;
  }

  const walked = walk(root, value, [], []);
  const result = root.safeParse(walked, ONCE);
  const [issue] = result.error?.issues ?? [];
  if (!issue) return result.data as z.output<Schema>;

  const parent = issue.path.slice(0, -1);
  const key = issue.path.slice(-1).map((last) => (typeof last === 'string' ? spell(source, last) : last));
  const written = writtenPaths.get(showPath(issue.path)) ?? [...(writtenPaths.get(showPath(parent)) ?? parent), ...key];
  const found = issue.path.reduce<unknown>(
    (at, step) => (at as Record<PropertyKey, unknown> | undefined)?.[step],
    walked,
  );
  const expected = /expected (.*?)(?:, received \w+)?$/.exec(issue.message)?.[1];
  const hint = expected
    ? `It must be ${expected.replace(/^(record|object)$/, 'a map of keys and values').replace(/^array$/, 'a list')}.`
    : issue.message;
  const subject = showPath(written) || 'the value';
  throw configError(source, written, `${subject} is ${found === undefined ? 'missing' : 'wrong'}.`, hint, code);
}
