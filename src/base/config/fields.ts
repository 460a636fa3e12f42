// The pieces from which the config's schema is built.
import * as z from 'zod';
import { isRecord } from '../json.ts';
import { type Duration, toMs } from '../units.ts';

/** Zod would compile each object schema, which costs more than the one check that a config needs. */
export const ONCE = { jitless: true };

const choices = new WeakMap<z.ZodType, { pick(value: unknown): z.ZodType; options: readonly z.ZodType[] }>();

/** A union that picks its branch by looking at the value, so that an error speaks of that branch alone. */
export function oneOf<const Options extends readonly z.ZodType[]>(
  options: Options,
  pick: (value: unknown) => Options[number],
): z.ZodType<z.output<Options[number]>, z.input<Options[number]>> {
  const schema = z.unknown().transform((value, context) => {
    const result = pick(value).safeParse(value, ONCE);
    for (const issue of result.error?.issues ?? []) context.addIssue({ ...issue });
    return result.data as z.output<Options[number]>;
  });
  choices.set(schema, { pick, options });
  return schema as z.ZodType<z.output<Options[number]>, z.input<Options[number]>>;
}

/** The schemas that may apply under wrappers and `oneOf`: the one for `value` if given, else all. */
export function branchesOf(schema: z.ZodType, value?: { of: unknown }): z.ZodType[] {
  const choice = choices.get(schema);
  if (choice) return (value ? [choice.pick(value.of)] : choice.options).flatMap((each) => branchesOf(each, value));
  const isWrapper =
    schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodReadonly;
  return isWrapper ? branchesOf(schema.unwrap() as z.ZodType, value) : [schema];
}

/** A value that `read` understands, as what it returns. `Written` is its type in a TypeScript config. */
export function readAs<T, Written = T>(
  expected: string,
  read: (value: unknown) => T | undefined,
): z.ZodType<T, Written> {
  return z.unknown().transform((value, context) => {
    const result = read(value);
    if (result === undefined) context.addIssue({ code: 'custom', message: `expected ${expected}` });
    return result as T;
  }) as z.ZodType<T, Written>;
}

type KeysOf<T> = T extends unknown ? keyof T : never;
type Contradiction<Written, Input> =
  | Exclude<KeysOf<Written>, KeysOf<Input>>
  | Exclude<KeysOf<Input>, KeysOf<Written>>
  | ([Written] extends [Input] ? never : 'a value that the schema refuses');

/** Ties a type that is written by hand to its schema: a key that only one has, or a value that is refused, is a type error. */
export const writtenAs =
  <Written>() =>
  <Schema extends z.ZodObject>(
    schema: Schema &
      ([Contradiction<Written, z.input<Schema>>] extends [never]
        ? unknown
        : { contradicts: Contradiction<Written, z.input<Schema>> }),
  ): z.ZodType<z.output<Schema>, Written> & Pick<Schema, 'shape'> =>
    schema as never;

/** Text is taken too, since `${ENV}` gives nothing else. */
export const number = (expected: string, fits: (value: number) => boolean): z.ZodType<number, number> =>
  readAs(expected, (value) => {
    const parsed = typeof value === 'string' && value.trim() !== '' ? Number(value) : value;
    return typeof parsed === 'number' && fits(parsed) ? parsed : undefined;
  });

export const count = number('a whole number above 0', (value) => Number.isInteger(value) && value > 0);
export const money = number('an amount in USD', (value) => value >= 0 && Number.isFinite(value));
export const flag = readAs('true or false', (value) => (typeof value === 'boolean' ? value : undefined));
export const name = readAs('a name', (value) => (typeof value === 'string' && value !== '' ? value : undefined));
export const text = readAs('text', (value) => (typeof value === 'string' ? value : undefined));

const DURATION = "milliseconds, or a duration such as '30s', '10m', '24h' or '365d'";
export const durationMs = readAs<number, Duration>(DURATION, (value) =>
  value === 'Infinity' ? Infinity : toMs(value),
);
export const timeoutMs = readAs<number, Duration>(`${DURATION}, above 0 and finite`, (value) => {
  const ms = toMs(value);
  return ms && Number.isFinite(ms) ? ms : undefined;
});

export const fn = <T>(): z.ZodType<T, T> =>
  readAs('a function', (value) => (typeof value === 'function' ? (value as T) : undefined));

/** Settings, or just `true` or `false`. */
export const flagOr = <Settings extends z.ZodType>(settings: Settings) =>
  oneOf([settings, flag], (value) => (isRecord(value) ? settings : flag));

export const expression = readAs<RegExp, RegExp | string>('a regular expression', (value) => {
  if (value instanceof RegExp) return value;
  try {
    return typeof value === 'string' && value !== '' ? new RegExp(value) : undefined;
  } catch {
    return undefined;
  }
});

/** One item stands for a list of it. */
export function listOf<Item extends z.ZodType>(
  item: Item,
): z.ZodType<z.output<Item>[], z.input<Item> | readonly z.input<Item>[]> {
  const [many, one] = [z.array(item), item.transform((value) => [value])];
  const schema = oneOf([many, one], (value) => (Array.isArray(value) ? many : one));
  choices.set(schema, { pick: (value) => (Array.isArray(value) ? many : item), options: [many] });
  return schema;
}

/** YAML reads `404` as a number. */
export const texts = listOf(
  readAs('text', (value) =>
    (typeof value === 'string' && value.trim() !== '') || Number.isSafeInteger(value) ? String(value) : undefined,
  ),
);

export const retry = z.strictObject({
  /** Further tries after the first. */
  attempts: number('a whole number, 0 or more', (value) => Number.isInteger(value) && value >= 0).optional(),
  /** The first pause, which doubles. */
  delay: durationMs.optional(),
});

const limit = (least: number): z.ZodOptional<z.ZodType<number, number>> =>
  number(
    `a whole number from ${least} up, or Infinity`,
    (value) => value >= least && Math.trunc(value) === value,
  ).optional();

export const limits = z.strictObject({
  /** Model calls. 15 by default. */
  steps: limit(1),
  /** Active time: waiting and downtime do not count. 10 minutes by default. */
  time: durationMs.optional(),
  /** Past it, a person is asked. 50 by default. */
  toolCalls: limit(1),
  /** For each tool. Past it, the run is slowed. 30 by default. */
  toolCallsPerMinute: limit(1),
  /** The same call with the same result. 3 by default. */
  repeats: limit(2),
  /** Tokens in and out, over all of a run's model calls. Unlimited by default. */
  tokens: limit(1),
  /** In USD. */
  cost: number('an amount in USD above 0, or Infinity', (value) => value > 0).optional(),
});
