import * as z from 'zod';
import type { Clock } from '../../base/clock.ts';
import * as field from '../../base/config/fields.ts';
import type { Credentials, ResolveUser } from '../../base/identity.ts';
import { isRecord } from '../../base/json.ts';
import type { Log } from '../../base/log.ts';
import { agentSchema, type KernelAgentConfig } from '../../kernel/agents/config.ts';
import type { Declaration } from '../../kernel/plugin/plugin.ts';
import { HOOK_NAMES, type Hooks } from '../../kernel/runtime/hooks.ts';
import { type Workflows, workflowSchema } from '../../kernel/workflows/config.ts';
import { type ModelConfig, modelSchema } from '../../models/config.ts';
import { KINDS, type Kinds } from '../../tools/config/kinds.ts';
import { schemasFor } from '../../tools/config/schema.ts';
import { type ToolConfig, toolSchema } from '../../tools/config/tools.ts';
import type { ToolName } from '../../tools/tool.ts';
import { consoleKeys } from '../console/config.ts';
import { pluginsSchema } from '../plugins/load.ts';
import type { AddedKeys, AddedTools, Plugins } from '../plugins/types.ts';
import { serverKeys } from '../server/config.ts';
import type { KeysAt, Written } from '../wiring.ts';
import type { CheckedAgents, OwnToolName } from './names.ts';

export interface AgentConfig extends KernelAgentConfig, Written<'agentConfig'> {}

export type Tools = readonly unknown[];
export type Agents = Record<string, AgentConfig>;

export interface Config<
  A extends Agents = Agents,
  W extends Workflows = Workflows,
  P extends Plugins = Plugins,
  M extends string = string,
  T extends Tools = Tools,
>
  extends
    Written<'config'>,
    z.input<z.ZodObject<typeof shellKeys>>,
    Omit<z.input<typeof configSchema>, 'models' | 'tools' | 'agents' | 'workflows' | 'plugins'> {
  /** The models that agents can name. */
  models?: Record<M, ModelConfig>;
  // `T` is only inferred here. Checking against the declared type is what refuses a misspelt key.
  /** All tools. An agent has only those that it lists. */
  tools?: [T] extends [unknown] ? readonly (ToolConfig | AddedTools<P>)[] : T;
  /** The agents that a task can name. */
  agents?: A;
  /** The workflows that a task can name. */
  workflows?: W;
  /** Your own plug-ins: results of `definePlugin`, or paths of modules that export one by default. */
  plugins?: P;
}

/** A config with the keys that its plug-ins add. */
export type ConfigWith<
  A extends Agents,
  W extends Workflows,
  P extends Plugins,
  M extends string = string,
  T extends Tools = Tools,
> = Config<A, W, P, M, T> & NoInfer<AddedKeys<P, 'config'>>;

/** Gives a `longrein.config.ts` its types. */
export const defineConfig = <
  const A extends Agents & CheckedAgents<A, M, ToolName<T> | OwnToolName<A>>,
  const W extends Workflows<ToolName<T>>,
  const P extends Plugins = [],
  M extends string = string,
  const T extends Tools = Tools,
>(
  config: ConfigWith<A, W, P, M, T>,
): ConfigWith<A, W, P> => config as ConfigWith<A, W, P>;

const shellKeys = { ...serverKeys, ...consoleKeys };

const hooksSchema = z.strictObject(
  Object.fromEntries([...HOOK_NAMES, 'onReply'].map((name) => [name, field.fn().optional()])),
) as z.ZodType<Hooks, Hooks>;

const never = z.literal(false);

export const CONFIG_VERSION = 2;

const configSchema = z.strictObject({
  /** With `2`, `longrein check` no longer lists the breaking changes since 0.1.0. It changes nothing else. */
  configVersion: field.number('1 or 2', (value) => value === 1 || value === CONFIG_VERSION).optional(),
  /** A file path, `':memory:'` or `postgres://…`. By default `.longrein/longrein.db`, in a folder that git ignores. */
  store: field
    .readAs(
      "a file path, ':memory:' or a postgres:// URL",
      (value) => (typeof value === 'string' && value.trim()) || undefined,
    )
    .optional(),
  /** The master key, 32 bytes in base64. By default `LONGREIN_KEY`, or for SQLite a file beside the store. */
  key: field.text.optional(),
  models: z.record(z.string(), modelSchema).optional(),
  tools: field.listOf(toolSchema).optional(),
  agents: z.record(z.string(), agentSchema).optional(),
  workflows: field.listOf(workflowSchema).optional(),
  plugins: pluginsSchema.optional(),
  /** Each role's permissions, with `*` as a wildcard. None is granted by default. */
  roles: z.record(z.string(), field.listOf(field.name)).optional(),
  /** Your code at ten points of a run. Several sets run in order. */
  hooks: field.listOf(hooksSchema).optional(),
  /** For each run. An agent's and a task's are laid over them. */
  limits: field.limits.optional(),
  /** Further tries (3) and the first pause (1 s), which doubles up to 8 s with up to 20% of jitter. */
  retry: field.retry.optional(),
  /** Gives a user's fresh token for a tool. It is never stored. */
  credentials: field.fn<Credentials>().optional(),
  /** Gives a user's fresh roles. It is asked after every wait and resume. */
  resolveUser: field.fn<ResolveUser>().optional(),
  /** How many runs of each tenant the fleet's workers keep in progress. `'*'` stands for the tenants that are not named. */
  tenantConcurrency: z.record(z.string(), z.int().min(1)).optional(),
  /** A name for this config, such as its commit, which each run records. The command line adds its folder's digest. */
  revision: field.name.optional(),
  /** How long the config folder must be quiet before `serve` and `worker` take a change (`'1s'`), or `false` for never. */
  reload: field.oneOf([never, field.timeoutMs], (value) => (value === false ? never : field.timeoutMs)).optional(),
  /** Takes warnings and errors, as `{ level, code, message, runId?, error? }`. By default they go to standard error. */
  log: field.fn<Log>().optional(),
  /** For tests: a `testClock()` from `longrein/testing`. */
  clock: field
    .readAs<Clock, Clock>('a `testClock()`', (value) =>
      isRecord(value) && 'nowMs' in value && 'after' in value ? (value as unknown as Clock) : undefined,
    )
    .optional(),
});

const keysOf = (plugins: readonly Declaration[], place: 'config' | 'agentConfig'): object =>
  Object.assign({}, ...plugins.map((plugin) => plugin[place])) as object;

/** Longrein's kinds of tool and the plug-ins'. */
export function kindsOf(plugins: readonly Declaration[]): Kinds {
  const added = plugins.flatMap(({ toolKinds }) => (toolKinds ? [toolKinds] : []));
  return added.length > 0 ? (Object.assign({}, KINDS, ...added) as Kinds) : KINDS;
}

/** The kernel's keys, the server's and the plug-ins'. */
export function configSchemaWith(plugins: readonly Declaration[]) {
  const agent = z.strictObject({ ...agentSchema.shape, ...(keysOf(plugins, 'agentConfig') as KeysAt<'agentConfig'>) });
  return z.strictObject({
    ...configSchema.shape,
    agents: z.record(z.string(), agent).optional(),
    tools: field.listOf(schemasFor(kindsOf(plugins)).toolSchema).optional(),
    ...(keysOf(plugins, 'config') as KeysAt<'config'>),
    ...shellKeys,
  });
}

export type CheckedConfig = z.output<ReturnType<typeof configSchemaWith>>;
