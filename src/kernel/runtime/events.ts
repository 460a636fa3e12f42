// The journal's events. They are stored as JSON, so a released shape may gain optional fields but never change.
import type { Artifact } from '../../base/artifact.ts';
import type { Problem } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { FilePart, Message, Reasoning, ToolCall } from '../../base/messages/message.ts';
import type { ModelAnswer, ModelSettings, Usage } from '../../models/model.ts';
import type { Decision as RoutingDecision } from '../../models/routing.ts';
import type { Effect, RunLimits } from '../../tools/tool.ts';
import type { EffectOutcome } from '../journal/effects.ts';
import type { Decision, WaitKind } from './run.ts';
import type { StaffMessage, TalkEvent } from './talk/events.ts';

/** A plug-in may add optional fields of its own, which are journaled with it. */
export interface AcceptedTask {
  runId: string;
  session: string;
  kind: 'agent' | 'workflow';
  name: string;
  input: unknown;
  user: User;
  limits: RunLimits;
  traceId: string;
  createdAtMs: number;
  /** A workflow's, which the run keeps across deploys. */
  version?: string | number;
  priority?: number;
  startAtMs?: number;
  /** The config's, when the task came or the run last went on. */
  revision?: string;
  /** The time of the backup in which it was unfinished. */
  restoredFrom?: string;
  /** Its idempotency keys do not depend on the order of its calls. A task of format 1 keeps its numbered ones. */
  stableKeys?: true;
  /** A schedule or an event started it, so its user is not there to confirm a call. */
  unattended?: true;
  /** Set on a run that another has delegated. */
  parent?: { sessionId: string; runId: string; callId: string; depth: number; root?: string; turn?: string };
  /** The input is outside text, or these fields of it are. */
  untrusted?: true | readonly string[];
  /** What brought that text or, for a delegated run, what had brought outside text to its parent. */
  untrustedBy?: string;
  /** The agents above a delegated run whose guardrails hold for its calls. */
  guardedBy?: string[];
  /** Its memories are kept apart from the user's others, with those of this name. */
  memoryScope?: string;
  /** It was sent with `whenBusy: 'join'`. False once it has tried, and must have a run of its own. */
  joins?: boolean;
  /** Set on the run that answers what a hold has left unanswered. */
  afterHold?: true;
  /** Its input was an earlier run's, and had to wait for a review. These are the verdicts on it so far. */
  reviews?: [key: string, verdict: Verdict & { subject: unknown }][];
  /** Set on a run that takes up a background call whose wait has closed. */
  followUp?: { call: CallState; wait: OpenedWait; verdict: Verdict; child?: Child };
  /** The runs that such a call has been in. */
  earlierRuns?: string[];
  /** Its user may approve its calls, as in the console's test chat. */
  selfApproval?: true;
  /** A child's is its parent's. */
  reason?: Reason;
}

/** Why a person is asked, as they are shown it: the last words of the user and of the agent, and the user's files. */
export type Reason = { user: string; agent?: string; files?: Artifact[] };

/** An agent's config as it holds for one user. `revision` covers the tools' definitions and the settings too. */
export type Plan = { revision: string; instructions: string; tools: string[] };

/** A delegated run, and the part of its parent's budget that is set aside for it. */
export type Child = {
  agent: string;
  runId: string;
  session: string;
  sessionId: string;
  tokens?: number;
  cost?: number;
};

/** Our count of one request's tokens, and the provider's. */
export type Measurement = { estimated: number; reported: number };

export type Ending = {
  status: 'completed' | 'stopped' | 'failed' | 'cancelled';
  error?: Problem;
  /** A workflow's result. */
  text?: string;
  output?: unknown;
  /** A person holds the session. */
  held?: true;
  /** The task's message went into that run. */
  joinedRunId?: string;
};

export interface CallResult {
  /** Anything but `ok`, `duplicate` and `pending` is an error to the model. */
  outcome: 'ok' | 'duplicate' | 'pending' | 'invalid' | 'refused' | 'dropped' | 'failed' | 'unrecordable';
  content: string;
  /** Images that the tool returned. */
  files?: FilePart[];
  /** How to get the tool's value back from `content`. Absent for JSON. */
  encoding?: 'text' | 'none';
  /** It already holds placeholders in place of sensitive values. */
  masked?: true;
  /** The refusal is over the call's `once` key. */
  onceKey?: 'missing' | 'used' | 'held';
}

/**
 * proposed ─▶ started ─▶ settled
 *   ▲  │       │  ▲ └──▶ doubted ─▶ held (unknown outcome), ready or settled
 *   │  ▼       ▼  │
 *   held       ready (for another try)
 *
 * A call that parks is held too. A callback makes it `answered`, until its result has been through the middleware.
 */
export type Phase = 'proposed' | 'held' | 'ready' | 'started' | 'doubted' | 'answered' | 'settled';

/** A key that a write must hold while it runs: a `once` key's pseudonym, or one that stands for this write in this turn. */
export type EffectKey = {
  id: string;
  withinMs?: number;
  /** The arguments that it is made of. */
  fields?: readonly string[];
  ofTurn?: true;
  /** The key was free, and is taken as this generation. */
  take?: number;
};

/** A write's entry in the effect ledger. */
export type LedgerEntry = {
  id: string;
  runId: string;
  user: Pick<User, 'id' | 'tenant'>;
  atMs: number;
  keys: EffectKey[];
  argsDigest?: string;
  outcome?: EffectOutcome;
};

/** The write that a call repeats: one of this turn, of an earlier turn of the session, or with its `once` key. */
export type Earlier = { fingerprint: string; atMs: number; rule: 'turn' | 'session' | 'once' };

/** One call of a program. `write` describes it to the model, unless it only reads. */
export type ProgramStep = { what: string; write?: string; result?: CallResult; remark?: string; atMs?: number };

/** A program's calls by key, and the keys in the order in which they finished. */
export type ProgramState = { steps: Record<string, ProgramStep>; finished: string[] };

/** The call as the model or the workflow made it, and how far it has come. */
export type CallState = ToolCall & {
  /** `name`, until a fallback takes over. */
  tool: string;
  /** Its place among the run's calls, from 1. */
  ordinal: number;
  /** And among the session's. */
  number?: number;
  phase: Phase;
  /** The program that made it, and its key there. */
  parent?: { id: string; key: string; onlyReads?: true };
  /** The calls that it has made, if it is a program. */
  program?: ProgramState;
  cutOff?: true;
  screened?: true;
  approved?: 'as-asked' | 'edited';
  approvedTerms?: string;
  approvedBy?: Verdict['by'][];
  /** How many gave its latest approval. */
  approvals?: number;
  confirmedTerms?: string;
  /** Set when the call began in an earlier run. */
  idempotencyKey?: string;
  /** What its user answered to its latest question. */
  reply?: { tool?: string; answer: unknown; state: unknown };
  /** It has started something that reports back later. */
  awaitsCallback?: boolean;
  /** A callback's result, as it came. */
  answer?: CallResult;
  /** `answer` is a person's, so the tool's checks do not apply to it. */
  vouched?: true;
  /** The try whose callback has said that it happened. */
  calledBack?: number;
  /** Its child has made changes. */
  wrote?: true;
  /** Its child has ended since this try started. */
  woken?: boolean;
  input?: unknown;
  effect?: Effect;
  fingerprint?: string;
  /** Of its first try, which a fallback does not change. */
  askedTool?: string;
  firstFingerprint?: string;
  entry?: LedgerEntry;
  /** The idempotency key of its last try, unless that follows from the call's number. */
  sent?: { tool: string; key: string };
  /** The last try that was judged not to have happened although it never returned. */
  writtenOff?: number;
  childrenStarted?: number;
  /** Tries started, and those of them that count against the retry policy. */
  attempts: number;
  failures: number;
  deadlineMs: number;
  retryAtMs: number;
  /** Why the last try gave no result. */
  cause?: string;
  threw?: boolean;
  /** An earlier try of an idempotent call got no verdict. */
  inDoubt?: boolean;
  result?: CallResult;
  /** Goes to the model with the result. */
  remark?: string;
};

export type Lapse = 'empty_answer' | 'tool_call_as_text' | 'tool_not_called' | 'tool_not_allowed';

/** Limits to lay over others. `Infinity`, or `null` as JSON writes it, lifts one. */
export type LimitChanges = { [Name in keyof RunLimits]?: number | null };

export type OpenedWait = {
  id: string;
  runId: string;
  /** A `child` wait is never shown: the child's own waits stand in its place. */
  kind: WaitKind | 'child';
  message: string;
  callId?: string;
  tool?: string;
  /** As a person is shown them. */
  args?: unknown;
  /** What an approval lets through: the arguments before the schema has read them. */
  input?: unknown;
  by?: string;
  expiresAtMs?: number;
  idempotencyKey?: string;
  /** Covers all that an approval is for: the tool's definition and the bound arguments. */
  terms?: string;
  /** The user who asked may not approve. */
  notBySelf?: true;
  /** It is a confirmation, which stands in for no approval, and this is who is asked. */
  confirm?: 'user' | 'staff';
  /** What middleware shows with its question. */
  details?: unknown;
  reason?: Reason;
  /** How many different people must approve, if its policy says. */
  count?: number;
  remindMs?: number;
  escalation?: { by: string; atMs: number };
  /** A later call with one of these `once` keys replaces it. */
  onceKeys?: string[];
  /** So does a later call of its workflow with the same values in these fields, of which such a key is made. */
  keyedBy?: string[];
  background?: true;
  /** Names a review that belongs to no call. */
  reviewKey?: string;
  credential?: string;
  /** What an `input` wait asks. Its `input` goes back to the call with the answer. */
  question?: { schema?: Record<string, unknown>; url?: string };
  childRunId?: string;
  /** A timer that ends when this signal comes. */
  signal?: string;
  /** A write waits for an unknown outcome in another session of its family, and then goes on in this phase. */
  heldIn?: Phase;
  /** That outcome's wait. */
  heldBy?: string;
};

/** A wait as the user is told of it. */
export type ShownWait = { id: string; kind: WaitKind; notice: string };

export type Verdict = {
  action: Decision['action'] | 'expire';
  by:
    | Pick<User, 'id' | 'tenant'>
    | 'operator'
    | 'clock'
    | 'late-result'
    | 'callback'
    | 'child'
    | 'model'
    | 'newer-call'
    | 'run';
  /** Those who had approved the same arguments before. */
  with?: Verdict['by'][];
  note?: string;
  args?: unknown;
  result?: CallResult;
};

/** Arguments that an approver has changed, as the wait is to hold them. */
export type Edit = Pick<OpenedWait, 'args' | 'input' | 'count'>;

/** What a replay needs of a side request. `to` is the request's digest. */
export type SideReply = { to: string; text: string; cutOff?: boolean };

/** A list that keeps so many items at the head and the tail of another. */
export type Splice<T> = { head: number; tail: number; between: T[] };

/** `instructions` are spliced by lines. `parts` is left out when it is large. */
export type RequestChange = {
  digest: string;
  parts?: {
    instructions?: Splice<string>;
    messages?: Splice<Message> & { ofPrevious?: true };
    tools?: string[];
    settings?: ModelSettings;
  };
};

/** `content` is its data, as JSON. */
export type Signal = { runId: string; name: string; id?: string; content: string; sentAtMs: number };

export type FlowEvent =
  | ({ type: 'signal.received' } & Signal)
  /** A step gets the oldest unread signal of this name. */
  | { type: 'signal.taken'; runId: string; name: string }
  /** The task joins the queue at its `startAtMs`. */
  | { type: 'task.delayed'; task: AcceptedTask }
  /** The workflow has thrown or been cancelled, and its finished steps are being undone. There is no way back. */
  | { type: 'workflow.unwinding'; error: Problem; cancelled?: true };

/** An event with no `runId` belongs to the run that was started last. */
export type NewEvent =
  | FlowEvent
  | TalkEvent<AcceptedTask>
  | { type: 'task.accepted'; task: AcceptedTask }
  | { type: 'run.started'; runId: string }
  | { type: 'plan.set'; plan: Plan }
  /** `onTaskStart` has let the task through; `input` is there if it changed it. */
  | { type: 'run.prepared'; input?: unknown }
  /** A new owner goes on with the run. */
  | { type: 'run.recovered' }
  | { type: 'user.refreshed'; roles?: string[]; claims?: object }
  | {
      type: 'stage.entered';
      stage: string;
      reason: string;
      callId?: string;
      focus?: string;
      reachable: string[];
      goesOn?: true;
    }
  | { type: 'agent.handedOver'; to: string; reason: string; callId?: string }
  | { type: 'child.started'; callId: string; child: Child }
  | { type: 'child.ended'; wrote?: true; callId: string; usage: Usage }
  /** A child that outlived its call has ended, and left no wait. */
  | { type: 'child.cleared'; childRunId: string }
  /** An unknown outcome in another session of the family may have been settled. */
  | { type: 'outcome.settled' }
  | { type: 'letter.sent'; letterId: string }
  /** The run goes on under another revision of the config. */
  | { type: 'run.revised'; revision: string }
  | { type: 'run.paused' }
  | { type: 'run.handedBack' }
  /** The waiting run leaves the session to an approved call, and is taken up when that call's run has ended. */
  | { type: 'run.setAside'; runId: string }
  /** It needs the session back: for this message, or because the time of one of its waits has come. */
  | { type: 'run.recalled'; runId: string; message?: InboxMessage }
  | { type: 'run.takenUp'; runId: string }
  | { type: 'run.resumed'; limits: RunLimits }
  /** The run is to end as soon as its calls in flight have. */
  | { type: 'run.halted'; ending: Ending; by?: Verdict['by'] }
  | { type: 'run.ended'; runId: string; ending: Ending }
  | {
      type: 'model.answered';
      model: string;
      text: string;
      calls?: ToolCall[];
      /** The number of its first call, if an early read has taken it. */
      firstCall?: number;
      providerCalls?: ModelAnswer['providerCalls'];
      sources?: ModelAnswer['sources'];
      /** The answer is not the run's last, though it has no calls. */
      paused?: true;
      reasoning?: Reasoning;
      cutOff?: true;
      /** The model wrote text, and a hook took it all out. */
      blanked?: true;
      usage: Usage;
    }
  /** `beforeModelInvoke` has changed the request that follows. */
  | ({ type: 'request.changed' } & RequestChange)
  /** `purpose` is there if the request was not for a step. */
  | { type: 'model.failed'; model: string; error: Problem; retryInMs?: number; purpose?: string }
  /** An answer was cancelled or refused. `text` is the part that the user has seen. */
  | { type: 'model.interrupted'; text: string; usage?: Usage; model?: string }
  /** A model was asked for something other than a step: a summary, a verdict, a second try at an answer. */
  | { type: 'model.consulted'; purpose: string; model: string; usage: Usage; reply?: SideReply }
  /** A model was chosen among several. `from` is the one that was left, for that `reason`. */
  | { type: 'model.routed'; model: string; reason: RoutingDecision['reason']; from?: string }
  | { type: 'context.measured'; measurement: Measurement }
  | { type: 'context.replaced'; messages: Message[] }
  /** The last answer has no calls, and yet is no final one. */
  | { type: 'answer.rejected'; lapse: Lapse; tool?: string }
  | { type: 'output.accepted'; output: unknown }
  | { type: 'output.rejected'; issues: string[] }
  /** `tool` names what brought outside text in, and `calls` have read it. */
  | { type: 'untrusted.entered'; tool: string; calls?: string[] }
  | {
      type: 'step.proposed';
      callId: string;
      key: string;
      effect: Effect;
      what?: string;
      /** It has a compensation. */
      undoable?: true;
      /** The call of the program that makes it. Without one, it is a workflow's step. */
      parent?: string;
      /** A program's call that neither writes nor delegates. */
      onlyReads?: true;
      tool?: string;
      arguments?: string;
    }
  /** The call was checked ahead of its turn, and needs no approval. */
  | { type: 'tool.screened'; callId: string }
  /** A read has started while its answer was being written. If that answer is kept, a `tool.started` follows it. */
  | { type: 'tool.startedEarly'; callId: string; number: number; tool: string; arguments: string; input: unknown }
  | {
      type: 'tool.started';
      callId: string;
      tool: string;
      effect: Effect;
      input: unknown;
      /** Equal for the same tool and arguments. */
      fingerprint: string;
      deadlineMs: number;
      idempotencyKey?: string;
      /** When the try really began, if that was before its answer had ended. */
      earlyAtMs?: number;
      /** The try runs only if this commit gets them all. */
      keys?: EffectKey[];
      argsDigest?: string;
    }
  /** This try did not happen or, with `inDoubt`, may safely be repeated. */
  | {
      type: 'tool.failed';
      callId: string;
      cause: string;
      retryAtMs: number;
      inDoubt?: true;
      recovered?: true;
      /** Another call got one of its keys first. */
      outrun?: true;
    }
  /** This try may or may not have happened. Unless it `threw`, it may still be running. */
  | { type: 'tool.doubted'; callId: string; cause: string; threw?: true }
  | { type: 'tool.rerouted'; callId: string; tool: string; cause: string }
  /** What the call was parked for has come before its wait was opened: a callback's result, or a child's end. */
  | { type: 'tool.answered'; callId: string; result?: CallResult }
  | { type: 'tool.finished'; callId: string; result: CallResult; earlier?: Earlier }
  /** A try that was judged not to have happened has returned after all. */
  | { type: 'tool.duplicated'; runId: string; callId: string; tool: string; attempt: number; result: CallResult }
  | { type: 'wait.opened'; wait: OpenedWait }
  /** The child behind that wait now waits for these. */
  | { type: 'child.waited'; runId: string; waitId: string; waits: ShownWait[] }
  | { type: 'wait.announced'; waitId: string }
  /** The conversation goes on, and the call is "pending" from here on. */
  | { type: 'wait.detached'; runId: string; waitId: string }
  /** So does the program that such a call belongs to. */
  | { type: 'tool.suspended'; callId: string }
  /** One of several has said yes. */
  | { type: 'wait.approved'; runId: string; waitId: string; verdict: Verdict; edit?: Edit }
  | { type: 'wait.reminded'; runId: string; waitId: string }
  | { type: 'wait.escalated'; runId: string; waitId: string }
  /** With `goesOn`, a call whose outcome was unknown and whose turn is over is tried again in a run of its own. */
  | { type: 'wait.closed'; runId: string; waitId: string; verdict: Verdict; goesOn?: true }
  | { type: 'note.added'; runId: string; text: string; data?: unknown }
  | { type: 'messages.imported'; messages: Message[] }
  /** The store was restored from a backup, so what is unfinished here may have gone on. */
  | { type: 'session.restored'; backupAt: string }
  | { type: 'session.accepted' }
  | { type: 'session.deleted' };

/** What any process may send to a session's inbox. */
export type InboxMessage =
  /** `cancelled` stands in for a child that may not exist yet, so that a start which comes later finds it over. */
  | { type: 'task'; task: AcceptedTask; interrupts?: boolean; cancelled?: true }
  /** `edits` is how often the arguments had been changed when the decision was checked. */
  | { type: 'decision'; waitId: string; verdict: Verdict; edit?: Edit; edits?: number; atMs?: number }
  | { type: 'cancel'; runId: string; by?: Verdict['by'] }
  | { type: 'callback'; runId: string; callId: string; attempt: number; result: CallResult }
  | { type: 'child-changed'; runId: string; callId: string }
  | { type: 'child-waits'; runId: string; callId: string; waits: ShownWait[] }
  | { type: 'outcome-settled' }
  | { type: 'signal'; signal: Signal }
  | StaffMessage
  | { type: 'resume'; runId: string; limits?: LimitChanges }
  /** A write returned after its owner had stopped waiting for it, or had lost the session. */
  | { type: 'late-result'; runId: string; callId: string; tool: string; attempt: number; result: CallResult }
  /** The owner lost the session, and knows that this try of a write did nothing. */
  | { type: 'late-failure'; runId: string; callId: string; attempt: number; cause: string };

export type Stamped<Event> = Event & { atMs: number };

/** A journal also holds plug-ins' events. Code that reads some of them names those as `Others`. */
export type JournalEvent<Others = never> = Stamped<NewEvent | Others>;

/** An event of the kernel's or of any plug-in's, for code that only passes it on. */
export type AnyEvent = Stamped<{ type: string }>;

export type EventOf<Type extends NewEvent['type']> = Extract<JournalEvent, { type: Type }>;
