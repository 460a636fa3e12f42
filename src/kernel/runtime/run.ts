// What callers see of runs and waits, and what they send.
import type * as z from 'zod';
import type { Artifact } from '../../base/artifact.ts';
import type * as field from '../../base/config/fields.ts';
import type { User } from '../../base/identity.ts';
import type { Usage } from '../../models/model.ts';
import type { anyWait, progress, run, source, stageMove, WAIT_KINDS } from './run-schemas.ts';

export { hasEnded, isAtRest, RUN_STATUSES, type RunStatus } from './run-status.ts';

/** `Infinity` lifts a limit. */
export type Limits = z.input<typeof field.limits>;

export interface Task<Agent extends string = string, Workflow extends string = string> {
  /** May be left out where the config has only one. */
  agent?: Agent;
  /** Runs this in place of an agent. */
  workflow?: Workflow;
  /** Text, or data that an agent gets as JSON. */
  input: unknown;
  /** Whom it runs as. `local`, who has no roles, by default. */
  user?: User;
  /** The conversation that it goes on with. */
  session?: string;
  idempotencyKey?: string;
  /** Laid over the config's and the agent's. */
  limits?: Limits;
  /** Aborting it cancels the run. */
  signal?: AbortSignal;
  /** Lets its user approve its calls, as in a test chat. Under `harness.as`, that takes the permission `tools:write`. */
  selfApproval?: boolean;
  whenBusy?: 'queue' | 'join' | 'interrupt' | 'reject';
}

export type StageMove = z.output<typeof stageMove>;

/** Where a run stands among its agent's stages. */
export type Progress = z.output<typeof progress>;

export type { Artifact };

export type Source = z.output<typeof source>;

export interface Run<Output = unknown> extends z.output<typeof run> {
  output?: Output;
  waits: Wait[];
}

type Kinds = typeof WAIT_KINDS;
export type WaitKind = keyof Kinds;

type Subject<Fields extends z.ZodRawShape> = ([keyof Fields] extends [never]
  ? unknown
  : z.output<z.ZodObject<Fields>>) & {
  [Lacking in Exclude<'tool' | 'args' | 'confirm', keyof Fields>]?: undefined;
};

export type Wait = {
  [Kind in WaitKind]: Omit<z.output<typeof anyWait>, 'kind'> & { kind: Kind } & Subject<Kinds[Kind]>;
}[WaitKind];

/** Under `harness.as(user)`, leave out who decides. */
export type Decision = ({ user: User } | { operator: true } | { user?: never; operator?: never }) & {
  note?: string;
  /** Stores the decision and leaves the run to a worker. */
  drive?: false;
  /** The wait's `version` as the person saw it. If it has changed since, the decision is refused. */
  version?: number;
} & (
    | { action: 'approve'; args?: unknown }
    | { action: 'deny' }
    | { action: 'withdraw' }
    | { action: 'retry' }
    | { action: 'resolve'; result: unknown }
  );

/** What a stream yields. */
export type LiveEvent =
  | { type: 'run.started'; runId: string; session: string }
  | { type: 'text.delta'; text: string }
  | { type: 'reasoning.delta'; text: string }
  /** The answer in progress failed and starts again: drop its deltas. */
  | { type: 'text.reset' }
  /** The model has shown nothing for `silentMs`. It comes every ten seconds while that lasts. */
  | { type: 'model.waiting'; model: string; silentMs: number }
  /** The model's answer is whole. Deltas after this belong to the next one. */
  | { type: 'step.finished'; step: number; usage: Usage }
  | { type: 'tool.started'; callId: string; tool: string; args: unknown }
  | { type: 'tool.finished'; callId: string; tool: string; result: string; isError: boolean }
  /** One for each of `run.sources`, after the text. */
  | { type: 'source'; source: Source }
  | { type: 'wait.opened'; wait: Wait }
  /** The last event: the run has ended, waits, or was handed back to the queue. */
  | { type: 'run.finished'; run: Run };

/** What every stream ends with. */
export const lastEventsOf = (run: Run): LiveEvent[] => [
  ...run.sources.map((source) => ({ type: 'source', source }) as const),
  ...run.waits.map((wait) => ({ type: 'wait.opened', wait }) as const),
  { type: 'run.finished', run },
];

export const isLastEvent = ({ type }: LiveEvent): boolean =>
  type === 'source' || type === 'wait.opened' || type === 'run.finished';
