// The shapes that several routes share.
import * as z from 'zod';

export { artifactSchema as artifact } from '../../base/artifact.ts';
export { identity, run, wait, waitKind } from '../runtime/run-schemas.ts';

// PostgreSQL cannot hold NUL in text, and ids reach its queries.
export const name = z
  .string()
  .min(1)
  .max(512)
  .refine((text) => !text.includes('\0') && text.isWellFormed(), 'expected text with no NUL or lone surrogate');

export const flag = z.stringbool({ truthy: ['true'], falsy: ['false'] });

export const ownerId = name.describe('The id of the user of your tenant whose it is.');

/** A route names users by id alone, and so never leaves the caller's tenant. */
export const ownedBy = ({ tenant }: { tenant?: string }, id: string | undefined) =>
  id === undefined ? {} : { user: { id, tenant } };

export const page = {
  limit: z.coerce.number().int().min(1).max(1000).optional().describe('50 by default.'),
  before: name.optional().describe('The `id` of the last item of the page before.'),
};

export const problem = z
  .looseObject({ title: z.string(), status: z.int(), code: z.string(), detail: z.string(), hint: z.string() })
  .meta({ id: 'Problem' });
