import { AgentProducer } from './agents/producer.ts';
import type { Harness } from './api/harness.ts';
import { kernelApi } from './api/kernel.ts';
import { scopedApi } from './api/scoped.ts';
import { findAgent } from './api/tasks.ts';
import { type Clock, systemClock } from './clock.ts';
import type { Agents, Config, Workflows } from './config/config.ts';
import { buildDeployment, type Deployment } from './config/deployment.ts';
import type { Host } from './features/feature.ts';
import { FEATURES } from './features/features.ts';
import { Journal } from './journal/journal.ts';
import { type LogEntry, logToStandardError } from './log.ts';
import { HookRunner } from './runtime/hooks.ts';
import { stack } from './runtime/layers.ts';
import { Roster } from './runtime/roster.ts';
import { Runtime } from './runtime/runtime.ts';
import { checkUser, type User } from './security/identity.ts';
import type { Database } from './stores/database.ts';
import { LocalWakeups } from './stores/local-wakeups.ts';
import { openStore } from './stores/open.ts';
import { BossWakeups } from './stores/postgres/wakeups.ts';
import { WorkerTags } from './stores/worker-tags.ts';
import { WorkflowProducer } from './workflows/producer.ts';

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
    roster: new Roster({ tags: new WorkerTags(database), clock, log, probedTags: (tool) => tools.probedTags(tool) }),
    roles,
    tools,
    revision: deployment.revision,
    credentials: deployment.credentials,
    resolveUser: deployment.resolveUser,
    hooks: new HookRunner(deployment.hooks, log),
    layers: stack(parts.flatMap((part) => part.layer ?? [])),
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
