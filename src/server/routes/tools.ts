import * as z from 'zod';
import { asFailedCall } from '../problems.ts';
import { route } from '../route.ts';
import { name } from '../schemas.ts';

export const toolRoutes = [
  route({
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
    method: 'GET',
    path: '/v1/tools/search',
    summary: 'Find tools that you may call, best first.',
    query: { query: z.string().min(1).max(2000), limit: z.coerce.number().int().min(1).max(100).optional() },
    response: z.array(z.object({ name: z.string(), score: z.number() })),
    handle: ({ harness, query: { query, limit } }) => harness.tools.search(query, { limit }),
  }),
  route({
    method: 'POST',
    path: '/v1/tools/:name/call',
    summary: 'Call a tool, with all the checks of a call by an agent.',
    params: { name },
    headers: { 'Idempotency-Key': 'The same as `idempotencyKey` in the body.' },
    body: z.strictObject({ args: z.unknown(), session: name, idempotencyKey: name }).partial(),
    response: z.object({ result: z.unknown().optional() }),
    startsRuns: true,
    async handle({ harness, params, body: { args, session, idempotencyKey }, request }) {
      const options = {
        session,
        idempotencyKey: idempotencyKey ?? request.headers.get('idempotency-key') ?? undefined,
      };
      return { result: await harness.tools.call(params.name, args, options).catch(asFailedCall) };
    },
  }),
];
