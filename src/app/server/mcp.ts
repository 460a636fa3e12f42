// Agents and tools over MCP. Each request gets a server of its own, which knows only its caller's harness.
import { type CallToolResult, createMcpHandler, Server as McpServer, type Tool } from '@modelcontextprotocol/server';
import * as z from 'zod';
import { toText } from '../../base/json.ts';
import { asFailedCall } from '../../kernel/plugin/http-error.ts';
import { name } from '../../kernel/plugin/schemas.ts';
import type { Run } from '../../kernel/runtime/run.ts';
import type { SignedIn } from './host.ts';
import { checked } from './input.ts';
import { callAndAsk, type KeyedCall } from './mcp-elicitation.ts';
import { describeProblem } from './problems.ts';
import type { Server } from './server.ts';

const question = z.strictObject({
  input: z.string().describe('What to ask or tell the agent.'),
  session: name.optional().describe('Give the `session` of an earlier result to go on with that conversation.'),
});

/** MCP's errors do not say whether the call took effect, so a Longrein that calls us would ask a person each time. */
const WITHOUT_EFFECT = new Set([
  'unknown_tool',
  'invalid_arguments',
  'forbidden',
  'already_done',
  'once_key_held',
  'tool_failed',
]);

const says = (text: string, isError = false): CallToolResult => ({ content: [{ type: 'text', text }], isError });

function resultOf({ id, session, status, text, output, waits, error }: Run): CallToolResult {
  const notices = [
    ...waits.map((wait) => `${wait.message} Do not ask again: it goes on as run ${id}.`),
    error?.message,
  ];
  return {
    ...says([text, ...notices].filter(Boolean).join('\n\n'), status !== 'completed' && status !== 'waiting'),
    structuredContent: { runId: id, session, status, text, output, waits },
  };
}

function serverFor(server: Server, caller: SignedIn): McpServer {
  const { deployment, log, admission } = server;
  const { harness, user } = caller;
  const agents = new Map<string, string>(
    [...deployment.agents.keys()]
      .map((agent) => [`ask_${agent}`, agent] as const)
      .filter(([tool]) => !deployment.tools.find(tool)),
  );
  const mcp = new McpServer({ name: 'longrein', version: '1' }, { capabilities: { tools: {} } });

  mcp.setRequestHandler('tools/list', async () => {
    const asking = [...agents].map(([tool, agent]) => ({
      name: tool,
      description: `Ask the agent "${agent}".`,
      inputSchema: z.toJSONSchema(question),
    }));
    const tools = (await harness.tools.list()).map(({ name: tool, description, inputSchema, effect }) => ({
      name: tool,
      description,
      inputSchema: { ...inputSchema, type: 'object' },
      annotations: { readOnlyHint: effect === 'read', idempotentHint: effect !== 'write' },
    }));
    return { tools: [...asking, ...tools] as Tool[] };
  });

  async function call(
    tool: string,
    args: Record<string, unknown> = {},
    idempotencyKey?: string,
  ): ReturnType<KeyedCall> {
    const agent = agents.get(tool);
    // A direct call tells no more than that it waits, so its waits are found by a session of its own.
    const session = idempotencyKey;
    try {
      if (agent) {
        const run = await harness.execute({ ...checked(question, args, 'arguments'), agent, idempotencyKey });
        return { result: resultOf(run), waits: run.waits };
      }
      const value = await harness.tools.call(tool, args, { session, idempotencyKey }).catch(asFailedCall);
      return { result: says(toText(value)), waits: [] };
    } catch (error) {
      const { code, detail, hint } = describeProblem(error, log);
      return {
        result: { ...says(`${detail} ${hint}`, true), _meta: { 'longrein/noEffect': WITHOUT_EFFECT.has(code) } },
        waits: session && code === 'call_waiting' ? await harness.waits.list({ session }) : [],
      };
    }
  }
  // Its response may begin, and so give up the request's place, before the call has.
  mcp.setRequestHandler('tools/call', ({ params }, context) =>
    admission.during(user, () =>
      callAndAsk(server, caller, context, (key) => call(params.name, params.arguments, key)),
    ),
  );
  return mcp;
}

export const answerMcp = (server: Server, caller: SignedIn, request: Request, parsedBody: unknown): Promise<Response> =>
  createMcpHandler(() => serverFor(server, caller), { maxSubscriptions: 0 }).fetch(request, { parsedBody });
