import type { Artifacts, Attachment } from '../base/artifact.ts';
import type { User } from '../base/identity.ts';
import type { Retry, RetryPolicy } from '../base/resilience/retry.ts';
import type { Duration } from '../base/units.ts';
import type { JsonSchema, ToolSpec } from '../models/model.ts';
import type { ApprovalPolicy } from './approval.ts';
import type { OnceOption, OnceRule } from './once.ts';
import type { Guardrail, GuardrailRule, GuardToolKeys } from './rules/types.ts';
import type { RunContext, RunLimits } from './run-context.ts';
import type { CompiledSchema, Infer, Schema } from './schema.ts';
import type { Traffic } from './traffic.ts';

/** What a call does to the world, and so what may be done when its outcome is not known. */
export type Effect = (typeof EFFECTS)[number];
export const EFFECTS = ['read', 'idempotent', 'write'] as const;

export type { Retry, RunContext, RunLimits };

/** The session's exact variables. Values are JSON, and the model sees them all. */
export interface SessionVariables {
  /** A copy. The type is the caller's word. */
  get<Value = unknown>(key: string): Value | undefined;
  all(): Record<string, unknown>;
  /** What the model has pinned, which is no more to be trusted than its arguments. */
  pinned(): Record<string, string>;
  /** Takes effect at once, even if the call fails afterwards. */
  set(key: string, value: unknown): void;
  delete(key: string): void;
}

export interface CallContext {
  /** Aborts at the call's deadline and, for a read, when the run is cancelled. */
  readonly signal: AbortSignal;
  /** When this try is given up, in milliseconds since 1970. It must not take effect after that. */
  readonly deadlineMs: number;
  /** The same for every try of one call, in any process. Pass it to the receiver. */
  readonly idempotencyKey: string;
  /** This try's W3C trace context, to pass on. It is there when the run is traced or came with one. */
  readonly traceparent?: string;
  readonly user: User;
  readonly runId: string;
  readonly session: string;
  readonly run: RunContext;
  /** Unique in the session. */
  readonly callId: string;
  /** Lets whoever holds it settle this call once, through `harness.callback`. */
  readonly callbackToken: string;
  /** The user's own token, from the config's `credentials`. If there is none the run waits, so ask before acting. */
  credential(name: string): Promise<string>;
  /** The user's answer to the question that this call last asked, as an MCP tool may, and what was kept with it. */
  readonly reply?: { answer: unknown; state: unknown };
  /** Stores files, and reads those of this user. */
  readonly artifacts: Artifacts;
  /** The session's variables, which are never summarised. */
  readonly state: SessionVariables;
  /** The session's latest 100 attachments, oldest first. */
  readonly attachments: readonly Attachment[];
  /** The text as a model will see it. Call it before you cut a text, or half a value may go unrecognised. */
  mask(text: string): string;
}

export type Reconciliation = { happened: true; result?: unknown } | { happened: false };

/** Where a trusted argument comes from. */
export type Binding =
  | `user.${'id' | 'tenant' | 'roles' | `claims.${string}`}`
  | 'session'
  | ((from: { user: User; session: string }) => unknown);

export type Approval<Args> = {
  /** Asks only when this is true, or throws. */
  when?(args: Args, call: CallContext): boolean | Promise<boolean>;
  /** A permission that the approver needs besides `waits:decide`. */
  by?: string;
  /** A tool's approval expires after 24 hours by default. */
  expires?: Duration;
  /** The model is told "pending" and the conversation goes on. The outcome starts a new turn. */
  background?: boolean;
  /** Lets the user who asked approve, if they have the permissions. */
  self?: boolean;
  /** Asks the user themselves, who needs no permission. With `by` or `count`, staff are asked after that. */
  confirm?: boolean;
  /** How many different people must approve. One by default. */
  count?: number | ((args: Args) => number);
  /** Fires `onWait` again each time that this has passed. */
  remind?: Duration;
  /** After this time, those with the permission `by` may decide too, and an alert is raised. */
  escalate?: {
    /** How long the first approvers have. */
    after: Duration;
    /** The permission that is then enough. */
    by: string;
  };
};

/** An unknown object when the schema's type says nothing. */
type ArgsOf<S> = unknown extends Infer<S> ? Record<string, unknown> : Infer<S>;

export interface ToolDefinition<
  Args = never,
  Name extends string = string,
  Alias extends string = string,
> extends GuardToolKeys {
  /** What agents list and the model calls. It may be any text: a provider that refuses it gets a legal form. */
  name: Name;
  /** Tells the model what it does and when to use it. */
  description: string;
  /**
   * Its arguments, as an object. A call that does not fit is not run. JSON Schema is 2020-12, or draft 7 by `$schema`.
   * A `null` for an optional field counts as leaving it out. A date in a Zod, Valibot or ArkType schema is offered as
   * ISO 8601 text and arrives as a `Date`.
   */
  inputSchema: Schema;
  /** Whether a call is safe to repeat. After a crash, a `write` is never repeated blindly. */
  effect: Effect;
  /** A string result reaches the model as it is, anything else as JSON. Dates become ISO 8601, and bigints text. */
  execute(args: Args, call: CallContext): unknown;
  /**
   * Finds out whether a call with an unknown outcome took effect. If it throws, a person is asked. "It did not" counts
   * only once the try has thrown or its deadline has passed.
   */
  reconcile?(args: Args, call: CallContext): Reconciliation | Promise<Reconciliation>;
  /**
   * A result that does not fit is kept from the model. What the schema makes of it is the result. A read that misses it
   * has failed, and any other call counts as done.
   */
  outputSchema?: Schema;
  /**
   * For each try: a duration, or `query` (15 s), `compute` (30 s), `side-effect` (20 s) or `integration` (45 s). 30 s
   * by default, and 8 s in the sandbox.
   */
  timeout?: Duration | keyof typeof TIMEOUT_PRESETS_MS;
  /**
   * Such as `'10/minute'`, for all users together, in each process or with `redis` in the fleet. Users take turns, and
   * a call that would wait over a minute fails without its fallback.
   */
  rateLimit?: string;
  /** How many calls this process runs at once. Up to 1,000 more may wait. */
  concurrency?: number;
  /** After `failures` in a row (5), calls go straight to the fallback until a try after `rest` (1 s, doubling) works. */
  breaker?:
    | boolean
    | {
        /**
         * How many timeouts or transient faults in a row open it. 5 by default. Refusals do not count, so one user's
         * wrong calls cannot open it.
         */
        failures?: number;
        /** The first pause before a try is let through. 1 s by default. */
        rest?: Duration;
      };
  /**
   * How long a read's result answers the same call of the same user. `true` is a minute. That user's next write drops
   * it. Do not cache a tool whose result depends on the session.
   */
  cache?: boolean | Duration;
  /** Laid over the config's. A write is tried again only if nothing happened. */
  retry?: Retry;
  /** The tool that gets the same arguments when this one has surely failed. The agent need not list it. */
  fallback?: string;
  /** A business key: at most one call with it succeeds in a tenant, across all users, sessions and workers. */
  once?: OnceOption<Args, CallContext>;
  /** Lets a model make the same write again. It does not lift `once`. */
  repeatable?: boolean;
  /** The user needs all of them. */
  permissions?: readonly string[];
  /** Shuts out the user `local`. */
  authRequired?: boolean;
  /**
   * Arguments that are hidden from the model and filled from the caller's identity. A call is refused if one has no
   * value.
   */
  bind?: Readonly<Record<string, Binding>>;
  /** Has a person approve each call before it runs. */
  approval?: boolean | Approval<Args>;
  /** Right arguments. The first is shown to a model that got them wrong. */
  examples?: readonly Record<string, unknown>[];
  /** Other names that reach this tool, such as the one that it had before. */
  aliases?: readonly Alias[];
  /** An agent can list `tag:NAME`. Tags also help search, and choose among endpoints. */
  tags?: readonly string[];
  /** Guardrails on each call's arguments. */
  rules?: readonly Guardrail<Args>[];
}

export function defineTool<const S extends Schema, const Name extends string, const Alias extends string = never>(
  definition: ToolDefinition<ArgsOf<S>, Name, Alias> & { inputSchema: S },
): ToolDefinition<ArgsOf<S>, Name, NoInfer<Alias>> {
  return definition;
}

/** The names and aliases of a tool, or of a list of them. A path or a source such as `mcp` may hold any. */
export type ToolName<Tools> = Tools extends readonly (infer Each)[] ? EntryName<Each> : EntryName<Tools>;

type EntryName<Entry> = Entry extends { name: infer Name extends string }
  ? Name | ('aliases' extends keyof Entry ? AliasIn<Entry['aliases']> : never)
  : string;
type AliasIn<List> = List extends readonly (infer Alias extends string)[] ? Alias : never;

/** `Name` fits this if it is one of `Names`, or if it is no literal and so cannot be checked. */
export type Known<Name extends string, Names extends string> =
  | Names
  | (Record<never, never> extends Record<Name, true> ? Name : never);

/** A tool as the runtime uses it, whatever its kind. */
export interface Tool
  extends
    GuardToolKeys,
    Pick<
      ToolDefinition<unknown>,
      | 'name'
      | 'effect'
      | 'execute'
      | 'reconcile'
      | 'fallback'
      | 'repeatable'
      | 'permissions'
      | 'authRequired'
      | 'bind'
      | 'examples'
      | 'aliases'
      | 'tags'
    > {
  /** Without the bound arguments. */
  spec: ToolSpec;
  validate: CompiledSchema['validate'];
  /** Gives the result as the output schema reads it, or throws. */
  checkOutput?(value: unknown): Promise<unknown>;
  outputJsonSchema?: JsonSchema;
  /** `function`, or the key that declared it, such as `http` or `mcp`. */
  kind?: string;
  traffic?: Traffic<CallContext>;
  /** A digest of the definition. An approval holds for one revision only. */
  revision?: string;
  timeoutMs: number;
  retry: RetryPolicy;
  approval?: Pick<Approval<unknown>, 'when' | 'background'> & ApprovalPolicy & { expiresMs: number };
  rules?: readonly GuardrailRule[];
  /** A call must hold the keys of all of them. */
  once?: readonly OnceRule<CallContext>[];
  /** For Longrein's own tools, whose arguments stay with a model. */
  keepsPlaceholders?: true;
  /** It runs another agent. Running it again joins that run, so it is scheduled as a read, though its child may write. */
  delegates?: true;
  /** The workflow that it runs. */
  workflow?: string;
  /** With `false`, a workflow's call that has surely failed is settled as failed, and nobody is asked. */
  escalates?: boolean;
  /** What is wrong with a result that came by callback, if anything. */
  findFault?(result: unknown): Promise<string | undefined>;
  /** Made for one step of a workflow, and named by its key. */
  isStep?: true;
}

export const DEFAULT_TIMEOUT_MS = 30_000;
export const TIMEOUT_PRESETS_MS = { query: 15_000, compute: 30_000, 'side-effect': 20_000, integration: 45_000 };
export const DEFAULT_APPROVAL_MS = 86_400_000;
