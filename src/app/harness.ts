// From a config to a harness.
import type { ConsoleSettings } from './console/config.ts';
import { type Clock, systemClock } from '../base/clock.ts';
import { check } from '../base/config/check.ts';
import { configError } from '../base/config/source.ts';
import { isRecord } from '../base/json.ts';
import { type Assembly, openHost } from '../kernel/plugin/host.ts';
import { SessionFolder } from '../kernel/runtime/fold/folder.ts';
import type { Workflows } from '../kernel/workflows/config.ts';
import type { Harness } from './api.ts';
import { type Agents, type Config, configSchemaWith } from './config/config.ts';
import { buildDeployment } from './config/deployment.ts';
import { loadConfig } from './config/load.ts';
import { consolePlugin } from './console/index.ts';
import { serverPlugin } from './server/index.ts';
import { PLUGINS, wire, type Wiring } from './wiring.ts';

/** A checked config with its plug-ins, ready to be opened. */
export type Project = Assembly & { wiring: Wiring; console: ConsoleSettings };

/** Checks a config, or the file at a path. Nothing is opened or contacted. */
export async function deploy(given: unknown, options: { clock?: Clock; deferKeys?: boolean } = {}): Promise<Project> {
  const { value, source } = await loadConfig(given);
  if (!isRecord(value)) {
    const hint = 'Start from the one that `longrein init` writes.';
    throw configError(source, [], 'the config is empty, or not a map of keys and values.', hint);
  }
  const declared = Object.values(PLUGINS);
  const config = check(configSchemaWith(declared), value, source);
  const deployment = await buildDeployment(config, source, { clock: systemClock, ...options });
  try {
    const setup = { config, agents: new Map(Object.entries(config.agents ?? {})), deployment };
    // First, since it adds tools that the others check.
    const webConsole = await consolePlugin.configure(setup, { auth: config.auth });
    const wiring = await wire(setup);
    const server = await serverPlugin.configure(setup, {
      plugins: [...declared, webConsole],
      fleetOf: wiring.redis.provides.fleetOf,
      screensInput: wiring.guardrails.provides.screensInput,
      console: webConsole.provides,
      sentRequest: wiring.evals.provides.sentRequest,
    });
    return Object.assign(deployment, {
      wiring,
      console: webConsole.provides,
      plugins: [...Object.values(wiring), server, webConsole],
      middlewareOrder: [...declared, server, webConsole].map(({ name }) => name),
      folder: new SessionFolder(declared.flatMap(({ events }) => events ?? [])),
    });
  } catch (error) {
    // Some tools hold a process.
    await deployment.tools.close();
    throw error;
  }
}

export const openHarness = async (project: Assembly): Promise<Harness> => (await openHost<Harness>(project)).harness();

/** `config` is an object, or the path of a `longrein.yaml` or `longrein.config.ts`. */
export async function createHarness<const A extends Agents = Agents, const W extends Workflows = Workflows>(
  config: Config<A, W> | string,
): Promise<Harness<A, W>> {
  return (await openHost<Harness<A, W>>(await deploy(config))).harness();
}
