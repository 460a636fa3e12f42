import type { Credentials, ResolveUser } from '../../kernel/runtime/services.ts';
import * as z from 'zod';
import type { Feature } from '../../kernel/plugin/plugin.ts';
import type { Log } from '../../base/log.ts';
import { HOOK_NAMES, type Hooks } from '../../kernel/runtime/hooks.ts';
import type { Limits } from '../../kernel/runtime/run.ts';
import type { Retry } from '../../tools/tool.ts';
import type { Duration } from '../../base/units.ts';
import type { Sequence } from '../../kernel/workflows/sequence.ts';
import type { Version, WorkflowDefinition } from '../../kernel/workflows/workflow.ts';
import { type AgentConfig, agentSchema } from '../../kernel/agents/config.ts';
import * as field from '../../base/config/fields.ts';
import { type ModelConfig, modelSchema } from '../../models/config.ts';
import { type ToolConfig, toolSchema } from '../../tools/config/tools.ts';
import { workflowSchema } from '../../kernel/workflows/config.ts';

export type Agents = Record<string, AgentConfig>;
/** Each is code, a straight sequence, or the path of a module that exports workflows. */
export type Workflows = readonly (WorkflowDefinition | (Sequence & { name: string; version?: Version }) | string)[];

export interface Config<A extends Agents = Agents, W extends Workflows = Workflows> {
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

/** The kernel's keys and the features'. */
export function configSchemaWith(features: readonly Feature[]): typeof configSchema {
  const keysAt = (place: 'configKeys' | 'agentKeys') =>
    Object.assign({}, ...features.map((feature) => feature[place])) as object;
  const agents = z.record(z.string(), z.strictObject({ ...agentSchema.shape, ...keysAt('agentKeys') })).optional();
  return z.strictObject({ ...configSchema.shape, agents, ...keysAt('configKeys') });
}
