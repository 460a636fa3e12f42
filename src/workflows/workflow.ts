import type { CallContext, Effect, Reconciliation, Retry, RunContext } from '../tools/tool.ts';
import type { Duration } from '../units.ts';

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

export type StepOptions = {
  /** `'write'` by default, so that an interrupted step is never repeated blindly. */
  effect?: Effect;
  /** 30 seconds by default. */
  timeout?: Duration;
  retry?: Retry;
  reconcile?(call: CallContext): Reconciliation | Promise<Reconciliation>;
};

export interface Flow {
  readonly run: RunContext;
  /** Runs `work` once and records its result. When the code runs again, the same key gives that result. */
  step<T>(key: string, work: (call: CallContext) => T, options?: StepOptions): Promise<Stored<Awaited<T>>>;
}

export type WorkflowDefinition<Name extends string = string, Input = never, Output = unknown> = {
  name: Name;
  version?: string | number;
  /** Starts from the top after every pause or crash, so all that acts or varies belongs in a step. */
  run(flow: Flow, input: Input): Output | Promise<Output>;
};

export function defineWorkflow<const Name extends string, Input = unknown, Output = unknown>(
  definition: WorkflowDefinition<Name, Input, Output>,
): WorkflowDefinition<Name, Input, Output> {
  return definition;
}
