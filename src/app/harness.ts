// From a config to a harness.
import { type Clock, systemClock } from '../base/clock.ts';
import { check } from '../base/config/check.ts';
import { configError } from '../base/config/source.ts';
import { isRecord } from '../base/json.ts';
import { type Assembly, openHost } from '../kernel/plugin/host.ts';
import type { Wired } from '../kernel/plugin/plugin.ts';
import { SessionFolder } from '../kernel/runtime/fold/folder.ts';
import type { Workflows } from '../kernel/workflows/config.ts';
import type { RevisionCode } from '../sandbox/revision-code.ts';
import type { ToolName } from '../tools/tool.ts';
import type { Harness, HarnessWith } from './api.ts';
import {
  type Agents,
  type CheckedConfig,
  type ConfigWith,
  type Tools,
  configSchemaWith,
  kindsOf,
} from './config/config.ts';
import { buildDeployment } from './config/deployment.ts';
import { loadConfig, type LoadedConfig } from './config/load.ts';
import type { CheckedAgents, OwnToolName } from './config/names.ts';
import type { ConsoleSettings } from './console/config.ts';
import { consolePlugin } from './console/index.ts';
import { guarded } from './plugins/guard.ts';
import { loadPlugins } from './plugins/load.ts';
import { orderOf } from './plugins/order.ts';
import type { Plugins } from './plugins/types.ts';
import { serverPlugin } from './server/index.ts';
import { PLUGINS, wire, type Wiring } from './wiring.ts';

/** A checked config with its plug-ins, ready to be opened. */
export type Project = Assembly & { wiring: Wiring; console: ConsoleSettings; config: CheckedConfig };

type DeployOptions = Pick<Assembly, 'isSuperseded'> & {
  clock?: Clock;
  deferKeys?: boolean;
  /** Of the config's folder. It becomes part of the revision. */
  digest?: string;
  code?: RevisionCode;
};

/** Checks a config, or the file at a path. Nothing is opened or contacted. */
export const deploy = async (given: unknown, options?: DeployOptions): Promise<Project> =>
  deployLoaded(await loadConfig(given), options);

export async function deployLoaded(
  { value, source }: LoadedConfig,
  { digest, isSuperseded, ...options }: DeployOptions = {},
): Promise<Project> {
  if (!isRecord(value)) {
    const hint = 'Start from the one that `longrein init` writes.';
    throw configError(source, [], 'the config is empty, or not a map of keys and values.', hint);
  }
  const builtIn = Object.values(PLUGINS);
  const added = await loadPlugins(value, source);
  if (added.length > 0) {
    const { checkPlugins } = await import('./plugins/check.ts');
    checkPlugins(added, [...builtIn, serverPlugin, consolePlugin], source);
  }
  const declared = [...builtIn, ...added];
  const config = check(configSchemaWith(declared), value, source);
  const deployment = await buildDeployment(config, source, {
    clock: config.clock ?? systemClock,
    kinds: kindsOf(declared),
    ...options,
  });
  try {
    const agents = new Map(Object.entries(config.agents ?? {}));
    const setup = { config, agents, configError: configError.bind(undefined, source), deployment };
    // First, since it gives agents tools that the others check.
    const webConsole = await consolePlugin.configure(setup, { auth: config.auth });
    const own: Wired[] = [];
    for (const plugin of added) own.push(guarded(await plugin.configure(setup)));
    const wiring = await wire(setup, own, deploy);
    const server = await serverPlugin.configure(setup, {
      plugins: [...declared, webConsole],
      fleetOf: wiring.redis.provides.fleetOf,
      screensInput: wiring.guardrails.provides.screensInput,
      console: webConsole.provides,
      masker: wiring.masking.provides.masker,
      ...wiring.revocations.provides,
      sentRequest: wiring.evals.provides.sentRequest,
    });
    return Object.assign(deployment, {
      revision: [config.revision, digest, wiring.skills.provides?.digest].filter(Boolean).join('+') || undefined,
      isSuperseded: deployment.reloadMs === undefined ? undefined : isSuperseded,
      config,
      wiring,
      console: webConsole.provides,
      plugins: [...Object.values(wiring), server, webConsole, ...own],
      ...orderOf([...builtIn, server, webConsole], own),
      log: wiring.telemetry.provides.log ?? deployment.log,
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
export async function createHarness<
  const A extends Agents & CheckedAgents<A, M, ToolName<T> | OwnToolName<A>>,
  const W extends Workflows<ToolName<T>>,
  const P extends Plugins = [],
  M extends string = string,
  const T extends Tools = Tools,
>(config: ConfigWith<A, W, P, M, T> | string): Promise<HarnessWith<A, W, P>> {
  return (await openHost<HarnessWith<A, W, P>>(await deploy(config))).harness();
}
