// What callers of `harness.memory` may pass. The HTTP routes use the same shapes.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { LongreinError } from '../../base/errors.ts';
import { toMs } from '../../base/units.ts';

const text = (most: number) =>
  z
    .string()
    .max(most)
    .refine((value) => value.trim() !== '', 'it is empty')
    .overwrite((value) => value.toWellFormed());

export const name = text(200);
export const statement = text(16_000);

/** Text that names no zone is read as UTC, so that it means the same in every process. */
function readDate(given: string): Date {
  const written = given.trim().replace(/^(\d\d?:\d\d(?: ?[ap]m)?) on (.*)/i, '$2 $1');
  // 03/04/2025 is a different day on each side of the Atlantic.
  if (!/\d{4}/.test(written) || /^\d\d?[/.-]/.test(written)) return new Date(Number.NaN);
  const hasZone = /Z|UTC|GMT|:\d\d(\.\d+)? ?[+-]\d\d:?\d\d|^\d{4}(-\d\d){0,2}$/.test(written);
  return new Date(hasZone ? written : `${written}${/\dT\d/.test(written) ? 'Z' : ' UTC'}`);
}

const time = z
  .union([z.string().max(100), z.number(), z.date()])
  .transform((given): string => (typeof given === 'string' ? readDate(given) : new Date(given)).toJSON())
  .pipe(z.string('expected a date such as 2030-01-31 or 2030-01-31T09:00:00Z'));

const count = (most: number) => z.coerce.number<number>().int().min(1).max(most);
const tier = z.enum(['session', 'profile', 'event', 'knowledge', 'lesson']);
const roles = z.array(name).min(1).max(100);
const relations = z
  .array(z.strictObject({ from: name, type: name, to: name }))
  .max(100)
  .optional();
/** The one that the person saw. If the memory has another by now, nothing is done. */
const version = count(Number.MAX_SAFE_INTEGER).optional();

export const newMemory = z.strictObject({
  text: statement,
  id: name.optional(),
  tier: tier.exclude(['lesson']).optional(),
  field: text(100).optional(),
  verified: z.boolean().optional(),
  session: name.optional(),
  roles: roles.optional(),
  relations,
  at: time.optional(),
  until: time.optional(),
  lifetime: z
    .union([z.string(), z.number()])
    .refine((value) => toMs(value), "expected a duration such as '30d'")
    .optional(),
});

const range = {
  since: time.optional(),
  until: time.optional(),
  asOf: time.optional(),
  limit: count(10_000).optional(),
};
export const filter = z.strictObject({
  ...range,
  tier: tier.optional(),
  field: name.optional(),
  session: name.optional(),
});
export const listing = filter.extend({ after: name.optional() });
export const place = z.strictObject({ shared: z.boolean().optional() });
export const forgetting = place.extend({
  id: name.optional(),
  field: name.optional(),
  all: z.literal(true).optional(),
  version,
});
export const correction = place.extend({ text: statement, relations, version });
export const way = z.strictObject({ ...range, from: name, hops: count(6).optional(), types: z.array(name).optional() });
/** `done` of `total` files have been read, or passages stored. */
export type LoadProgress = { stage: 'reading' | 'storing'; done: number; total: number };

export const loading = z.strictObject({
  encoding: text(40).optional(),
  onProgress: field.fn<(progress: LoadProgress) => void>().optional(),
  roles: roles.optional(),
  name: text(60)
    .refine((value) => !value.includes('/'), 'it may hold no /')
    .optional(),
});

export const invalid = (problem: string, hint: string): LongreinError =>
  new LongreinError('invalid_memory', problem, hint);

export function read<Schema extends z.ZodType>(schema: Schema, given: unknown, what = 'options'): z.output<Schema> {
  const { data, error } = schema.safeParse(given);
  if (!error) return data;
  const problems = error.issues.slice(0, 3).map(({ path, message }) => `${path.join('.') || what}: ${message}`);
  throw invalid(
    `Memory cannot take this. ${problems.join('; ')}.`,
    'docs/reference/types.md has the fields, and docs/limits.md their limits.',
  );
}
