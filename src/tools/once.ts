// Business keys: what makes two calls the same piece of business, whoever makes them.
import type { Duration } from '../base/units.ts';

/**
 * The names of the arguments that make up the key, or a function that gives it. A call whose key is missing or blank is
 * refused.
 */
export type OnceKey<Args, Call> =
  | readonly string[]
  | { key(args: Args, call: Call): string | number | Promise<string | number> }['key'];

export type OnceOption<Args, Call> =
  | OnceKey<Args, Call>
  | {
      /**
       * The names of the arguments that make up the key, or a function that gives it. A call whose key is missing or
       * blank is refused.
       */
      key: OnceKey<Args, Call>;
      /** How long after a success the key is free again. Never, by default. */
      within?: Duration;
    };

export type OnceRule<Call> = {
  /** The key is taken under each of these: the tool's name, then its aliases. */
  names: readonly string[];
  /** Throws if the call has no key. */
  partsOf(args: unknown, call: Call): Promise<string[]>;
  /** The arguments that make up the key, unless a function gives it. */
  fields?: readonly string[];
  withinMs?: number;
};

/** Keys are compared exactly, and a number equals its digits. */
export function keyPart(value: unknown, what: string): string {
  if (typeof value === 'string' && value.trim() !== '') return value;
  if (typeof value === 'bigint' || typeof value === 'boolean' || Number.isFinite(value)) return String(value);
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  const isMissing = value === undefined || value === null || typeof value === 'string';
  throw new Error(`${what} ${isMissing ? 'is missing' : 'is neither text nor a number'}`);
}

export function onceRule<Call>(
  names: readonly string[],
  key: OnceKey<unknown, Call>,
  withinMs?: number,
): OnceRule<Call> {
  const partsOf = async (args: unknown, call: Call): Promise<string[]> =>
    typeof key === 'function'
      ? [keyPart(await key(args, call), 'its key')]
      : key.toSorted().map((name) => keyPart((args as Record<string, unknown> | undefined)?.[name], `"${name}"`));
  return { names, partsOf, fields: typeof key === 'function' ? undefined : key, withinMs };
}
