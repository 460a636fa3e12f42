// The shapes that several routes share.
import * as z from 'zod';
import { RUN_STATUSES } from '../runtime/run.ts';

// PostgreSQL cannot hold NUL in text, and ids reach its queries.
export const name = z
  .string()
  .min(1)
  .max(512)
  .refine((text) => !text.includes('\0') && text.isWellFormed(), 'expected text with no NUL or lone surrogate');

export const flag = z.stringbool({ truthy: ['true'], falsy: ['false'] });

export const page = {
  limit: z.coerce.number().int().min(1).max(1000).optional().describe('50 by default.'),
  before: name.optional().describe('The `id` of the last item of the page before.'),
};

export const identity = z.object({ id: z.string(), tenant: z.string().optional() });

export const artifact = z
  .object({ id: z.string(), name: z.string(), mediaType: z.string(), bytes: z.int() })
  .meta({ id: 'Artifact' });

export const waitKind = z.enum([
  'approval',
  'unknown-outcome',
  'limit',
  'review',
  'escalation',
  'authorization',
  'callback',
  'timer',
]);

export const wait = z
  .looseObject({
    id: z.string(),
    runId: z.string(),
    session: z.string(),
    user: identity,
    kind: waitKind,
    message: z.string(),
    actions: z.array(z.enum(['approve', 'deny', 'retry', 'resolve'])),
    tool: z.string().optional(),
    args: z.unknown().optional(),
    expiresAt: z.iso.datetime().optional(),
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'Wait' });

export const run = z
  .looseObject({
    id: z.string(),
    session: z.string(),
    agent: z.string().optional(),
    workflow: z.string().optional(),
    user: identity,
    input: z.unknown().optional(),
    text: z.string(),
    output: z.unknown().optional(),
    status: z.enum(RUN_STATUSES),
    steps: z.int(),
    waits: z.array(wait),
    artifacts: z.array(artifact),
    error: z.object({ code: z.string(), message: z.string(), hint: z.string().optional() }).optional(),
    usage: z.looseObject({
      inputTokens: z.number(),
      outputTokens: z.number(),
      cachedTokens: z.number(),
      cost: z.number().optional(),
    }),
    traceId: z.string(),
    revision: z.string().optional(),
    createdAt: z.iso.datetime(),
    endedAt: z.iso.datetime().optional(),
  })
  .meta({ id: 'Run' });

export const problem = z
  .looseObject({ title: z.string(), status: z.int(), code: z.string(), detail: z.string(), hint: z.string() })
  .meta({ id: 'Problem' });
