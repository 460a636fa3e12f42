// Starts a deployment's runtime and plug-ins on a store, and joins their members into one harness.
import { checkUser, type User } from '../../base/identity.ts';
import { type LogEntry, logToStandardError } from '../../base/log.ts';
import { AgentProducer } from '../agents/producer.ts';
import { replaceMissingAgent } from '../agents/successor.ts';
import { withClosingEvents } from '../api/closing-events.ts';
import type { KernelApi } from '../api/harness.ts';
import { kernelApi } from '../api/kernel.ts';
import { scopedApi } from '../api/scoped.ts';
import { findAgent } from '../api/tasks.ts';
import type { Deployment } from '../deployment.ts';
import { Journal } from '../journal/journal.ts';
import { Addresses } from '../runtime/addresses.ts';
import type { SessionFolder } from '../runtime/fold/folder.ts';
import { HookRunner } from '../runtime/hooks.ts';
import { LeaseKeeper } from '../runtime/lease-keeper.ts';
import { stack } from '../runtime/middleware.ts';
import { Runtime } from '../runtime/runtime.ts';
import type { Middleware, Services } from '../runtime/scope.ts';
import { tenantCaps } from '../runtime/tenant-caps.ts';
import { recordAudit } from '../runtime/trail.ts';
import { WorkerRegistry } from '../runtime/worker-registry.ts';
import type { Database } from '../stores/database.ts';
import { LocalWakeups } from '../stores/local-wakeups.ts';
import { stepsOf } from '../stores/migrations.ts';
import { clockOf, openStore } from '../stores/open.ts';
import { BossWakeups } from '../stores/postgres/wakeups.ts';
import { nextDueAfter } from '../stores/sessions.ts';
import { WorkerTags } from '../stores/worker-tags.ts';
import { WorkflowProducer } from '../workflows/producer.ts';
import type { Host, Started, Wired } from './plugin.ts';
import { Supervisor } from './supervisor.ts';

/** A deployment with its configured plug-ins. */
export type Assembly = Deployment & {
  /** Each comes after those that it needs. They start in this order, and close in the reverse. */
  plugins: readonly Wired[];
  /** Their names, from the user's side to the model's. */
  middlewareOrder: readonly string[];
  /** The points that have an order of their own. `api` is that in which members are added to the harness. */
  orderAt: { readonly [Point in keyof Middleware | 'api']?: readonly string[] };
  folder: SessionFolder;
};

/** `started` is in the order of the middleware. */
export type OpenHost<Api = KernelApi> = Host<Api> & { started: readonly Started[] };

function makeRuntime(
  assembly: Assembly,
  journal: Journal,
  database: Database,
  { log, probedTags }: Parameters<Assembly['tools']['useHost']>[0],
  harnessFor: Services['harnessFor'],
): Runtime {
  const { roles, tools, folder, revision, credentials, resolveUser } = assembly;
  const { clock } = journal;
  return new Runtime(
    {
      clock,
      log,
      journal,
      folder,
      wakeups:
        database.dialect === 'postgres'
          ? new BossWakeups({ url: assembly.store, database, clock, log })
          : new LocalWakeups(clock),
      workerRegistry: new WorkerRegistry({ tags: new WorkerTags(database), clock, log, probedTags }),
      roles,
      tools,
      revision,
      credentials,
      resolveUser,
      tenantCap: tenantCaps(assembly.tenantConcurrency, new Addresses(journal.keyring)),
      leaseKeeper: new LeaseKeeper(assembly.store, clock, log),
      harnessFor,
      hooks: new HookRunner(assembly.hooks, log),
      replySubscribers: new Map(
        assembly.hooks
          .flatMap(({ onReply }) => onReply ?? [])
          .map((hook, index) => [`onReply hook ${index + 1}`, (reply) => hook(reply)]),
      ),
      middleware: stack([]),
      producerFor(scope) {
        if (scope.run.task.kind === 'agent') replaceMissingAgent(scope, assembly.agents);
        if (scope.run.task.kind === 'agent') return new AgentProducer(scope, (agent) => findAgent(assembly, agent));
        return new WorkflowProducer(scope, assembly);
      },
    },
    database,
  );
}

/** Takes every step, also after one has thrown, and then throws what went wrong. */
async function tryEach(steps: readonly (() => unknown)[]): Promise<void> {
  const errors: unknown[] = [];
  for (const step of steps) {
    try {
      await step();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 1) throw new AggregateError(errors, 'Several parts of the harness failed to close.');
  if (errors.length > 0) throw errors[0];
}

/** `close` also cleans up after a `start` that has thrown. */
function prepareHost<Api>(assembly: Assembly, journal: Journal, database: Database) {
  let started: readonly Started[] = [];
  function log(given: LogEntry): void {
    // From the model's side outwards, so that an entry is masked before it becomes an alert.
    const entry = started.reduceRight((so, plugin) => plugin.log?.(so) ?? so, given);
    try {
      assembly.log(entry);
    } catch {
      // A broken logger must not fail the run that logged.
      logToStandardError(entry);
    }
  }
  const probedTags = async (tool: string): Promise<readonly string[]> =>
    (await Promise.all(started.flatMap((plugin) => plugin.toolTags?.(tool) ?? []))).flat();
  assembly.tools.useHost({ log, probedTags });
  const runtime = makeRuntime(assembly, journal, database, { log, probedTags }, (user) => host.harness().as(user));
  const { clock, closing } = runtime.services;
  const jobs = new Supervisor({
    clock,
    log,
    closing,
    harness: () => harness,
    operate: (work) => runtime.operate(work),
  });
  const { addresses } = runtime;
  const host: Host = Object.freeze({
    database,
    addresses,
    clock,
    log,
    closing,
    harness: () => harness,
    operate: (work) => runtime.operate(work),
    audit: (entry) => recordAudit({ journal }, entry),
    pseudonym: (kind, ...parts) => journal.keyring.pseudonym('plugin', kind, ...parts),
    async seal(user, place, value) {
      const key = await journal.keyring.keyOfOwner(addresses.owner(user));
      return { keyId: key.id, body: key.seal(`plugin/${place}`, JSON.stringify(value)) };
    },
    unseal: async (place, { keyId, body }) =>
      (await journal.keyring.keyById(keyId)).unsealJson(`plugin/${place}`, body),
    deployment: assembly,
    journal,
    runtime,
    jobs,
  } satisfies Host);

  const byName = new Map<string, Started>();
  let harness: KernelApi;

  let closed: Promise<void> | undefined;
  const close = (): Promise<void> =>
    (closed ??= tryEach([
      () => runtime.close(),
      ...[...byName.values()].toReversed().map((plugin) => () => plugin.close?.()),
      () => assembly.tools.close(),
      ...assembly.routes.values().map((route) => () => route.model.close?.()),
      () => journal.store.close(),
    ]));

  const inOrder = (names: readonly string[]): Started[] => names.flatMap((name) => byName.get(name) ?? []);
  const stackOf = (names: readonly string[]) => stack(inOrder(names).flatMap((plugin) => plugin.middleware ?? []));
  const { api: apiOrder = assembly.middlewareOrder, ...ownOrders } = assembly.orderAt;

  const withPlugins = (base: KernelApi, viewer?: User): KernelApi =>
    withClosingEvents(
      inOrder(apiOrder).reduce(
        (so, plugin) => ({ ...so, ...plugin.wrapApi?.(viewer, so), ...plugin.api?.(viewer, so) }),
        base,
      ),
      assembly.log,
    );

  function start(): OpenHost<Api> {
    for (const plugin of assembly.plugins) {
      const begun = plugin.start(host);
      byName.set(plugin.name, begun);
      if (begun.onReply) runtime.services.replySubscribers.set(plugin.name, begun.onReply.bind(begun));
      if (begun.onWait) runtime.services.hooks.add({ onWait: begun.onWait.bind(begun) });
      journal.copies ??= begun.copies;
    }
    started = inOrder(assembly.middlewareOrder);
    const ownStacks = Object.entries(ownOrders).map(([point, names]) => ({
      [point]: stackOf(names)[point as keyof Middleware],
    }));
    runtime.services.middleware = Object.assign(stackOf(assembly.middlewareOrder), ...ownStacks) as ReturnType<
      typeof stackOf
    >;
    jobs.add(started.flatMap((plugin) => plugin.jobs ?? []));

    const kernel: KernelApi = {
      ...kernelApi({ deployment: assembly, runtime, jobs, declared: assembly.plugins, started }),
      as(user) {
        const viewer = checkUser(user);
        return withPlugins(scopedApi(kernel, runtime, viewer, assembly), viewer);
      },
      close,
      [Symbol.asyncDispose]: close,
    };
    harness = withPlugins(kernel);
    clock.drive?.({
      closing,
      settle: () => kernel.work({ until: 'idle' }),
      nextDueMs: async (afterMs) => Math.min(jobs.nextDueMs(afterMs), await nextDueAfter(database, afterMs)),
    });
    return { ...host, started, harness: () => harness as Api };
  }
  return { start, close };
}

/** `Api` is the caller's word for the members that the assembly's plug-ins add. */
export const assembleHost = <Api = KernelApi>(
  assembly: Assembly,
  journal: Journal,
  database: Database,
): OpenHost<Api> => prepareHost<Api>(assembly, journal, database).start();

export async function openHost<Api = KernelApi>(assembly: Assembly): Promise<OpenHost<Api>> {
  const { key, clock, log, plugins } = assembly;
  let host: OpenHost<Api> | undefined;
  const logLater = (entry: LogEntry): void => (host?.runtime.services.log ?? log)(entry);
  async function open() {
    const { store, keyring } = await openStore(assembly.store, key, clock, log, stepsOf(plugins));
    try {
      return { journal: new Journal(store, keyring, await clockOf(store.database, clock, logLater)), store };
    } catch (error) {
      await store.close();
      throw error;
    }
  }
  const { store, journal } = await open().catch(async (error: unknown) => {
    await assembly.tools.close();
    throw error;
  });
  const { start, close } = prepareHost<Api>(assembly, journal, store.database);
  try {
    host = start();
    const { started, runtime } = host;
    const watch = started.find((plugin) => 'checkStore' in plugin);
    if (watch) runtime.leases.checkStore = async () => watch.checkStore?.(started);
    await runtime.leases.checkStore?.();
    return host;
  } catch (error) {
    await close().catch(() => {});
    throw error;
  }
}
