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
    summary: 'List the tools that you may call.',
    response: z.array(
      z.looseObject({
        name: z.string(),
        description: z.string(),
        inputSchema: z.looseObject({}),
        effect: z.enum(['read', 'idempotent', 'write']),
      }),
    ),
    handle: ({ harness }) => harness.tools.list(),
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
