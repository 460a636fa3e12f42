// The console, and the routes that were made for it.
import * as z from 'zod';
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { READ_RUNS } from '../../kernel/api/scoped.ts';
import { HttpError } from '../../kernel/plugin/http-error.ts';
import { name } from '../../kernel/plugin/schemas.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { route } from '../server/route.ts';
import type { Server } from '../server/server.ts';
import type { Declarations } from './declarations.ts';
import { consolePageRoutes } from './files.ts';
import { choices } from './schemas.ts';

const WRITE_TOOLS = 'tools:write';
const params = { name: z.string().regex(/^[\w-]{1,64}$/, 'expected up to 64 letters, digits, _ and -') };
const names = z.array(z.string());
const draft = choices.extend({ text: z.string() });
const version = z
  .string()
  .optional()
  .describe('The `version` that the person saw, or empty for none. A stale one is refused.');
const declaration = z.object({ name: z.string(), version: z.string(), yaml: z.string(), agents: names, tools: names });

async function declarationsOf(server: Server, { tenant }: User): Promise<Declarations> {
  const settings = server.host.console.tools;
  if (!settings) {
    const hint = 'Set `console.tools.folder` and `console.tools.hosts` in the config.';
    throw new HttpError(403, 'tools_closed', 'Tools cannot be added over HTTP.', hint);
  }
  const [module, { allowanceOf }] = await Promise.all([import('./declarations.ts'), import('./vetting.ts')]);
  return new module.Declarations(server.host, allowanceOf(settings, tenant));
}

type Given = { server: Server; user: User; params: { name: string } };

async function recorded<T>(
  { server, user, ...given }: Given,
  action: string,
  change: (all: Declarations) => Promise<T>,
) {
  const { runtime } = server.host;
  const record = (verdict: string, reason?: string) =>
    runtime.operate(() =>
      recordAudit(runtime.services, { who: user, action, object: given.params.name, verdict, reason }),
    );
  const result = await change(await declarationsOf(server, user)).catch(async (error: unknown) => {
    await record('failed', error instanceof LongreinError ? error.code : undefined);
    // Here the config that is wrong is the caller's, and not the server's.
    if (error instanceof LongreinError && error.code === 'invalid_config')
      throw new LongreinError('invalid_tool', error.problem, error.hint);
    throw error;
  });
  await record('done');
  return result;
}

export const consoleRoutes = [
  ...consolePageRoutes,
  route({
    name: 'agents.list',
    method: 'GET',
    path: '/v1/agents',
    summary: 'List the agents, each with those of its tools that you may call.',
    response: z.array(z.object({ name: z.string(), tools: names })),
    async handle({ harness, user, server: { deployment } }) {
      const visible = new Set((await harness.tools.list()).map((tool) => tool.name));
      return Promise.all(
        deployment.agents.values().map(async (agent) => {
          const patterns = agent.tools instanceof Function ? await agent.tools({ user }) : agent.tools;
          const tools = deployment.tools.select(patterns).map((tool) => tool.name);
          return { name: agent.name, tools: tools.filter((tool) => visible.has(tool)) };
        }),
      );
    },
  }),
  route({
    name: 'runs.request',
    method: 'GET',
    path: '/v1/runs/:id/requests/:number',
    summary: "A run's request to a model, as the model got it.",
    params: { id: name, number: z.coerce.number().int().min(1) },
    permission: READ_RUNS,
    response: z.object({
      instructions: z.string(),
      tools: z.array(z.looseObject({ name: z.string() })),
      messages: z.array(z.looseObject({ role: z.string() })),
      settings: z.looseObject({}),
      outputSchema: z.looseObject({}).optional(),
      inexact: z.array(z.enum(['definitions', 'hook'])).describe('Empty when this is exactly the request.'),
    }),
    async handle({ harness, server: { host }, params: { id, number } }) {
      await harness.runs.get(id);
      return host.runtime.operate(async () => host.sentRequest(host, id, number));
    },
  }),
  route({
    name: 'declarations.list',
    method: 'GET',
    path: '/v1/declarations',
    summary: "List your tenant's tools that were added over HTTP, and the hosts and secrets that they may use.",
    permission: WRITE_TOOLS,
    response: z.object({ hosts: names, secrets: names, declarations: z.array(declaration) }),
    async handle({ server, user }) {
      const own = await declarationsOf(server, user);
      return { hosts: own.allowance.hosts, secrets: own.allowance.secrets, declarations: await own.list() };
    },
  }),
  route({
    name: 'declarations.put',
    method: 'PUT',
    path: '/v1/declarations/:name',
    summary: 'Add or replace HTTP tools. `text` is their YAML or, with `baseUrl`, an OpenAPI document.',
    permission: WRITE_TOOLS,
    params,
    body: draft.extend({ version }),
    response: declaration,
    handle: ({ body: { version: seen, ...body }, ...given }) =>
      recorded(given, 'tool.declare', (all) => all.put(given.params.name, body, seen)),
  }),
  route({
    name: 'declarations.preview',
    method: 'POST',
    path: '/v1/declarations/:name/preview',
    summary: "The tools that a declaration would add, and an OpenAPI document's operations. Nothing is changed.",
    permission: WRITE_TOOLS,
    params,
    body: draft,
    response: z.object({
      operations: z
        .array(z.object({ name: z.string(), method: z.string(), path: z.string(), isWrite: z.boolean() }))
        .optional(),
      choices: choices.optional(),
      tools: z.array(
        z.object({
          name: z.string(),
          description: z.string(),
          inputSchema: z.looseObject({}),
          effect: z.enum(['read', 'idempotent', 'write']),
          permissions: names,
        }),
      ),
    }),
    handle: (given) => recorded(given, 'tool.preview', (all) => all.preview(given.params.name, given.body)),
  }),
  route({
    name: 'declarations.trial',
    method: 'POST',
    path: '/v1/declarations/:name/trial',
    summary: 'Call a tool of a declaration that has not been added. A write needs `writes`, and really runs.',
    permission: WRITE_TOOLS,
    params,
    body: draft.extend({ tool: name, args: z.looseObject({}), writes: z.boolean().optional() }),
    response: z.object({ result: z.unknown().optional() }),
    async handle({ body: { tool, args, writes, ...body }, ...given }) {
      const trial = { tool, args, writes };
      const result = await recorded(given, 'tool.try', (all) => all.try(given.params.name, body, trial, given.user));
      return { result: given.server.host.masker?.forPeople(result) ?? result };
    },
  }),
  route({
    name: 'declarations.assign',
    method: 'PATCH',
    path: '/v1/declarations/:name',
    summary: "Set the agents that get a declaration's tools.",
    permission: WRITE_TOOLS,
    params,
    body: z.strictObject({ agents: z.array(name), version }),
    response: declaration,
    handle: (given) =>
      recorded(given, 'tool.assign', (all) => all.giveTo(given.params.name, given.body.agents, given.body.version)),
  }),
  route({
    name: 'declarations.delete',
    method: 'DELETE',
    path: '/v1/declarations/:name',
    summary: 'Remove a declaration, and its tools.',
    permission: WRITE_TOOLS,
    params,
    query: { version },
    handle: (given) => recorded(given, 'tool.remove', (all) => all.remove(given.params.name, given.query.version)),
  }),
];
