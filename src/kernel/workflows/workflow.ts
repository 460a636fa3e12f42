import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { RetryPolicy } from '../../base/resilience/retry.ts';
import type { Duration } from '../../base/units.ts';
import type { CompiledSchema, Infer, Schema } from '../../tools/schema.ts';
import type {
  Approval,
  CallContext,
  Effect,
  Known,
  Reconciliation,
  Retry,
  RunContext,
  RunLimits,
} from '../../tools/tool.ts';
import type { Agent } from '../agents/agent.ts';

/** A value as it comes back from the journal, which holds JSON. */
export type Stored<T> = T extends { toJSON(): infer Json }
  ? Json
  : T extends bigint
    ? string
    : T extends ReadonlyMap<unknown, infer Value>
      ? Record<string, Stored<Value>>
      : T extends ReadonlySet<infer Item>
        ? Stored<Item>[]
        : T extends object
          ? { [Key in keyof T]: Stored<T[Key]> }
          : T;

export type Work<T = unknown> = (call: CallContext) => T;

/** What every kind of step may say about failure. */
export type Recovery<Result = unknown> = {
  /** The result counts only if this returns something true. Throw to give a reason. */
  check?(result: Result): unknown;
  retry?: Retry;
  /** Tried in order, once the step has surely failed. The first that works gives the step's result. */
  fallback?: Action | readonly Action[];
  /** Undoes the finished step if the workflow later throws. */
  compensate?: Compensation<Result>;
  /** With `false`, a step that has surely failed throws in the workflow and asks nobody. */
  escalate?: boolean;
};

export type ToolOptions<Result = unknown> = Recovery<Result> & {
  /** 30 seconds by default. */
  timeout?: Duration;
  /** A business key: in a tenant, this step succeeds at most once with it. A later run of the same user gets the first result. */
  once?: string | number;
  reconcile?(call: CallContext): Reconciliation | Promise<Reconciliation>;
};

export type StepOptions<Result = unknown> = ToolOptions<Result> & {
  /** `'write'` by default, so that an interrupted step is never repeated blindly. */
  effect?: Effect;
};

export type AskOptions = Pick<Approval<never>, 'by' | 'self' | 'confirm' | 'remind' | 'escalate'> & {
  /** How many different people must approve. One by default. */
  count?: number;
  /** A workflow's question stays open by default. */
  expires?: Duration;
};

export type Reply = {
  approved: boolean;
  action: 'approve' | 'deny' | 'resolve' | 'expire';
  /** What came with `resolve`. */
  result?: unknown;
  note?: string;
  by?: { id: string; tenant?: string } | 'operator';
};

/** A step written as data. A bare function is a write. */
export type Action =
  | Work
  | ({ run: Work } & StepOptions)
  | ({ tool: string; args?: unknown } & ToolOptions)
  | ({ agent: string; input: unknown } & Recovery)
  | ({ workflow: string; input?: unknown } & Recovery);

export type StepSpec =
  | Exclude<Action, Work>
  | ({ ask: string } & AskOptions)
  | { sleep: Duration | Date }
  | ({ receive: string } & ReceiveOptions);

export type ReceiveOptions = {
  /** After this long without the signal, the step gives `undefined`. */
  within?: Duration;
};

export type Compensation<Result = unknown> =
  | ((result: Result, call: CallContext) => unknown)
  | ({ run(result: Result, call: CallContext): unknown } & Omit<StepOptions, 'compensate'>)
  | ({ tool: string; args?: Record<string, unknown> | ((result: Result) => unknown) } & Omit<
      ToolOptions,
      'compensate'
    >);

/** `Tools` are the names that `flow.tool` takes. */
export interface Flow<Tools extends string = string> {
  readonly run: RunContext;
  /** Runs `work` once and records its result. When the code runs again, the same key gives that result. */
  step<T>(key: string, work: Work<T>, options?: StepOptions<Stored<Awaited<T>>>): Promise<Stored<Awaited<T>>>;
  /** Calls a tool as the run's user, with its permissions, approval and effect. */
  tool<Result = unknown, Name extends string = string>(
    key: string,
    name: Known<Name, Tools>,
    args?: unknown,
    options?: ToolOptions<Result>,
  ): Promise<Result>;
  /** Runs an agent as a child. Gives its `output` if it has an output schema, else its text. */
  agent<Result = string>(key: string, name: string, input: unknown, options?: Recovery<Result>): Promise<Result>;
  /** Runs a workflow as a child, and gives its output. */
  workflow<Result = unknown>(key: string, name: string, input?: unknown, options?: Recovery<Result>): Promise<Result>;
  /** Waits for `harness.signal`, and gives its data. A signal that came earlier has been kept. */
  receive<Data = unknown>(key: string, signal: string): Promise<Data>;
  receive<Data = unknown>(key: string, signal: string, options: ReceiveOptions): Promise<Data | undefined>;
  /** Waits for a duration or until a time, and holds no process meanwhile. */
  sleep(key: string, duration: Duration | Date): Promise<void>;
  /** Waits for a person to decide a `review`. */
  ask(key: string, message: string, options?: AskOptions): Promise<Reply>;
}

export type Version = string | number;

export type Guards = {
  /** What it is for, as an agent that has it as a tool is told. */
  description?: string;
  /** A task whose input does not fit is refused. */
  inputSchema?: Schema;
  /** What a user needs in order to start it. Without the key no user can, and `[]` opens it to all. */
  permissions?: readonly string[];
};

export type WorkflowDefinition<
  Name extends string = string,
  Input = never,
  Output = unknown,
  Tools extends string = string,
> = Guards & {
  /** What a task gives as its `workflow`. */
  name: Name;
  /** New runs take the highest. A run keeps its own, so leave that in the config until its runs have ended. */
  version?: Version;
  /** Starts from the top after every pause or crash, so all that acts or varies belongs in a step. */
  run(flow: Flow<Tools>, input: Input): Output | Promise<Output>;
};

export type WorkflowVersion = WorkflowDefinition & { input?: CompiledSchema };

/** A workflow's highest version, and all that are deployed. */
export type Workflow = WorkflowVersion & { versions: readonly WorkflowVersion[]; limits: RunLimits };

/** What a workflow needs of the config. */
export type Deployed = {
  workflows: ReadonlyMap<string, Workflow>;
  agents: ReadonlyMap<string, Agent>;
  retry: RetryPolicy;
};

export const isSameVersion = (a: Version | undefined, b: Version | undefined): boolean => `${a ?? ''}` === `${b ?? ''}`;

export function defineWorkflow<
  const Name extends string,
  const S extends Schema,
  Output = unknown,
  Tools extends string = string,
>(
  definition: WorkflowDefinition<Name, Stored<Infer<NoInfer<S>>>, Output, Tools> & { inputSchema: S },
): WorkflowDefinition<Name, S extends StandardSchemaV1 ? StandardSchemaV1.InferInput<S> : Infer<S>, Output>;
export function defineWorkflow<
  const Name extends string,
  Input = unknown,
  Output = unknown,
  Tools extends string = string,
>(definition: WorkflowDefinition<Name, Input, Output, Tools>): WorkflowDefinition<Name, Input, Output>;
export function defineWorkflow(definition: WorkflowDefinition): WorkflowDefinition {
  return definition;
}
