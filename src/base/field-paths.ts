// Fields are named by dotted paths. A path leaves out positions in lists, and `*` stands for any characters of one key.
import { isRecord, isVerbatimNumber } from './json.ts';
import { fitsWildcard } from './wildcard.ts';

type Path = readonly string[];

const fitsAt = (keys: Path, path: Path, from: number): boolean =>
  from >= 0 && keys.length + from <= path.length && keys.every((key, at) => fitsWildcard(key, path[from + at]!));

/** Whether `path` is the field, counted from the top, or lies inside it. */
export const isWithin = (field: string, path: Path): boolean => fitsAt(field.split('.'), path, 0);

/** Whether `path` is the field at any depth. What protects a field must not miss it for a wrapper around it. */
export function endsIn(field: string, path: Path): boolean {
  const keys = field.split('.');
  return fitsAt(keys, path, path.length - keys.length);
}

/** A copy in which each chosen field is changed, or left out if `change` gives nothing. */
export function mapFields(
  value: unknown,
  isChosen: (path: Path) => boolean,
  change: (field: unknown, path: Path) => unknown,
  path: Path = [],
): unknown {
  if (Array.isArray(value)) return value.map((item) => mapFields(item, isChosen, change, path));
  if (!isRecord(value) || isVerbatimNumber(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => {
      const inner = [...path, key];
      const changed = isChosen(inner) ? change(item, inner) : mapFields(item, isChosen, change, inner);
      return changed === undefined ? [] : [[key, changed]];
    }),
  );
}
