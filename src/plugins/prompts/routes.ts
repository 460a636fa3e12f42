import * as z from 'zod';
import { routeWith } from '../../kernel/plugin/route.ts';
import { name } from '../../kernel/plugin/schemas.ts';
import type { PromptsApi } from './api.ts';

const route = routeWith<{ prompts: PromptsApi }>();

const version = z.coerce.number().int().min(1);
const params = { name };

const canary = z.object({ version: z.int(), share: z.number() }).optional();
const seen = z
  .strictObject({ stable: z.int(), canary: z.int().optional() })
  .optional()
  .describe('The versions that the person saw. If they have changed, nothing is done.');

const prompt = z
  .looseObject({
    name: z.string(),
    stable: z.int(),
    canary,
    versions: z.array(z.object({ version: z.int(), origin: z.enum(['config', 'api']), createdAt: z.string() })),
  })
  .meta({ id: 'Prompt' });

const [READ, WRITE] = ['prompts:read', 'prompts:write'];

export const promptRoutes = [
  route({
    name: 'prompts.list',
    method: 'GET',
    path: '/v1/prompts',
    summary: 'List the prompts and their versions.',
    permission: READ,
    response: z.array(prompt),
    handle: ({ harness }) => harness.prompts.list(),
  }),
  route({
    name: 'prompts.get',
    method: 'GET',
    path: '/v1/prompts/:name',
    summary: "Read a prompt's stable version, or another.",
    permission: READ,
    params,
    query: { version: version.optional() },
    response: prompt.extend({ version: z.int(), text: z.string() }),
    handle: (given) => given.harness.prompts.get(given.params.name, given.query),
  }),
  route({
    name: 'prompts.history',
    method: 'GET',
    path: '/v1/prompts/:name/history',
    summary: "A prompt's changes, oldest first, each with its author and the versions that it left in use.",
    permission: READ,
    params,
    query: {
      limit: version.optional().describe('Only so many of the last.'),
      before: version.optional().describe('Only those before the change with this `number`.'),
    },
    response: z.array(
      z.object({
        number: z.int(),
        action: z.enum(['file', 'publish', 'promote', 'rollback']),
        at: z.string(),
        by: z.string().optional(),
        stable: z.int(),
        canary,
      }),
    ),
    async handle({ harness, query: { limit = Infinity, before = Infinity }, ...given }) {
      const changes = await harness.prompts.history(given.params.name);
      return changes
        .map((change, at) => ({ ...change, number: at + 1 }))
        .slice(0, before - 1)
        .slice(-limit);
    },
  }),
  route({
    name: 'prompts.publish',
    method: 'POST',
    path: '/v1/prompts/:name',
    positional: 'text',
    summary: 'Publish a version to all sessions or, with `canary`, to a share of them.',
    permission: WRITE,
    params,
    body: z.strictObject({
      text: z.string(),
      canary: z.union([z.boolean(), z.number(), z.templateLiteral([z.number(), '%'])]).optional(),
      seen,
    }),
    response: prompt,
    handle: ({ body: { text, ...options }, ...given }) =>
      given.harness.prompts.publish(given.params.name, text, options),
  }),
  route({
    name: 'prompts.promote',
    method: 'POST',
    path: '/v1/prompts/:name/promote',
    summary: 'Give the canary to all sessions.',
    permission: WRITE,
    params,
    body: z.strictObject({ seen }),
    response: prompt,
    handle: (given) => given.harness.prompts.promote(given.params.name, given.body),
  }),
  route({
    name: 'prompts.rollback',
    method: 'POST',
    path: '/v1/prompts/:name/rollback',
    summary: 'Withdraw the canary or, if there is none, go back to an earlier version.',
    permission: WRITE,
    params,
    body: z.strictObject({ to: z.int().min(1).optional(), seen }),
    response: prompt,
    handle: (given) => given.harness.prompts.rollback(given.params.name, given.body),
  }),
];
