import type { Artifact } from '../../base/artifact.ts';
import type { User } from '../../base/identity.ts';
import type { Route } from '../../models/gateway.ts';
import type { Delta, ModelAnswer, ModelError, ModelRequest, WholeCall } from '../../models/model.ts';
import type { Checked } from '../../tools/arguments.ts';
import type { CallContext, Tool } from '../../tools/tool.ts';
import type { AcceptedTask, CallResult, Child, Ending, JournalEvent, CallState } from './events.ts';
import type { Session } from './session.ts';

type Awaitable<T> = T | Promise<T>;

/** Hears each call of an answer as soon as it is whole. `onFailure` voids the calls so far. */
export type CallListener = { onCall(call: WholeCall): void; onFailure(): void };

/** One request to the models. */
export type Question = {
  /** `'step'` for the agent's own turn; anything else, such as `'summary'`, is asked on the side. */
  purpose: string;
  routes: readonly Route[];
  request: ModelRequest;
  /** `text.reset` voids the deltas so far. */
  onDelta: (delta: Delta | { type: 'text.reset' }) => void;
  /** To be awaited before the request is used. It throws if the request is to be made anew. */
  confirm?: () => Promise<void>;
  /** Starts reads while the model writes. Middleware that may change, drop or distrust the answer's calls leaves it out. */
  early?: CallListener;
};

/** `blanked`: the model wrote text, and a hook took it all out. */
export type Answer = ModelAnswer & { model: string; blanked?: true };

export type Admitted = Checked & {
  tool: Tool;
  fingerprint: string;
  /** Middleware wants a person's yes first. One yes covers the call, whoever asked. */
  ask?: { kind: 'approval' | 'review'; message: string };
  /**
   * Middleware wants the session's user to confirm the call, or staff if the run is unattended. That comes before `ask`
   * and the tool's `approval`, and replaces neither. It may be set again for a confirmed call, and is then passed over.
   */
  confirm?: { message: string; details?: unknown };
};

/** What a run's plan is made from. */
export type PlanDraft = {
  instructions: string;
  tools: readonly Tool[];
  /** The parts of the instructions that are the same for every user. */
  staticTexts?: readonly string[];
  /** The instructions stand in for the agent's versioned prompt too. */
  replacesPrompt?: true;
};

/**
 * The points at which a plug-in joins a run. Middleware is listed from the user's side to the model's, and runs in that order.
 * Each may append its own events, and may end the run by throwing a `Halt`.
 * `Scope` is always the `RunScope`, which in turn holds the middleware.
 */
export interface MiddlewareOf<Scope> {
  /** This process is claiming the task's session, and will probably drive it. What is read now overlaps that claim. */
  prefetch?(task: AcceptedTask): void;
  /** After `onTaskStart`. Returns the input, changed or not. `task` is the run's own, or one whose message joins it. */
  input?(scope: Scope, input: unknown, task: AcceptedTask): Awaitable<unknown>;
  /** Another agent has taken the run over, and is about to answer `message`, the user's last. Returns it, changed or not. */
  handedOver?(scope: Scope, message: string): Awaitable<string>;
  /** Once for each run of an agent. The result is journaled as its plan. */
  plan?(scope: Scope, draft: PlanDraft): Awaitable<PlanDraft>;
  /**
   * The tools to offer now. It must follow from the state alone; a tool that is left out can still be called. The
   * agent's `own`, for its colleagues, workflows and moves, are added afterwards.
   */
  tools?(scope: Scope, offered: readonly Tool[], own: readonly Tool[]): readonly Tool[];
  /** The models for the agent's next step. */
  routes?(scope: Scope, routes: readonly Route[]): readonly Route[];
  /** Before each step's request is made from the history, and again with the `refusal` if a model finds it too long. It may shorten the history. */
  fit?(
    scope: Scope,
    step: { agent: string; routes: readonly Route[]; front: Omit<ModelRequest, 'messages'> },
    refusal?: ModelError,
  ): Awaitable<void>;
  /** Around every request to a model. */
  ask?(scope: Scope, question: Question, next: (question: Question) => Promise<Answer>): Promise<Answer>;
  /** A call's arguments as text, before they are parsed, bound and validated. */
  arguments?(scope: Scope, call: CallState, tool: Tool, text: string): Awaitable<string | CallResult>;
  /** After validation and `onToolCall`, before approval. Lets the call through, settles it, or asks a person. */
  admit?(scope: Scope, call: CallState, admitted: Admitted): Awaitable<Admitted | CallResult>;
  /** Just before a try starts. It may sleep, and may settle the call without running it. */
  beforeStart?(scope: Scope, call: CallState, admitted: Admitted): Awaitable<CallResult | undefined>;
  /** Further fields of the `call` that a tool is given. */
  callFields?(scope: Scope, call: CallState): Partial<CallContext>;
  /** A tool's result, before it is journaled. If this throws, the call still counts as done. */
  result?(scope: Scope, call: CallState, tool: Tool, result: CallResult): Awaitable<CallResult>;
  /** A child is about to start. The middleware may add to its task. */
  delegate?(scope: Scope, task: AcceptedTask): void;
  /** A child has ended, and its answer is about to become the call's result. */
  childEnded?(scope: Scope, child: Child): Awaitable<void>;
  /** The try that `beforeStart` was asked about has ended, or never started. */
  afterTry?(scope: Scope, call: CallState): void;
  /** What people are shown of a value: a wait's message and arguments, a live event, a hook's `result`. A reply is for the session's `owner`. */
  show?<T>(session: Pick<Session, 'state'>, value: T, reader?: 'owner'): T;
  /** The files that the user has sent in the session, for an approver to open. */
  files?(scope: Scope): Artifact[];
  /**
   * A value that a model wrote, as trusted code is to get it: with real values in place of placeholders. With `refuse`
   * it is the run's output, and `refuse` is told what keeps it from being delivered.
   */
  restore?<T>(session: Session, value: T, refuse?: (issue: string) => void): T;
  /** The last word on how a run ends. */
  ending?(scope: Scope, ending: Ending): Ending;
  /** Every event that this process appends, once folded and before it is committed. It must be quick and not throw. */
  observe?(session: Session, event: JournalEvent): void;
  /** The session is about to be deleted, and can still be read. */
  beforeDelete?(sessionId: string): Promise<void>;
  /** The session has been deleted, and so must be all that the plug-in keeps for it. */
  forgetSession?(sessionId: string): Promise<void>;
  /** The user with this pseudonym has been erased from the store, and so must be from wherever else they are kept. */
  forgetUser?(owner: string): Promise<void>;
  /** All that the plug-in keeps of this user, for `harness.export`. */
  exportUser?(user: User): AsyncIterable<ExportedFile>;
}

/** A file in a user's export. A `path` that is a list is joined, and its parts may be any text. */
export type ExportedFile = { path: string | readonly string[] } & ({ json: unknown } | { data: Uint8Array | string });

/** For each point, the handlers that exist, so that the hot path loops over no others. */
export type MiddlewareStack<Scope> = {
  readonly [Point in keyof MiddlewareOf<Scope>]-?: readonly NonNullable<MiddlewareOf<Scope>[Point]>[];
};

export function stack<Scope>(middleware: readonly MiddlewareOf<Scope>[]): MiddlewareStack<Scope> {
  type Middleware = MiddlewareOf<Scope>;
  const at = <Point extends keyof Middleware>(point: Point) =>
    middleware.flatMap((each) => each[point]?.bind(each) ?? []) as NonNullable<Middleware[Point]>[];
  return {
    prefetch: at('prefetch'),
    input: at('input'),
    handedOver: at('handedOver'),
    plan: at('plan'),
    tools: at('tools'),
    fit: at('fit'),
    ask: at('ask'),
    arguments: at('arguments'),
    admit: at('admit'),
    beforeStart: at('beforeStart'),
    callFields: at('callFields'),
    result: at('result'),
    delegate: at('delegate'),
    childEnded: at('childEnded'),
    afterTry: at('afterTry'),
    show: at('show'),
    files: at('files'),
    restore: at('restore'),
    ending: at('ending'),
    observe: at('observe'),
    beforeDelete: at('beforeDelete'),
    routes: at('routes'),
    forgetSession: at('forgetSession'),
    forgetUser: at('forgetUser'),
    exportUser: at('exportUser'),
  };
}
