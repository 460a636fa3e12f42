import * as z from 'zod';
import { routeWith } from '../../kernel/plugin/route.ts';
import { identity, name, page } from '../../kernel/plugin/schemas.ts';
import type { EffectsMembers } from './api.ts';

const route = routeWith<EffectsMembers>();

const time = name.optional().describe("An ISO 8601 date or time, or an age such as '24h'.");

const effect = z
  .object({
    id: z.string(),
    tool: z.string(),
    args: z.unknown().optional(),
    outcome: z.enum(['running', 'unknown', 'succeeded', 'failed']),
    at: z.string(),
    user: identity.optional(),
    runId: z.string().optional(),
    approvedBy: z.array(z.union([identity, z.literal('operator')])),
    releasedAt: z.string().optional(),
  })
  .meta({ id: 'EffectEntry' });

export const effectRoutes = [
  route({
    name: 'effects.list',
    method: 'GET',
    path: '/v1/effects',
    summary: "Your tenant's writes, newest first.",
    permission: 'effects:read',
    query: {
      ...page,
      user: name.optional().describe('The id of a user of your tenant.'),
      tool: name.optional(),
      since: time,
      until: time,
    },
    response: z.array(effect),
    handle: ({ harness, user: { tenant }, query: { user, ...rest } }) =>
      harness.effects.list({ ...rest, ...(user && { user: { id: user, tenant } }) }),
  }),
  route({
    name: 'effects.release',
    method: 'POST',
    path: '/v1/effects/:id/release',
    summary: "Free a write's `once` key, so that it may be made again.",
    permission: 'effects:release',
    params: { id: name },
    response: effect,
    handle: ({ harness, params: { id } }) => harness.effects.release(id),
  }),
];
