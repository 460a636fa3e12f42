import type { Credentials, ResolveUser } from './runtime/services.ts';
import type { Agent } from './agents/agent.ts';
import type { Clock } from '../base/clock.ts';
import { isRecord } from '../base/json.ts';
import { type Log, logToStandardError } from '../base/log.ts';
import type { Feature, Starter } from './plugin/plugin.ts';
import type { Embedder } from '../models/embedder.ts';
import type { Route } from '../models/gateway.ts';
import type { RetryPolicy } from '../base/resilience/retry.ts';
import type { Hooks } from './runtime/hooks.ts';
import { changeLimits, DEFAULT_LIMITS } from './runtime/limits.ts';
import type { Roles } from '../base/permissions.ts';
import { DEFAULT_STORE, resolveStore } from './stores/open.ts';
import type { ToolCatalog } from '../tools/config/catalog.ts';
import type { RunLimits } from '../tools/tool.ts';
import type { Workflow } from './workflows/workflow.ts';
import { buildAgent } from './agents/config.ts';
import { check } from '../base/config/check.ts';
import { configSchemaWith } from '../app/config/config.ts';
import { loadConfig } from '../app/config/load.ts';
import { buildRoute, retryPolicy } from '../models/config.ts';
import { configError, type Source } from '../base/config/source.ts';
import { buildTools } from '../tools/config/tools.ts';
import { buildWorkflows } from './workflows/config.ts';

const RELOAD_MS = 1000;
const DEFAULT_RETRY: RetryPolicy = { attempts: 3, delayMs: 1000 };

/** A config that has been checked, with its defaults filled in and its names looked up. */
export interface Deployment {
  store: string;
  key: string | undefined;
  revision?: string;
  /** How often a node looks at its config folder, if it does. */
  reloadMs?: number;
  /** On such a node: whether the folder now holds another revision, which may yet be refused. */
  isSuperseded?: () => Promise<boolean>;
  routes: ReadonlyMap<string, Route>;
  tools: ToolCatalog;
  agents: ReadonlyMap<string, Agent>;
  workflows: ReadonlyMap<string, Workflow>;
  roles: Roles;
  hooks: readonly Hooks[];
  limits: RunLimits;
  retry: RetryPolicy;
  log: Log;
  credentials?: Credentials;
  resolveUser?: ResolveUser;
  clock: Clock;
  source: Source;
  embedder?: Embedder;
  /** For summaries, judges and extraction. Without them, the agent's own models serve. */
  cheapRoutes?: readonly Route[];
  starters: Starter[];
}

/** `given` is a config or the path of one. Nothing is opened or contacted. */
export async function buildDeployment(
  given: unknown,
  features: readonly Feature[],
  options: { clock: Clock; deferKeys?: boolean },
): Promise<Deployment> {
  const { value, source } = await loadConfig(given);
  if (!isRecord(value)) {
    throw configError(
      source,
      [],
      'the config is empty, or not a map of keys and values.',
      'Start from the one that `longrein init` writes.',
    );
  }
  const config = check(configSchemaWith(features), value, source);
  const retry = retryPolicy(DEFAULT_RETRY, config.retry);
  const limits = changeLimits(DEFAULT_LIMITS, config.limits);

  const log = config.log ?? logToStandardError;
  const routes = new Map<string, Route>();
  for (const [name, model] of Object.entries(config.models ?? {})) {
    routes.set(name, await buildRoute(name, model, { source, retry, log, ...options }));
  }
  const tools = await buildTools(config.tools ?? [], retry, source, {
    clock: options.clock,
    log,
  });
  try {
    const agents = Object.entries(config.agents ?? {}).map(([name, agent]) =>
      buildAgent(name, agent, { source, routes, tools, limits, agents: config.agents ?? {} }),
    );

    const deployment: Deployment = {
      store: resolveStore(config.store ?? DEFAULT_STORE, source.folder),
      key: config.key,
      revision: config.revision,
      // A second harness would not see the first one's store in memory.
      reloadMs: config.reload === false || config.store === ':memory:' ? undefined : (config.reload ?? RELOAD_MS),
      routes,
      tools,
      agents: new Map(agents.map((agent) => [agent.name, agent])),
      workflows: await buildWorkflows(config.workflows ?? [], {
        source,
        tools,
        agents: agents.map(({ name }) => name),
      }),
      roles: new Map(Object.entries(config.roles ?? {})),
      hooks: config.hooks ?? [],
      limits,
      retry,
      log,
      clock: options.clock,
      source,
      credentials: config.credentials,
      resolveUser: config.resolveUser,
      starters: [],
    };
    // From the model's side outwards, since outer features use what inner ones add, such as the embedder.
    for (const feature of features.toReversed()) {
      const ownAgents = new Map(Object.entries(config.agents ?? {}));
      deployment.starters.unshift(await feature.configure({ config, agents: ownAgents, deployment, source }));
    }
    return deployment;
  } catch (error) {
    // Some tools hold a process.
    await tools.close();
    throw error;
  }
}
