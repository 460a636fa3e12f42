import * as z from 'zod';
import { EVENT_STREAM } from '../../../base/sse.ts';
import { route } from '../route.ts';

export const mcpRoutes = [
  route({
    name: 'mcp',
    method: 'POST',
    path: '/mcp',
    summary: 'The agents and your tools over MCP (Streamable HTTP, with no sessions).',
    // One message, since a batch would be many calls for the price of one.
    body: z.looseObject({ jsonrpc: z.literal('2.0') }),
    response: z.looseObject({}),
    produces: [EVENT_STREAM],
    empty: [202],
    hasOwnErrors: true,
    startsRuns: true,
    handle: async ({ server, request, body, ...caller }) =>
      (await import('../mcp.ts')).answerMcp(server, caller, request, body),
  }),
];
