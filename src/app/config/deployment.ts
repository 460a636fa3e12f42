import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../../base/clock.ts';
import { check } from '../../base/config/check.ts';
import { configError, objectSource, showPath, type Source } from '../../base/config/source.ts';
import { logToStandardError } from '../../base/log.ts';
import type { RetryPolicy } from '../../base/resilience/retry.ts';
import type { Agent } from '../../kernel/agents/agent.ts';
import { buildAgent, ownToolsOf } from '../../kernel/agents/config.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import { changeLimits, DEFAULT_LIMITS } from '../../kernel/runtime/limits.ts';
import { DEFAULT_STORE, isPostgres, resolveStore } from '../../kernel/stores/open.ts';
import { buildWorkflows } from '../../kernel/workflows/config.ts';
import { buildRoute, retryPolicy } from '../../models/config.ts';
import type { Route } from '../../models/gateway.ts';
import type { RevisionCode } from '../../sandbox/revision-code.ts';
import { hideProject } from '../../sandbox/secrets.ts';
import type { Kinds } from '../../tools/config/kinds.ts';
import { definition } from '../../tools/config/schema.ts';
import { buildTools } from '../../tools/config/tools.ts';
import { keepListedTools, takeUpAddedTools } from '../console/added-tools.ts';
import type { CheckedConfig } from './config.ts';

const RELOAD_MS = 1000;
const DEFAULT_RETRY: RetryPolicy = { attempts: 3, delayMs: 1000 };

/** The config's tools, and then those that only agents list. Two different tools of one name are refused later. */
function allTools({ tools = [], agents = {} }: CheckedConfig, source: Source): NonNullable<CheckedConfig['tools']> {
  const all = [...tools];
  for (const { tool, path } of Object.entries(agents).flatMap(([name, agent]) => ownToolsOf(name, agent))) {
    const checked = check(definition, tool, objectSource(`${source.locate(path)}, ${showPath(path)}`));
    if (!all.some((other) => isDeepStrictEqual(other, checked))) all.push(checked);
  }
  return all;
}

/** Fills in the config's defaults and looks its names up. Nothing is opened or contacted. */
export async function buildDeployment(
  config: CheckedConfig,
  source: Source,
  { kinds, code, ...options }: { clock: Clock; kinds: Kinds; code?: RevisionCode; deferKeys?: boolean },
): Promise<Deployment> {
  const retry = retryPolicy(DEFAULT_RETRY, config.retry);
  const limits = changeLimits(DEFAULT_LIMITS, config.limits);

  const log = config.log ?? logToStandardError;
  const routes = new Map<string, Route>();
  for (const [name, model] of Object.entries(config.models ?? {})) {
    routes.set(name, await buildRoute(name, model, { source, retry, log, ...options }));
  }
  const store = resolveStore(config.store ?? DEFAULT_STORE, source.folder);
  if (config.clock && isPostgres(store)) {
    const problem = '`clock` cannot move the time of a PostgreSQL server, which decides when work is due.';
    throw configError(source, ['clock'], problem, "Give this test `store: ':memory:'` or a file.");
  }
  // A Python file is imported in its sandbox already now, to list its tools.
  const showProject = hideProject(store, source.folder);
  const tools = await buildTools(allTools(config, source), retry, source, {
    clock: options.clock,
    log,
    kinds,
    code,
  }).finally(showProject);
  try {
    if (config.console?.tools) await takeUpAddedTools(resolve(source.folder, config.console.tools.folder), tools);
    const known = { source, tools, limits, agents: Object.keys(config.agents ?? {}) };
    const workflows = await buildWorkflows(config.workflows ?? [], known);
    if (config.console?.tools) keepListedTools({ tools, workflows }, config);
    const agents: Agent[] = [];
    for (const [name, agent] of Object.entries(config.agents ?? {}))
      agents.push(
        await buildAgent(name, agent, { source, routes, tools, limits, workflows, agents: config.agents ?? {} }),
      );

    return {
      store,
      key: config.key,
      revision: config.revision,
      // A second harness would not see the first one's store in memory.
      reloadMs: config.reload === false || config.store === ':memory:' ? undefined : (config.reload ?? RELOAD_MS),
      routes,
      tools,
      agents: new Map(agents.map((agent) => [agent.name, agent])),
      workflows,
      roles: new Map(Object.entries(config.roles ?? {})),
      hooks: config.hooks ?? [],
      limits,
      retry,
      log,
      clock: options.clock,
      source,
      credentials: config.credentials,
      resolveUser: config.resolveUser,
      tenantConcurrency: config.tenantConcurrency,
    };
  } catch (error) {
    // Some tools hold a process.
    await tools.close();
    throw error;
  }
}
