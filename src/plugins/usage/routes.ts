import * as z from 'zod';
import { routeWith } from '../../kernel/plugin/route.ts';
import { name } from '../../kernel/plugin/schemas.ts';
import type { UsageMembers } from './members.ts';
import { USAGE_KEYS, type UsageKey } from './report.ts';

const route = routeWith<UsageMembers>();

const time = name.optional().describe("An ISO 8601 date or time, or an age such as '30d'.");
const key = z.string().optional();

const total = z
  .object({
    tenant: key,
    user: key,
    agent: key,
    model: key,
    day: key,
    month: key,
    runs: z.number(),
    inputTokens: z.number(),
    outputTokens: z.number(),
    cachedTokens: z.number(),
    cost: z.number(),
  })
  .meta({ id: 'UsageTotal' });

export const usageRoutes = [
  route({
    name: 'usage',
    method: 'GET',
    path: '/v1/usage',
    summary: "Your tenant's runs, tokens and cost.",
    permission: 'usage:read',
    query: {
      by: name.optional().describe(`Any of ${USAGE_KEYS.join(', ')}, with commas between them.`),
      since: time,
      until: time,
    },
    response: z.array(total),
    handle: ({ harness, query: { by, ...period } }) => harness.usage({ ...period, by: by?.split(/, */) as UsageKey[] }),
  }),
];
