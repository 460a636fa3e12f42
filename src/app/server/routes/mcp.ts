import * as z from 'zod';
import { EVENT_STREAM } from '../../../base/sse.ts';
import { METADATA_PATH, resourceMetadata } from '../mcp-discovery.ts';
import { openRoute, route } from '../route.ts';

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
  openRoute({
    name: 'mcpMetadata',
    method: 'GET',
    path: METADATA_PATH,
    summary: 'Where an MCP client gets its token. Not found unless `auth.issuer` is set.',
    response: z.object({
      resource: z.string(),
      authorization_servers: z.array(z.string()),
      bearer_methods_supported: z.array(z.string()),
    }),
    handle: ({ server, request, basePath }) => resourceMetadata(server, request, basePath),
  }),
];
