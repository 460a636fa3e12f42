import type { Problem } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import type { AssistantMessage, Message } from '../../base/messages/message.ts';
import type { Usage } from '../../models/model.ts';
import type { RunLimits } from '../../tools/tool.ts';
import type { EffectOutcome } from '../journal/effects.ts';
import type {
  AcceptedTask,
  CallResult,
  Child,
  EffectKey,
  Ending,
  LedgerEntry,
  Measurement,
  OpenedWait,
  Plan,
  Signal,
  Verdict,
  CallState,
  InboxMessage,
} from './events.ts';
import { hasEnded, type RunStatus, type StageMove } from './run.ts';
import type { TalkState } from './talk/events.ts';

export type RunState = {
  task: AcceptedTask;
  status: RunStatus;
  limits: RunLimits;
  /** The task's input after `onTaskStart`. */
  input: unknown;
  prepared: boolean;
  steps: number;
  usage: Usage;
  activeMs: number;
  lastEventAtMs: number;
  text: string;
  /** The answer whose calls are open. It joins the history with their results, as one unit. */
  answer?: AssistantMessage;
  calls: CallState[];
  callsMade: number;
  /** How many further rounds of `limits.toolCalls` a person has allowed. */
  extensions: number;
  /** For each tool, when its latest calls started. */
  recentStarts: Map<string, number[]>;
  /** For each distinct call, its latest result and how often in a row that came. */
  repeats: Map<string, { digest: string; count: number }>;
  /** How many messages have joined it. Each starts a turn. */
  joins?: number;
  /** How many replies it has made, and the last step whose text was one. */
  replies?: number;
  saidStep?: number;
  /** It has waited while a person held the session. */
  pausedInHold?: true;
  /** A hold began while it was at work, so it says no more, even if the release comes first. */
  isSilenced?: boolean;
  /** How many of an agent's calls have had each fingerprint. */
  timesSent?: Map<string, number>;
  lastWrite?: { fingerprint: string; result: CallResult };
  /** The last step whose answer was of no use, so that the model was asked again. */
  askedAgainAfter?: number;
  /** How many of its steps had such an answer. */
  rejectedAnswers?: number;
  /** Calls that failed or were refused. */
  errors: number;
  /** Answers that did not fit the agent's `outputSchema`. */
  rejections: number;
  /** Verdicts on reviews that belong to no call. */
  reviews: Map<string, Verdict & { subject: unknown }>;
  /** The run has waited, so its user's roles may have changed. */
  userIsStale: boolean;
  /** The stage or the agent has changed since the plan was made. */
  planIsStale: boolean;
  stage?: string;
  stageFocus?: string;
  /** Its agent has taken over, and has yet to look at the user's message. */
  hasNewAgent?: true;
  /** The call that last changed the stage or the agent, and in which step. */
  lastMove?: { callId: string; step: number };
  /** By call id, the children that have not ended. */
  children: Map<string, Child>;
  /** A workflow's finished steps. */
  stepResults: Map<string, CallResult>;
  /** Why the run will end once its open calls are settled. */
  conclusion?: Ending;
  /** Why the run must end now. */
  halt?: Ending;
  ending?: Ending;
  endedAtMs?: number;
  /** When it last went on after it had ended. */
  resumedAtMs?: number;
};

export type WaitState = OpenedWait & {
  createdAtMs: number;
  announced: boolean;
  /** The ids under which the user has been told of it: its own, or those of its child's waits. */
  told?: string[];
  /** Set for an unknown outcome, which outlives its run. */
  call?: CallState;
  /** That run was a turn of the conversation, which has ended and was not called off. The call can have another. */
  mayGoOn?: true;
  /** Set for a background wait, which outlives its run too. */
  pendingCall?: CallState;
  /** The child that such a call has left suspended. */
  child?: Child;
  /** Those who have approved its arguments as they now are. */
  approvals?: { by: Verdict['by']; atMs: number; note?: string }[];
  /** How often they were changed, and what the last approver to do so gave. */
  edits?: { count: number; args: unknown };
  /** The latest that the user has written since it opened, and how many messages there were in all. */
  heard?: { text: string; atMs: number }[];
  timesHeard?: number;
  remindedAtMs?: number;
  reminders?: number;
  escalated?: true;
  task: AcceptedTask;
};

export type FlowState = {
  delayed: AcceptedTask[];
  /** By key, what each step of the latest workflow run is. Its code must ask for the same ones again. */
  steps: Map<string, string>;
  /** The keys of those that have a compensation. */
  undoable?: string[];
  unwinding?: Problem;
  /** Once the run is cancelled, the keys of the steps that were open then. */
  calledOff?: Set<string>;
  /** By run, the signals that no step has taken yet, and the ids of all that came. */
  signals?: Map<string, { unread: Signal[]; ids: Set<string> }>;
};

export type EffectChange = {
  call: CallState;
  entry: LedgerEntry;
  outcome: EffectOutcome;
  /** The outcome was another before. */
  isNew: boolean;
  result?: CallResult;
  waitId?: string;
  take?: EffectKey[];
};

/** The maps are by fingerprint, and hold this session's own writes. Its children's are in the store. */
export type LedgerState = {
  doneAtMs: Map<string, number>;
  /** Of this turn's writes. */
  results: Map<string, CallResult>;
  /** The model was told of the write at `atMs`, when it had made so many calls. */
  notices: Map<string, { atMs: number; afterCall: number }>;
  /** How often there was news of the family's unknown outcomes. */
  settlements: number;
  /** The last event's time, and what it means for the store's ledger. */
  nowMs: number;
  changes: EffectChange[];
};

/** A run that is set aside, with its part of the session's state. Its status is `queued` once it has been recalled. */
export type Aside = Pick<SessionState, 'waits' | 'plan' | 'stages'> & {
  run: RunState;
  flow: Omit<FlowState, 'delayed' | 'signals'>;
  results: LedgerState['results'];
  /** By plug-in, its `runFields`. */
  plugins: Record<string, object>;
  /** What was sent to it meanwhile. */
  messages: InboxMessage[];
};

export type SessionState = {
  startedAtMs?: number;
  /** What the model is sent. Every call in it has its result. */
  history: Message[];
  /** Notes for the model, kept back until they can follow a whole turn. */
  notes: string[];
  plan?: Plan;
  queue: AcceptedTask[];
  /** The run that was started last. */
  run?: RunState;
  aside?: Aside;
  runsStarted: number;
  callsNumbered: number;
  waitsOpened: number;
  waits: Map<string, WaitState>;
  /** Tries that were judged not to have happened although they never returned. */
  writtenOff: Map<string, CallState>;
  /** No write starts before this, when a try that was written off may still land. */
  writesHeldUntilMs: number;
  /** How far the session has come through an agent's stages. */
  stages?: { agent: string; moves: StageMove[]; reachable: string[] };
  /** The agent that the latest task was sent to. */
  addressed?: string;
  /** Tasks for the first agent go to the second. */
  handOver?: { from: string; to: string };
  /** Children whose calls ended before they did. Until they are cleared, one of their writes may be unknown. */
  strayChildren: Map<string, Child>;
  childSessions: string[];
  /** By its call's id, each suspended program: its open calls, and then itself. */
  programs?: Map<string, CallState[]>;
  /** Messages that this session owes to others. It keeps its lease until they are sent. */
  outbox: Map<string, { sessionId: string; message: InboxMessage }>;
  /** Corrects our count of a request's tokens. */
  measurement?: Measurement;
  /** What first brought outside text into the session. */
  untrustedBy?: string;
  hasImportedResults?: true;
  flow: FlowState;
  ledger: LedgerState;
  talk: TalkState<AcceptedTask>;
  /** By name, each plug-in's own state. */
  plugins: Record<string, unknown>;
};

export const initialState = (plugins: SessionState['plugins']): SessionState => ({
  startedAtMs: undefined,
  history: [],
  notes: [],
  plan: undefined,
  queue: [],
  run: undefined,
  runsStarted: 0,
  callsNumbered: 0,
  waitsOpened: 0,
  waits: new Map(),
  writtenOff: new Map(),
  writesHeldUntilMs: 0,
  stages: undefined,
  handOver: undefined,
  strayChildren: new Map(),
  childSessions: [],
  outbox: new Map(),
  measurement: undefined,
  untrustedBy: undefined,
  hasImportedResults: undefined,
  flow: { delayed: [], steps: new Map() },
  ledger: { doneAtMs: new Map(), results: new Map(), notices: new Map(), settlements: 0, nowMs: 0, changes: [] },
  talk: { unread: [], applied: [], said: [], undelivered: [] },
  plugins,
});

/** The run that has started and not ended. */
export const openRun = ({ run }: SessionState): RunState | undefined =>
  run && !hasEnded(run.status) ? run : undefined;

/** The session's open waits, with those of a run that is set aside. */
export const allWaits = ({ waits, aside }: SessionState): WaitState[] => [
  ...waits.values(),
  ...(aside?.waits.values() ?? []),
];

/** For reading: the session as the run that is set aside will find it. */
export const asTakenUp = (state: SessionState, { run, waits }: Aside): SessionState => ({
  ...state,
  run,
  waits: new Map([...state.waits, ...waits]),
});

/** For reading: the session with that wait in it, also if its run is set aside. */
export const stateWith = (state: SessionState, waitId: string): SessionState =>
  state.aside?.waits.has(waitId) ? asTakenUp(state, state.aside) : state;

/** Whether the wait needs no person. For a child's, that is as the child last reported. */
export const endsByItself = ({ kind, args }: Pick<OpenedWait, 'kind' | 'args'>): boolean =>
  kind === 'timer' || kind === 'callback' || (kind === 'child' && isRecord(args) && args.endsByItself === true);

/** Whether the run is an agent's that is held up by a person. Such a run makes way for a new task. */
export function waitsForPerson({ waits }: SessionState, run: RunState): boolean {
  return run.task.kind === 'agent' && waits.values().some((wait) => !wait.background && !endsByItself(wait));
}

export const LONGEST_QUOTE = 2000;

/** Whether it lets a call through, as a tool's approval, a rule's review and a confirmation do. */
export const isApproval = ({ terms }: Pick<OpenedWait, 'terms'>): boolean => terms !== undefined;

/** Whether a workflow's `flow.ask` has opened it. */
export const isQuestion = (wait: OpenedWait): boolean =>
  wait.kind === 'review' && wait.callId !== undefined && !isApproval(wait);

export const isByPerson = ({ by }: Verdict): boolean => by === 'operator' || typeof by === 'object';

/** Whether a person has approved or confirmed the call. */
export const hasYes = ({ approved, confirmedTerms }: CallState): boolean =>
  approved !== undefined || confirmedTerms !== undefined;

/** Whether a person is to judge an input or an answer, as against whether a restored or crashing run may go on. */
export const reviewsText = ({ reviewKey, input }: OpenedWait): boolean =>
  reviewKey !== undefined && input !== undefined;

/** Whether what it holds can go on in a later run: a call that is told "pending", or an input that no model has read. */
export const mayOutliveTurn = (run: RunState, wait: OpenedWait): boolean =>
  reviewsText(wait) ? !run.prepared : wait.callId !== undefined && wait.kind !== 'unknown-outcome' && !wait.heldIn;

export const hasMessageQueued = ({ queue, talk }: SessionState): boolean =>
  !talk.hold && queue.some((task) => task.kind === 'agent' && !task.followUp);

/** Whether the waiting run ends for that task. A workflow answers nobody, so it ends no run whose answer would be lost. */
function givesWayTo(state: SessionState, run: RunState, task: AcceptedTask): boolean {
  const holdsAnswer = (wait: WaitState): boolean =>
    !wait.background && (wait.kind === 'limit' || (wait.kind === 'review' && !mayOutliveTurn(run, wait)));
  return waitsForPerson(state, run) && (task.kind === 'agent' || !state.waits.values().some(holdsAnswer));
}

/** Whether it takes up a call that a person has approved or wants tried again, or the answer of a child. */
export const isUrgent = ({ followUp }: AcceptedTask): boolean =>
  followUp !== undefined &&
  (followUp.verdict.action === 'approve' || followUp.wait.kind === 'unknown-outcome' || followUp.child !== undefined);

/** Whether a run that can do nothing more for now is to end, for a new message or for a call that has its yes. */
export function mustMakeWay(state: SessionState, run: RunState): boolean {
  // A restore's review holds a decided call, which would be lost with its run.
  if (run.task.followUp && !run.prepared) return false;
  if (state.aside?.run.status === 'queued') return true;
  // A message waits behind a workflow, also one that is set aside.
  const mayStart = !state.talk.hold && state.aside?.run.task.kind !== 'workflow';
  if (mayStart && state.queue.some((task) => !task.followUp && givesWayTo(state, run, task))) return true;
  // A program that was taken up has come as far as its other calls, which wait in the background.
  const isSuspended = run.calls.some(({ parent, phase }) => parent && phase === 'held');
  if (isSuspended && state.waits.values().every(({ background }) => background)) return true;
  // An answer under review is given anew after the call. A new agent's input is in the history, and must pass first.
  const isAskedAgain = (wait: WaitState): boolean => wait.kind === 'limit' || (reviewsText(wait) && !run.hasNewAgent);
  const letsGo = (wait: WaitState): boolean => wait.background || isAskedAgain(wait) || mayOutliveTurn(run, wait);
  return state.queue.some(isUrgent) && run.task.kind === 'agent' && state.waits.values().every(letsGo);
}

/** Whether that new task would have to wait. */
export function isBusy(state: SessionState, task: AcceptedTask): boolean {
  const run = openRun(state);
  if (state.aside) return true;
  return state.queue.length > 0 || (run !== undefined && !(run.status === 'waiting' && givesWayTo(state, run, task)));
}

/** Whether the run is queued or running here. */
export function isUnderWay(state: SessionState, runId: string): boolean {
  const run = state.aside?.run.task.runId === runId ? state.aside.run : openRun(state);
  return run?.task.runId === runId ? run.status !== 'waiting' : state.queue.some((task) => task.runId === runId);
}

export const findCall = ({ run }: SessionState, callId: string | undefined): CallState | undefined =>
  run?.calls.find((call) => call.id === callId && call.phase !== 'settled');

export const callIdOf = (number: number): string => `call_${number}`;

/** The id of a program's call is the program's own and then its key, as in `call_3_1`. */
export const innerCallIdOf = (program: string, key: string): string => `${program}_${key}`;

export const programOfCall = (callId: string): string | undefined => /^(call_\d+)_\d+$/.exec(callId)?.[1];

export const attemptKey = (callId: string, attempt: number): string => `${callId}/${attempt}`;

export const isFailure = ({ outcome }: CallResult): boolean =>
  outcome !== 'ok' && outcome !== 'duplicate' && outcome !== 'pending';

/** Stands in for a callback's result when the run ends before the middleware has seen it. */
export const UNREAD: CallResult = {
  outcome: 'unrecordable',
  content: 'The call succeeded, but the run ended before its result was read.',
};

export function valueOf({ content, encoding }: CallResult): unknown {
  return encoding === 'text' ? content : encoding === 'none' ? undefined : JSON.parse(content);
}

/** Stable across tries and processes. A fallback is another operation, so it gets a key of its own. */
export const idempotencyKeyOf = ({ task }: RunState, call: CallState): string =>
  call.sent?.tool === call.tool
    ? call.sent.key
    : `${call.idempotencyKey ?? `${task.runId}-${call.id}`}${call.tool === call.name ? '' : `-${call.tool}`}`;
