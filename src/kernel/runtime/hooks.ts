import { messageOf, type Problem } from '../../base/errors.ts';
import { deepFreeze, isRecord } from '../../base/json.ts';
import type { Log } from '../../base/log.ts';
import type { Message } from '../../base/messages/message.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import type { ModelSettings, Usage } from '../../models/model.ts';
import type { Effect, RunContext } from '../../tools/tool.ts';
import { isDryRun } from './dry-runs.ts';
import type { Run, Wait } from './run.ts';
import type { Reply } from './talk/events.ts';

type Subjects = {
  /** Before a run's first step. */
  onTaskStart: { input: unknown };
  /** Before each model call. Changes hold for that request only. */
  beforeModelInvoke: {
    instructions: string;
    messages: readonly Message[];
    tools: readonly string[];
    settings: ModelSettings;
  };
  /** After each answer, before it is journaled or shown. */
  afterModelOutput: { text: string; calls: readonly { name: string; arguments: string }[]; usage: Usage };
  /** After a call's arguments are validated, before approval. */
  onToolCall: { tool: string; effect: Effect; callId: string; args: unknown };
  /** When a call has surely failed, after its retries and its fallback. `message` is what the model is told. */
  onToolError: { tool: string; callId: string; args: unknown; error: unknown; message: string };
  /**
   * When the request does not fit the model's window. Changed `messages` replace the model's history. `error.code` is
   * `context_filling` at the threshold, and `context_too_long` after a provider's refusal.
   */
  onContextOverflow: { messages: readonly Message[]; error: Problem };
  /** Before a pause that a rate limit asks for. `delayMs` can be lengthened. */
  onRateLimit: { model?: string; tool?: string; delayMs: number };
  /** Before any text is shown to the user. `final` is false for text that comes with tool calls. */
  beforeResponseRender: { text: string; output?: unknown; final: boolean };
  /** After a run has ended and that is committed. */
  onTaskComplete: { result: Run };
  /** After a wait is committed; at least once. */
  onWait: { wait: Wait };
};

const CHANGEABLE = {
  onTaskStart: ['input'],
  beforeModelInvoke: ['instructions', 'messages', 'tools', 'settings'],
  afterModelOutput: ['text', 'calls'],
  onToolCall: ['args'],
  onToolError: ['message'],
  onContextOverflow: ['messages'],
  onRateLimit: ['delayMs'],
  beforeResponseRender: ['text', 'output'],
  onTaskComplete: [],
  onWait: [],
} as const satisfies { [Name in keyof Subjects]: (keyof Subjects[Name])[] };

export type HookName = keyof Subjects;
type Watching = 'onTaskComplete' | 'onWait';
type Guarding = Exclude<HookName, Watching>;

export const HOOK_NAMES = Object.keys(CHANGEABLE) as HookName[];

/** A hook that never returned would hold the session, its caller and `close` for ever. */
export const HOOK_TIMEOUT_MS = 30_000;

export type HookInput<Name extends HookName> = Subjects[Name] & { run: RunContext };

type Answer<Name extends HookName> =
  | void
  | { refuse: string }
  | Partial<Pick<Subjects[Name], Extract<(typeof CHANGEABLE)[Name][number], keyof Subjects[Name]>>>;

export type Hooks = {
  [Name in HookName]?: (
    input: HookInput<Name>,
  ) => Name extends Watching ? unknown : Answer<Name> | Promise<Answer<Name>>;
} & {
  /** After a message to the user is committed; at least once, and in order. It may belong to no run. */
  onReply?: (reply: Reply) => unknown;
};

export class Refusal {
  readonly hook: HookName;
  readonly reason: string;

  constructor(hook: HookName, reason: string) {
    this.hook = hook;
    this.reason = reason;
  }
}

/** Runs the configured hooks in order, each on what the one before made of the subject. */
export class HookRunner {
  readonly #sets: Hooks[] = [];
  readonly #present = new Set<HookName>();
  readonly #log: Log;

  constructor(sets: readonly Hooks[], log: Log) {
    for (const set of sets) this.add(set);
    this.#log = log;
  }

  add(set: Hooks): void {
    this.#sets.push(set);
    for (const name of HOOK_NAMES) if (set[name]) this.#present.add(name);
  }

  has(name: HookName): boolean {
    return this.#present.has(name);
  }

  /** A hook that throws refuses. Its error is logged and not passed on, since it may hold what the hook guards. */
  async guard<Name extends Guarding>(
    name: Name,
    subject: Subjects[Name],
    run: RunContext,
    signal: AbortSignal,
  ): Promise<Subjects[Name] | Refusal> {
    const input: Record<string, unknown> = { ...subject, run };
    // They are the session's own, and come unfrozen from a snapshot.
    if ('messages' in subject) subject.messages.forEach(deepFreeze);
    for (const set of this.#sets) {
      let reply: unknown;
      try {
        reply = await unlessAborted(call(set, name, input), signal);
      } catch (error) {
        signal.throwIfAborted();
        this.#logThrow(name, run, error);
        return new Refusal(name, `the ${name} hook failed`);
      }
      if (!isRecord(reply)) continue;
      if (reply.refuse !== undefined && reply.refuse !== false) return new Refusal(name, messageOf(reply.refuse));
      for (const field of CHANGEABLE[name]) if (reply[field] !== undefined) input[field] = reply[field];
    }
    return input as Subjects[Name];
  }

  /** Returns whether every hook returned. One that throws is logged, and the others still run. */
  async notify<Name extends Watching>(name: Name, subject: Subjects[Name], run: RunContext): Promise<boolean> {
    if (isDryRun(run)) return true;
    let allReturned = true;
    for (const set of this.#sets) {
      try {
        await call(set, name, { ...subject, run });
      } catch (error) {
        allReturned = false;
        this.#logThrow(name, run, error);
      }
    }
    return allReturned;
  }

  #logThrow(name: HookName, run: RunContext, error: unknown): void {
    this.#log({
      level: 'error',
      code: 'hook_failed',
      message: `${name} threw: ${messageOf(error)}`,
      runId: run.id,
      error,
    });
  }
}

const call = (set: Hooks, name: HookName, input: object): unknown =>
  (set as Record<string, ((input: object) => unknown) | undefined>)[name]?.(input);
