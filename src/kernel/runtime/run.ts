// What callers see of runs and waits, and what they send.
import type { Artifact } from '../../base/artifact.ts';
import type { Problem } from '../../base/errors.ts';
import type { Usage } from '../../models/model.ts';
import type { User } from '../../base/identity.ts';
import type { Duration } from '../../base/units.ts';

export const RUN_STATUSES = ['queued', 'running', 'waiting', 'completed', 'stopped', 'failed', 'cancelled'] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

export const hasEnded = (status: RunStatus): boolean =>
  status !== 'queued' && status !== 'running' && status !== 'waiting';

/** The run needs nobody to drive it. */
export const isAtRest = (status: RunStatus): boolean => status !== 'queued' && status !== 'running';

/** `Infinity` lifts a limit. */
export type Limits = {
  /** Model calls. 15 by default. */
  steps?: number;
  /** Active time: waiting and downtime do not count. 10 minutes by default. */
  time?: Duration;
  /** Past it, a person is asked. 50 by default. */
  toolCalls?: number;
  /** For each tool. Past it, the run is slowed. 30 by default. */
  toolCallsPerMinute?: number;
  /** The same call with the same result. 3 by default. */
  repeats?: number;
  /** Tokens in and out, over all of a run's model calls. Unlimited by default. */
  tokens?: number;
  /** In USD. */
  cost?: number;
};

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
  whenBusy?: 'queue' | 'interrupt' | 'reject';
}

export type StageMove = { from?: string; to: string; reason: string; at: string };

/** Where a run stands among its agent's stages. */
export type Progress = {
  done: string[];
  /** The stages that can still be reached and have not been visited. */
  pending: string[];
  /** The session's `state`. */
  variables: Record<string, unknown>;
  /** Calls of this run that failed or were refused. */
  errors: number;
  /** When its active time is used up, if it goes on without a pause. */
  deadline?: string;
  moves: StageMove[];
};

export type { Artifact };

export interface Run<Output = unknown> {
  id: string;
  session: string;
  agent?: string;
  workflow?: string;
  user: Pick<User, 'id' | 'tenant'>;
  input: unknown;
  /** The last answer's text. */
  text: string;
  output?: Output;
  status: RunStatus;
  steps: number;
  waits: Wait[];
  artifacts: Artifact[];
  error?: Problem;
  usage: Usage;
  traceId: string;
  version?: string | number;
  /** The revision of the config under which it last went on. Its events show any earlier ones. */
  revision?: string;
  /** When a delayed task is to start. */
  startsAt?: string;
  /** The run that delegated this one. */
  parentRunId?: string;
  /** The run's session holds sensitive values. */
  sensitive?: true;
  /** For an agent with stages. */
  stage?: string;
  progress?: Progress;
  /** ISO 8601. */
  createdAt: string;
  endedAt?: string;
}

export type WaitKind = Wait['kind'];

type WaitOf<Kind extends string, Subject> = Subject & {
  id: string;
  runId: string;
  session: string;
  user: Pick<User, 'id' | 'tenant'>;
  kind: Kind;
  message: string;
  actions: Decision['action'][];
  /** The call that waits. */
  callId?: string;
  /** The conversation has gone on, and the outcome will start a new turn. */
  background?: true;
  createdAt: string;
};

export type Wait =
  | WaitOf<'approval', { tool: string; args: unknown; expiresAt?: string; by?: string }>
  | WaitOf<'unknown-outcome', { tool: string; args: unknown; idempotencyKey: string }>
  | WaitOf<'review', { tool?: string; args?: unknown; expiresAt?: string; by?: string }>
  | WaitOf<'authorization', { tool: string; args?: undefined; credential: string }>
  | WaitOf<'callback', { tool: string; args: unknown; expiresAt?: string }>
  | WaitOf<'timer', { tool: string; args?: undefined; expiresAt: string }>
  | WaitOf<'limit', { tool?: undefined; args?: undefined }>
  | WaitOf<'escalation', { tool: string; args?: unknown }>;

/** Under `harness.as(user)`, leave out who decides. */
export type Decision = ({ user: User } | { operator: true } | { user?: never; operator?: never }) & {
  note?: string;
  /** Stores the decision and leaves the run to a worker. */
  drive?: false;
} & (
    | { action: 'approve'; args?: unknown }
    | { action: 'deny' }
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
  | { type: 'wait.opened'; wait: Wait }
  /** The last event: the run has ended, waits, or was handed back to the queue. */
  | { type: 'run.finished'; run: Run };
