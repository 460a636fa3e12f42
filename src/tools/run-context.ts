import type { User } from '../base/identity.ts';
import type { Usage } from '../models/model.ts';

/** A run's limits. An absent one is lifted. `time` is active time in milliseconds, and `cost` is in USD. */
export type RunLimits = Partial<
  Record<'steps' | 'time' | 'toolCalls' | 'toolCallsPerMinute' | 'repeats' | 'tokens' | 'cost', number>
>;

/** One run as hooks and tools see it. */
export interface RunContext {
  readonly id: string;
  readonly session: string;
  readonly agent?: string;
  readonly workflow?: string;
  readonly user: User;
  readonly roles: readonly string[];
  /** The names of the tools that this run may call. */
  readonly tools: readonly string[];
  /** When the run's active time is used up if it goes on without a pause, in milliseconds since 1970. */
  readonly deadlineMs: number;
  readonly limits: Readonly<RunLimits>;
  /** What has been spent so far. */
  readonly usage: Usage;
  readonly steps: number;
  readonly sessionLifetime: { readonly startedAtMs: number; readonly runs: number };
  /** 32 hex digits, as in a W3C `traceparent`. */
  readonly traceId: string;
  /** Adds a note to the run's sealed record. */
  note(text: string, data?: unknown): void;
}
