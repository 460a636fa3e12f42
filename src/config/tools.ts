import { resolve } from 'node:path';
import * as z from 'zod';
import type { Clock } from '../clock.ts';
import type { Log } from '../log.ts';
import { messageOf } from '../errors.ts';
import { isRecord } from '../json.ts';
import type { RetryPolicy } from '../resilience/retry.ts';
import { suggest } from '../spelling.ts';
import { hideBound } from '../tools/arguments.ts';
import { ToolRegistry } from '../tools/registry.ts';
import { compileSchema, type Schema } from '../tools/schema.ts';
import {
  type Binding,
  DEFAULT_APPROVAL_MS,
  DEFAULT_TIMEOUT_MS,
  EFFECTS,
  type Tool,
  type ToolDefinition,
} from '../tools/tool.ts';
import { check } from './check.ts';
import * as field from './fields.ts';
import { guardToolKeys } from './guards.ts';
import { importModule, isModule } from './load.ts';
import { retryPolicy } from './models.ts';
import { configError, objectSource, type Source } from './source.ts';

/** A `defineTool` result, or the path of a JavaScript or TypeScript module that exports some. */
export type ToolConfig = ToolDefinition | string;

const BINDING = /^(session|user\.(id|tenant|roles|claims(\.[^.]+)+))$/;

const approvalRule = z.strictObject({
  when: field.fn<NonNullable<Tool['approval']>['when']>().optional(),
  by: field.name.optional(),
  expires: field.durationMs.optional(),
  background: field.flag.optional(),
  self: field.flag.optional(),
});

const definition = z.strictObject({
  name: field.name,
  description: field.text,
  inputSchema: field.readAs('a Zod, Valibot or ArkType schema, or a JSON Schema', (value) =>
    isRecord(value) || (typeof value === 'function' && '~standard' in value) ? (value as Schema) : undefined,
  ),
  effect: field.readAs("'read', 'idempotent' or 'write'", (value) => EFFECTS.find((effect) => effect === value)),
  execute: field.fn<Tool['execute']>(),
  reconcile: field.fn<Tool['reconcile']>().optional(),
  timeout: field.timeoutMs.optional(),
  retry: field.retry.optional(),
  fallback: field.name.optional(),
  repeatable: field.flag.optional(),
  permissions: field.listOf(field.name).optional(),
  authRequired: field.flag.optional(),
  bind: z
    .record(
      z.string(),
      field.readAs("'user.id', 'user.tenant', 'user.roles', 'user.claims.NAME', 'session' or a function", (value) =>
        typeof value === 'function' || BINDING.test(String(value)) ? (value as Binding) : undefined,
      ),
    )
    .optional(),
  approval: field
    .oneOf([approvalRule, field.flag], (value) => (isRecord(value) ? approvalRule : field.flag))
    .optional(),
  ...guardToolKeys,
  examples: z.array(z.record(z.string(), z.unknown())).optional(),
});

const modulePath = field.readAs(
  'a `defineTool` result, or the path of a .ts or .js module that exports some',
  (value) => (typeof value === 'string' && isModule(value) ? value : undefined),
);

export const toolSchema = field.oneOf([definition, modulePath], (value) => (isRecord(value) ? definition : modulePath));

type Definition = z.output<typeof definition>;
type Wrong = (problem: string, hint: string) => Error;

async function importTools(path: string, folder: string, wrong: Wrong): Promise<Definition[]> {
  const exported = new Set(Object.values(await importModule(resolve(folder, path))).flat());
  const tools = [...exported].filter((value) => isRecord(value) && 'execute' in value);
  if (tools.length === 0) throw wrong(`${path} exports no tool.`, 'Export the results of `defineTool` from it.');
  return tools.map((tool) => check(definition, tool, objectSource(path)));
}

async function buildTool(config: Definition, retry: RetryPolicy, wrong: Wrong): Promise<Tool> {
  const { name, description, inputSchema, timeout, approval, ...rest } = config;
  const { json, validate } = await compileSchema(inputSchema).catch((error: unknown) => {
    throw wrong(
      `the input schema of ${name} is wrong: ${messageOf(error)}.`,
      'Describe an object, with a property for each argument.',
    );
  });
  if (json.type !== undefined && json.type !== 'object') {
    throw wrong(
      `the input schema of ${name} is not an object.`,
      'Models pass named arguments: wrap it, as in z.object({ value: … }).',
    );
  }
  const bound = Object.keys(config.bind ?? {});
  const properties = isRecord(json.properties) ? Object.keys(json.properties) : [];
  const stray = bound.find((argument) => !properties.includes(argument));
  if (stray) throw wrong(`${name} binds "${stray}", which is not in its input schema.`, suggest(stray, properties));

  const { expires = DEFAULT_APPROVAL_MS, ...rule } = typeof approval === 'object' ? approval : {};
  return {
    ...rest,
    name,
    spec: { name, description, inputSchema: hideBound({ type: 'object', ...json }, bound) },
    validate,
    timeoutMs: timeout ?? DEFAULT_TIMEOUT_MS,
    retry: retryPolicy(retry, config.retry),
    approval: approval ? { ...rule, expiresMs: expires } : undefined,
  };
}

function checkFallbacks(tool: Tool, registry: ToolRegistry, wrong: Wrong): void {
  const passed = new Set([tool.name]);
  for (let name = tool.fallback; name !== undefined; name = registry.get(name)?.fallback) {
    if (!registry.get(name)) throw wrong(`the fallback "${name}" is not a tool.`, suggest(name, registry.names()));
    if (passed.has(name))
      throw wrong(`the fallbacks of ${tool.name} lead in a circle.`, `Remove the \`fallback\` that names ${name}.`);
    passed.add(name);
  }
}

export async function buildTools(
  entries: z.output<typeof toolSchema>[],
  retry: RetryPolicy,
  source: Source,
  _surroundings?: { clock: Clock; log: Log },
): Promise<ToolRegistry> {
  const built = new Map<string, { tool: Tool; wrong: Wrong }>();
  for (const [index, entry] of entries.entries()) {
    const wrong: Wrong = (problem, hint) => configError(source, ['tools', index], problem, hint);
    for (const config of typeof entry === 'string' ? await importTools(entry, source.folder, wrong) : [entry]) {
      if (built.has(config.name)) throw wrong(`two tools are named "${config.name}".`, 'Rename one of them.');
      built.set(config.name, { tool: await buildTool(config, retry, wrong), wrong });
    }
  }
  const registry = new ToolRegistry([...built.values()].map(({ tool }) => tool));
  for (const { tool, wrong } of built.values()) checkFallbacks(tool, registry, wrong);
  return registry;
}
