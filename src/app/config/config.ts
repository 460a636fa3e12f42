import { consoleKeys } from '../console/config.ts';
import { serverKeys } from '../server/config.ts';
import type { KeysAt, Written } from '../wiring.ts';
import * as z from 'zod';
import type { Declaration } from '../../kernel/plugin/plugin.ts';
import type { Log } from '../../base/log.ts';
import { HOOK_NAMES, type Hooks } from '../../kernel/runtime/hooks.ts';
import type { Limits } from '../../kernel/runtime/run.ts';
import type { Retry } from '../../tools/tool.ts';
import type { Duration } from '../../base/units.ts';
import { agentSchema, type KernelAgentConfig } from '../../kernel/agents/config.ts';
import * as field from '../../base/config/fields.ts';
import { type ModelConfig, modelSchema } from '../../models/config.ts';
import { type ToolConfig, toolSchema } from '../../tools/config/tools.ts';
import { type Workflows, workflowSchema } from '../../kernel/workflows/config.ts';
import type { Credentials, ResolveUser } from '../../base/identity.ts';

export interface AgentConfig extends KernelAgentConfig, Written<'agentConfig'> {}

export type Agents = Record<string, AgentConfig>;

export interface Config<A extends Agents = Agents, W extends Workflows = Workflows>
  extends Written<'config'>, z.input<z.ZodObject<typeof shellKeys>> {
  /** A file path, `':memory:'` or `postgres://…`. By default `.longrein/longrein.db`, in a folder that git ignores. */
  store?: string;
  /** The master key, 32 bytes in base64. By default `LONGREIN_KEY`, or for SQLite a file beside the store. */
  key?: string;
  /** The models that agents can name. */
  models?: Record<string, ModelConfig>;
  /** All tools. An agent has only those that it lists. */
  tools?: readonly ToolConfig[];
  /** The agents that a task can name. */
  agents?: A;
  /** The workflows that a task can name. */
  workflows?: W;
  /** Each role's permissions, with `*` as a wildcard. None is granted by default. */
  roles?: Record<string, readonly string[]>;
  /** Your code at ten points of a run. Several sets run in order. */
  hooks?: Hooks | readonly Hooks[];
  /** For each run. An agent's and a task's are laid over them. */
  limits?: Limits;
  /** Further tries (3) and the first pause (1 s), which doubles up to 8 s with up to 20% of jitter. */
  retry?: Retry;
  /** Gives a user's fresh token for a tool. It is never stored. */
  credentials?: Credentials;
  /** Gives a user's fresh roles. It is asked after every wait and resume. */
  resolveUser?: ResolveUser;
  /** A name for this config, such as its commit, which each run records. The command line adds its folder's digest. */
  revision?: string;
  /** How long the config folder must be quiet before `serve` and `worker` take a change (`'1s'`), or `false` for never. */
  reload?: Duration | false;
  /** Takes warnings and errors, as `{ level, code, message, runId?, error? }`. By default they go to standard error. */
  log?: Log;
}

/** Gives a `longrein.config.ts` its types. */
export const defineConfig = <const A extends Agents, const W extends Workflows = []>(
  config: Config<A, W>,
): Config<A, W> => config;

const shellKeys = { ...serverKeys, ...consoleKeys };

const hooksSchema = z.strictObject(Object.fromEntries(HOOK_NAMES.map((name) => [name, field.fn().optional()])));

const never = z.literal(false);

const configSchema = z.strictObject({
  store: field
    .readAs(
      "a file path, ':memory:' or a postgres:// URL",
      (value) => (typeof value === 'string' && value.trim()) || undefined,
    )
    .optional(),
  key: field.text.optional(),
  models: z.record(z.string(), modelSchema).optional(),
  tools: field.listOf(toolSchema).optional(),
  agents: z.record(z.string(), agentSchema).optional(),
  workflows: field.listOf(workflowSchema).optional(),
  roles: z.record(z.string(), field.listOf(field.name)).optional(),
  hooks: field.listOf(hooksSchema).optional(),
  limits: field.limits.optional(),
  retry: field.retry.optional(),
  credentials: field.fn<Credentials>().optional(),
  resolveUser: field.fn<ResolveUser>().optional(),
  revision: field.name.optional(),
  reload: field.oneOf([never, field.timeoutMs], (value) => (value === false ? never : field.timeoutMs)).optional(),
  log: field.fn<Log>().optional(),
});

const keysOf = (plugins: readonly Declaration[], place: 'config' | 'agentConfig'): object =>
  Object.assign({}, ...plugins.map((plugin) => plugin[place])) as object;

/** The kernel's keys, the server's and the plug-ins'. */
export function configSchemaWith(plugins: readonly Declaration[]) {
  const agent = z.strictObject({ ...agentSchema.shape, ...(keysOf(plugins, 'agentConfig') as KeysAt<'agentConfig'>) });
  return z.strictObject({
    ...configSchema.shape,
    agents: z.record(z.string(), agent).optional(),
    ...(keysOf(plugins, 'config') as KeysAt<'config'>),
    ...shellKeys,
  });
}

export type CheckedConfig = z.output<ReturnType<typeof configSchemaWith>>;
