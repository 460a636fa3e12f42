import type { User } from '../../base/identity.ts';

/** `operator` is trusted code or the command line; `system` is Longrein itself. */
export type Actor = Pick<User, 'id' | 'tenant'> | 'operator' | 'system';

/** One thing that was done or tried. It leaves the store in exports, so it holds names and never content. */
export type AuditEntry = {
  who: Actor;
  /** Such as `tool.call`, `wait.decide` or `prompt.change`. */
  action: string;
  /** The name or id of what was acted on. */
  object: string;
  /** Such as `allowed`, `done` or `failed`. `refused` counts towards alerts. */
  verdict: string;
  /** Why it was refused or failed, masked. On an allowed call, the bound arguments that the model tried to set. */
  reason?: string;
  /** The kinds of sensitive data that were touched. */
  sensitive?: string[];
  /** The tiers of the memories that were read. */
  tiers?: string[];
  /** Whose data it was, if not that of `who`. */
  subject?: Pick<User, 'id' | 'tenant'>;
  runId?: string;
};

/** An entry as it is exported. */
export type AuditRecord = AuditEntry & {
  /**
   * `JOURNAL/SEQ/N`. The same in every export, so a receiver can drop repeats. After retention or a restore it can be
   * given out again, with another `at`.
   */
  id: string;
  /** UTC, to the microsecond. */
  at: string;
  session?: string;
  /** The agent or workflow that acted for `who`. */
  via?: string;
  callId?: string;
  /** A call's arguments as JSON, masked. Only on request. */
  arguments?: string;
};

/** An event in a journal that belongs to no session. */
export type TrailEvent = { type: 'audit.entered'; atMs: number; entry: AuditEntry & Partial<AuditRecord> };
