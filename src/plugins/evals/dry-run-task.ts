import { isDryRun } from '../../kernel/runtime/dry-runs.ts';
import type { AcceptedTask, CallResult, AnyEvent } from '../../kernel/runtime/events.ts';

export type DryRun = {
  /** Writes that have no result here really run. */
  writes?: boolean;
  instructions?: string;
  model?: string;
  /** By tool, what it is to return. */
  results?: Record<string, unknown>;
  /** By key, the results of a workflow's steps. */
  steps?: Record<string, CallResult>;
  /** The original's calls, in order. */
  recorded?: { fingerprint: string; result: CallResult; effects: AnyEvent[] }[];
};

/** `rehearsal` is set on a fork and on an eval's run. */
export type DryRunTask = AcceptedTask & { rehearsal?: DryRun };

/** By session, the cases that this process plays. Each of their turns gets the case's results. */
export const casesInPlay = new Map<string, DryRun>();

/** Whatever follows in a dry run's session, such as a background call that is approved later, may not write either. */
export const dryRunOf = ({ rehearsal, session }: DryRunTask): DryRun | undefined =>
  rehearsal ?? (isDryRun({ session }) ? (casesInPlay.get(session) ?? {}) : undefined);
