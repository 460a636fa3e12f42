// A server's resources, as two tools that only read.
import type { CallToolResult, Client, RequestOptions } from '@modelcontextprotocol/client';
import { toJson } from '../../../base/json.ts';
import type { SourcedTool } from '../kind.ts';

type ResourceTool = Pick<SourcedTool, 'name' | 'description' | 'inputSchema'> & {
  request: (client: Client, args: Record<string, unknown>, options: RequestOptions) => Promise<CallToolResult>;
};

const METHOD_NOT_FOUND = -32_601;

export const RESOURCE_TOOLS: ResourceTool[] = [
  {
    name: 'list_resources',
    description: 'Lists the documents and data that this server holds, and the URI templates for more.',
    inputSchema: { type: 'object', properties: {} },
    async request(client, _args, given) {
      const options = { ...given, cacheMode: 'bypass' } as const;
      const { resources } = await client.listResources(undefined, options);
      const { resourceTemplates: templates } = await client
        .listResourceTemplates(undefined, options)
        .catch((error: { code?: unknown }) => {
          if (error.code === METHOD_NOT_FOUND) return { resourceTemplates: [] };
          throw error;
        });
      // An icon may be a whole image.
      const structuredContent: unknown = JSON.parse(toJson({ resources, templates }), (key, value: unknown) =>
        key === 'icons' ? undefined : value,
      );
      return { content: [], structuredContent };
    },
  },
  {
    name: 'read_resource',
    description: "Reads one of this server's resources.",
    inputSchema: {
      type: 'object',
      properties: { uri: { type: 'string', description: 'A listed URI, or a template that is filled in.' } },
      required: ['uri'],
    },
    async request(client, { uri }, options) {
      const { contents } = await client.readResource({ uri: uri as string }, { ...options, cacheMode: 'bypass' });
      return { content: contents.map((resource) => ({ type: 'resource', resource })) };
    },
  },
];
