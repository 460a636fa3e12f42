import { AgentProducer } from '../kernel/agents/producer.ts';
import type { Harness } from '../kernel/api/harness.ts';
import { kernelApi } from '../kernel/api/kernel.ts';
import { scopedApi } from '../kernel/api/scoped.ts';
import { findAgent } from '../kernel/api/tasks.ts';
import { type Clock, systemClock } from '../base/clock.ts';
import type { Agents, Config, Workflows } from './config/config.ts';
import { buildDeployment, type Deployment } from '../kernel/deployment.ts';
import type { Host } from '../kernel/plugin/plugin.ts';
import { FEATURES } from './wiring.ts';
import { Journal } from '../kernel/journal/journal.ts';
import { type LogEntry, logToStandardError } from '../base/log.ts';
import { HookRunner } from '../kernel/runtime/hooks.ts';
import { stack } from '../kernel/runtime/middleware.ts';
import { WorkerRegistry } from '../kernel/runtime/worker-registry.ts';
import { Runtime } from '../kernel/runtime/runtime.ts';
import { checkUser, type User } from '../base/identity.ts';
import type { Database } from '../kernel/stores/database.ts';
import { LocalWakeups } from '../kernel/stores/local-wakeups.ts';
import { openStore } from '../kernel/stores/open.ts';
import { BossWakeups } from '../kernel/stores/postgres/wakeups.ts';
import { WorkerTags } from '../kernel/stores/worker-tags.ts';
import { WorkflowProducer } from '../kernel/workflows/producer.ts';

/** Checks a config, or the file at a path. Nothing is opened or contacted. */
export function deploy(config: unknown, options: { clock?: Clock; deferKeys?: boolean } = {}): Promise<Deployment> {
  return buildDeployment(config, FEATURES, { clock: systemClock, ...options });
}

export function assembleHost(deployment: Deployment, journal: Journal, database: Database): Host {
  const { roles, tools } = deployment;
  const host: Host = {
    deployment,
    database,
    journal,
    get runtime() {
      return runtime;
    },
    get harness() {
      return harness;
    },
  };
  const parts = deployment.starters.map((start) => start(host));
  function log(given: LogEntry): void {
    // From the model's side outwards, so that an entry is masked before it becomes an alert.
    const entry = parts.reduceRight((so, part) => part.log?.(so) ?? so, given);
    try {
      deployment.log(entry);
    } catch {
      // A broken logger must not fail the run that logged.
      logToStandardError(entry);
    }
  }
  const { clock } = journal;
  const runtime: Runtime = new Runtime({
    clock,
    log,
    journal,
    wakeups:
      database.dialect === 'postgres'
        ? new BossWakeups({ url: deployment.store, database, clock, log })
        : new LocalWakeups(clock),
    workerRegistry: new WorkerRegistry({
      tags: new WorkerTags(database),
      clock,
      log,
      probedTags: (tool) => tools.probedTags(tool),
    }),
    roles,
    tools,
    revision: deployment.revision,
    credentials: deployment.credentials,
    resolveUser: deployment.resolveUser,
    hooks: new HookRunner(deployment.hooks, log),
    middleware: stack(parts.flatMap((part) => part.layer ?? [])),
    producerFor(scope) {
      if (scope.run.task.kind === 'agent') return new AgentProducer(scope, (agent) => findAgent(deployment, agent));
      return new WorkflowProducer(scope, deployment);
    },
  });

  let closed: Promise<void> | undefined;
  async function closeAll(): Promise<void> {
    await runtime.close();
    for (const part of parts) await part.close?.();
    await Promise.all([journal.store.close(), ...deployment.routes.values().map(async ({ model }) => model.close?.())]);
  }
  const close = (): Promise<void> => (closed ??= closeAll());

  const withFeatures = (base: Harness, viewer?: User): Harness =>
    parts.reduce((so, part) => (part.api ? { ...so, ...part.api(viewer, so) } : so), base);

  function as(user: User): Harness {
    const viewer = checkUser(user);
    return withFeatures(scopedApi(kernel, runtime, viewer) as Harness, viewer);
  }

  const members = kernelApi({ deployment, runtime, features: FEATURES, parts });
  const kernel = { ...members, as, close, [Symbol.asyncDispose]: close } as unknown as Harness;
  const harness: Harness = withFeatures(kernel);
  return host;
}

export async function openHost(deployment: Deployment): Promise<Host> {
  const { store, keyring } = await openStore(deployment.store, deployment.key, deployment.clock, deployment.log).catch(
    async (error: unknown) => {
      await deployment.tools.close();
      throw error;
    },
  );
  return assembleHost(deployment, new Journal(store, keyring, deployment.clock), store.database);
}

export const assembleHarness = (...given: Parameters<typeof assembleHost>): Harness => assembleHost(...given).harness;

export const openHarness = async (deployment: Deployment): Promise<Harness> => (await openHost(deployment)).harness;

/** `config` is an object, or the path of a `longrein.yaml` or `longrein.config.ts`. */
export async function createHarness<const A extends Agents = Agents, const W extends Workflows = Workflows>(
  config: Config<A, W> | string,
): Promise<Harness<A, W>> {
  return (await openHarness(await deploy(config))) as unknown as Harness<A, W>;
}
