import { AgentProducer } from './agents/producer.ts';
import { runsApi, type RunsApi, sessionsApi, type SessionsApi, waitsApi, type WaitsApi } from './api/lists.ts';
import { checkLimits, checkName, findAgent, findWorkflow, orderFor } from './api/tasks.ts';
import { type Clock, systemClock } from './clock.ts';
import type { Agents, Config, Workflows } from './config/config.ts';
import { buildDeployment, type Deployment } from './config/deployment.ts';
import { LongreinError } from './errors.ts';
import { Journal } from './journal/journal.ts';
import { type Verification, verifyChains } from './journal/verify.ts';
import { isRecord } from './json.ts';
import { HookRunner } from './runtime/hooks.ts';
import type { Decision, Limits, LiveEvent, Run, Task } from './runtime/run.ts';
import { Runtime } from './runtime/runtime.ts';
import { RunStream } from './runtime/stream.ts';
import type { WorkOptions } from './runtime/worker.ts';
import { openStore } from './stores/open.ts';
import { WorkflowProducer } from './workflows/producer.ts';
import type { Stored } from './workflows/workflow.ts';

type TaskFor<A extends Agents, W extends Workflows> = Task<keyof A & string, W[number]['name']>;

type OutputOf<W extends Workflows, T> = T extends { workflow: infer Name }
  ? Stored<Awaited<ReturnType<Extract<W[number], { name: Name }>['run']>>>
  : unknown;

/** Hears the live events of a run that goes on in this process. */
export type Listening = { onEvent?: (event: LiveEvent) => void };

export interface Harness<A extends Agents = Agents, W extends Workflows = Workflows> extends AsyncDisposable {
  /** Drives the run here, and resolves when it ends or waits. */
  execute<const T extends TaskFor<A, W>>(task: T): Promise<Run<OutputOf<W, T>>>;
  stream<const T extends TaskFor<A, W>>(task: T): RunStream<OutputOf<W, T>>;
  /** Stores the task and queues it for any worker. */
  submit<const T extends TaskFor<A, W>>(task: T): Promise<Run<OutputOf<W, T>>>;
  /** An orphaned, stopped or failed run goes on; a live one is awaited. */
  resume(runId: string, options?: { limits?: Limits } & Listening): Promise<Run>;
  decide(waitId: string, decision: Decision, options?: Listening): Promise<Run>;
  /** Resolves when the run has ended. A write in flight is given until its deadline. */
  cancel(runId: string): Promise<Run>;
  /** Drives queued and orphaned runs, and timers. */
  work(options?: WorkOptions): Promise<void>;
  /** Lets tool calls in flight end, and hands their runs back to the queue. */
  close(): Promise<void>;
  readonly runs: RunsApi;
  readonly waits: WaitsApi;
  readonly sessions: SessionsApi;
  readonly audit: { verify(): Promise<Verification> };
}

export function assembleHarness(deployment: Deployment, journal: Journal): Harness {
  const { roles, tools, log, retry } = deployment;
  const runtime = new Runtime({
    clock: journal.clock,
    log,
    journal,
    roles,
    tools,
    hooks: new HookRunner(deployment.hooks, log),
    producerFor(scope) {
      const { kind, name } = scope.run.task;
      if (kind === 'agent') return new AgentProducer(scope, findAgent(deployment, name));
      return new WorkflowProducer(scope, findWorkflow(deployment, name), retry);
    },
  });
  const { intake, steering, worker } = runtime;
  const order = (task: Task) => orderFor(task, deployment, runtime);

  async function nudging(queued: Promise<Run>): Promise<Run> {
    const run = await queued;
    worker.nudge();
    return run;
  }

  let closed: Promise<void> | undefined;
  async function closeAll(): Promise<void> {
    await runtime.close();
    await Promise.all([journal.store.close(), ...deployment.routes.values().map(async ({ model }) => model.close?.())]);
  }
  const close = (): Promise<void> => (closed ??= closeAll());

  return {
    execute: (task) => runtime.operate(() => intake.execute(order(task))) as Promise<never>,
    stream(task) {
      const checked = order(task);
      return new RunStream(checked.task.runId, (onEvent) => runtime.operate(() => intake.execute(checked, onEvent)));
    },
    submit: (task) => runtime.operate(() => nudging(intake.submit(order(task)))) as Promise<never>,
    resume: (runId, { limits, onEvent } = {}) =>
      runtime.operate(() => steering.resume(checkName(runId, 'runId'), checkLimits(limits), undefined, onEvent)),
    decide: (waitId, decision, { onEvent } = {}) =>
      runtime.operate(() => {
        if (!isRecord(decision))
          throw new LongreinError('invalid_decision', 'The decision is missing.', "Pass { action: 'approve', user }.");
        return nudging(steering.decide(checkName(waitId, 'waitId'), decision, onEvent));
      }),
    cancel: (runId) => runtime.operate(() => steering.cancel(checkName(runId, 'runId'))),
    work: (options = {}) => runtime.operate(() => worker.work(options)),
    close,
    [Symbol.asyncDispose]: close,
    runs: runsApi(runtime),
    waits: waitsApi(runtime),
    sessions: sessionsApi(runtime),
    audit: { verify: () => runtime.operate(() => verifyChains(journal)) },
  };
}

export async function openHarness(deployment: Deployment, clock: Clock = systemClock): Promise<Harness> {
  const { store, keyring } = await openStore(deployment.store, deployment.key, clock);
  return assembleHarness(deployment, new Journal(store, keyring, clock));
}

/** `config` is an object, or the path of a `longrein.yaml` or `longrein.config.ts`. */
export async function createHarness<A extends Agents = Agents, const W extends Workflows = Workflows>(
  config: Config<A, W> | string,
): Promise<Harness<A, W>> {
  return (await openHarness(await buildDeployment(config, { clock: systemClock }))) as unknown as Harness<A, W>;
}
