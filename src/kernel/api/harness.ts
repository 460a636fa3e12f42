import type { User } from '../../base/identity.ts';
import type { Infer } from '../../tools/schema.ts';
import type { Agents } from '../agents/config.ts';
import type { Decision, Limits, LiveEvent, Run, Task } from '../runtime/run.ts';
import type { RunStream } from '../runtime/stream.ts';
import type { WorkOptions } from '../runtime/worker.ts';
import type { Workflows } from '../workflows/config.ts';
import type { Stored } from '../workflows/workflow.ts';
import type { RunsApi, SessionsApi, WaitsApi } from './lists.ts';

/** A module's path may hold workflows of any name. */
type NameOf<Workflow> = Workflow extends { name: infer Name extends string } ? Name : string;

type AgentOutput<Agent> = Agent extends { outputSchema: infer Schema } ? Stored<Infer<Schema>> : unknown;

type WorkflowOutput<Workflow> = [Workflow] extends [never]
  ? unknown
  : Workflow extends { run(...args: never): infer Output }
    ? Stored<Awaited<Output>>
    : unknown;

type OutputOf<A extends Agents, W extends Workflows, Agent extends keyof A, Workflow> = [Workflow] extends [never]
  ? AgentOutput<A[Agent]>
  : WorkflowOutput<Extract<W[number], { name: Workflow }>>;

type WorkflowInput<Workflow> = Workflow extends { run(flow: never, input: infer Input): unknown }
  ? [Input] extends [never]
    ? unknown
    : unknown extends Input
      ? unknown
      : { input: Input }
  : unknown;

/** What a workflow's `run` says of its input. */
type InputOf<W extends Workflows, Name, Named = Extract<W[number], { name: Name }>> = [Named] extends [never]
  ? unknown
  : WorkflowInput<Named>;

/** Hears the live events of a run that goes on in this process. */
export type Listening = { onEvent?: (event: LiveEvent) => void };

/** `TaskKeys` and `Events` are what plug-ins add to a task and to a run's events. */
export interface KernelApi<
  A extends Agents = Agents,
  W extends Workflows = Workflows,
  TaskKeys = unknown,
  Events = never,
> extends AsyncDisposable {
  /** Drives the run here, and resolves when it ends or waits. */
  execute<Agent extends keyof A & string = keyof A & string, Workflow extends NameOf<W[number]> = never>(
    task: Task<Agent, Workflow> & TaskKeys & InputOf<W, NoInfer<Workflow>>,
  ): Promise<Run<OutputOf<A, W, Agent, Workflow>>>;
  stream<Agent extends keyof A & string = keyof A & string, Workflow extends NameOf<W[number]> = never>(
    task: Task<Agent, Workflow> & TaskKeys & InputOf<W, NoInfer<Workflow>>,
  ): RunStream<OutputOf<A, W, Agent, Workflow>>;
  /** Stores the task and queues it for any worker. */
  submit<Agent extends keyof A & string = keyof A & string, Workflow extends NameOf<W[number]> = never>(
    task: Task<Agent, Workflow> & TaskKeys & InputOf<W, NoInfer<Workflow>>,
  ): Promise<Run<OutputOf<A, W, Agent, Workflow>>>;
  /** An orphaned, stopped or failed run goes on; a live one is awaited. */
  resume(runId: string, options?: { limits?: Limits } & Listening): Promise<Run>;
  decide(waitId: string, decision: Decision, options?: Listening): Promise<Run>;
  /**
   * Settles a call that returned `later()`: with its `result`, or with an `error` that says that nothing happened.
   * `accepted` is false when the call had been settled before.
   */
  callback(
    token: string,
    outcome: ({ result: unknown } | { error: string }) & { drive?: false },
  ): Promise<{ accepted: boolean; run?: Run }>;
  /** Sends a workflow's run what its `flow.receive` waits for. A second signal with the same `id` is dropped. */
  signal(runId: string, signal: string, data?: unknown, options?: { id?: string }): Promise<Run>;
  /** Resolves when the run has ended. A write in flight is given until its deadline. */
  cancel(runId: string): Promise<Run>;
  /** Drives queued and orphaned runs, and timers. */
  work(options?: WorkOptions): Promise<void>;
  /** Lets tool calls in flight end, and hands their runs back to the queue. */
  close(): Promise<void>;
  readonly runs: RunsApi<Events>;
  readonly waits: WaitsApi;
  readonly sessions: SessionsApi;
  /** This same API, limited to what that user may see and do. */
  as(user: User): this;
}
