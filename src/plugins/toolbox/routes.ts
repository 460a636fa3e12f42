import * as z from 'zod';
import { asFailedCall } from '../../kernel/plugin/http-error.ts';
import { routeWith } from '../../kernel/plugin/route.ts';
import { name } from '../../kernel/plugin/schemas.ts';
import type { ToolsApi } from './api.ts';

const route = routeWith<{ tools: ToolsApi }>();

export const toolRoutes = [
  route({
    name: 'tools.list',
    method: 'GET',
    path: '/v1/tools',
    summary: 'List the tools that you may call. With `limit` or `after`, a page of them by name.',
    query: {
      search: z.string().optional().describe('Only those whose name or description has this text.'),
      after: z.string().optional().describe('The last name of the page before.'),
      limit: z.coerce.number().int().min(1).optional(),
    },
    response: z.array(
      z.looseObject({
        name: z.string(),
        description: z.string(),
        inputSchema: z.looseObject({}),
        effect: z.enum(['read', 'idempotent', 'write']),
      }),
    ),
    async handle({ harness, query: { search = '', after, limit } }) {
      const wanted = search.toLowerCase();
      const found = (await harness.tools.list()).filter((tool) =>
        `${tool.name} ${tool.description}`.toLowerCase().includes(wanted),
      );
      if (after === undefined && limit === undefined) return found;
      return found
        .filter((tool) => tool.name > (after ?? ''))
        .toSorted((a, b) => (a.name < b.name ? -1 : 1))
        .slice(0, limit);
    },
  }),
  route({
    name: 'tools.search',
    method: 'GET',
    path: '/v1/tools/search',
    positional: 'query',
    summary: 'Find tools that you may call, best first.',
    query: { query: z.string().min(1).max(2000), limit: z.coerce.number().int().min(1).max(100).optional() },
    response: z.array(z.object({ name: z.string(), score: z.number() })),
    handle: ({ harness, query: { query, limit } }) => harness.tools.search(query, { limit }),
  }),
  route({
    name: 'tools.openapi',
    method: 'GET',
    path: '/v1/tools/openapi.json',
    summary: 'The tools that you may call, as an OpenAPI document with their own schemas.',
    response: z.looseObject({}),
    handle: async ({ harness, basePath }) => ({
      ...(await harness.tools.openapi()),
      servers: [{ url: basePath || '/' }],
    }),
  }),
  route({
    name: 'tools.call',
    method: 'POST',
    path: '/v1/tools/:name',
    summary: 'Call a tool with the body as its arguments. Answers its result.',
    params: { name },
    query: { session: name.optional() },
    headers: { 'Idempotency-Key': 'The same key again gives the same result, and calls nothing.' },
    body: z.looseObject({}),
    response: z.unknown(),
    startsRuns: true,
    async handle({ harness, params, query, body, request }) {
      const idempotencyKey = request.headers.get('idempotency-key') ?? undefined;
      return (await harness.tools.call(params.name, body, { ...query, idempotencyKey }).catch(asFailedCall)) ?? null;
    },
  }),
];
