import { hash } from 'node:crypto';
import type { Clock } from '../../base/clock.ts';
import type { User, Credentials, ResolveUser } from '../../base/identity.ts';
import { toStorable } from '../../base/json.ts';
import type { Log } from '../../base/log.ts';
import type { Roles } from '../../base/permissions.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import { DEFAULT_APPROVAL_MS, type RunContext, type Tool } from '../../tools/tool.ts';
import type { Head } from '../journal/chain.ts';
import type { Journal } from '../journal/journal.ts';
import type { Wakeups } from '../journal/wakeups.ts';
import type { Addresses } from './addresses.ts';
import type { Command } from './commands.ts';
import type {
  Ending,
  NewEvent,
  OpenedWait,
  Verdict,
  AcceptedTask,
  CallResult,
  CallState,
  InboxMessage,
} from './events.ts';
import type { SessionFolder } from './fold/folder.ts';
import { Refusal, type HookRunner } from './hooks.ts';
import type { LeaseKeeper } from './lease-keeper.ts';
import type { MiddlewareStack, MiddlewareOf } from './middleware.ts';
import type { Records } from './records.ts';
import type { LiveEvent, Run } from './run.ts';
import type { Session } from './session.ts';
import type { RunState } from './state.ts';
import type { ReplySubscriber } from './talk/subscriber.ts';
import type { Watchers } from './watchers.ts';
import type { WorkerRegistry } from './worker-registry.ts';

/** A plug-in's steps in a run. */
export type Middleware = MiddlewareOf<RunScope>;

/** Gives the driver its commands. There are two: agents and workflows. */
export interface Producer {
  /** Runs once for each run, after `onTaskStart`. */
  prepare(): Promise<void>;
  /** Checks the run's input once. What it gives is journaled. */
  readInput?(input: unknown): Promise<unknown>;
  /** `busy` holds the ids of the calls in flight. */
  next(busy: ReadonlySet<string>): Command;
  /** Carries out a `model` command. */
  think(): Promise<void>;
  /** The tool behind a call, or the result that says why there is none. */
  toolFor(call: CallState): Tool | CallResult;
}

/** What the runtime needs from the harness around it. */
export type Services = {
  clock: Clock;
  log: Log;
  journal: Journal;
  folder: SessionFolder;
  wakeups: Wakeups;
  workerRegistry: WorkerRegistry;
  leaseKeeper: LeaseKeeper;
  hooks: HookRunner;
  /** By name: the `onReply` hooks, and each plug-in that has one. */
  replySubscribers: Map<string, ReplySubscriber>;
  middleware: MiddlewareStack<RunScope>;
  roles: Roles;
  tools: ToolRegistry;
  watchers: Watchers;
  /** Aborts when the harness starts to close. */
  closing: AbortSignal;
  /** The harness as that user may use it. */
  harnessFor(user: User): unknown;
  /** Throws if the run's agent or workflow is not in this config. */
  producerFor(scope: RunScope): Producer;
  /** The config's, if it has one. */
  revision?: string;
  /** By a tenant's pseudonym, how many of its runs the fleet may have in progress. */
  tenantCap?: (tenant: string) => number | undefined;
  credentials?: Credentials;
  resolveUser?: ResolveUser;
  addresses: Addresses;
  records: Records;
  /** Drives a delegated run here, until it ends or waits. */
  runChild(task: AcceptedTask, parentKeyId: string, signal: AbortSignal): Promise<Run>;
  /** The session, if this process holds its lease. */
  heldSession(sessionId: string): Session | undefined;
  /** The session has been sent a message, and the sender will not drive it. */
  wake(sessionId: string): void;
  send(sessionId: string, message: InboxMessage, senderKeyId: string): Promise<void>;
  /** Gets a message to its session, wherever that is held, and keeps trying through an outage. */
  sendEventually(sessionId: string, message: InboxMessage, ifStored?: Head): void;
  /** How long ago the store was last out of reach. */
  sinceOutageMs?(): number;
};

/** Thrown inside the runtime to end the run in a named way. It never passes through users' code. */
export class Halt extends Error {
  readonly ending: Ending;

  constructor(ending: Ending) {
    super(ending.error?.message);
    this.ending = ending;
  }
}

/** Thrown inside the runtime to leave a step when the run has begun to wait for a review. */
export class AwaitsReview extends Error {}

/** Thrown inside the runtime in place of sending a request whose history has changed since it was made. */
export class OutdatedRequest extends Error {}

/** Gives back a hook's subject, or stops the run if the hook refused it. */
export function unlessRefused<Subject>(guarded: Subject | Refusal): Subject {
  if (!(guarded instanceof Refusal)) return guarded;
  const hint = `See the ${guarded.hook} hook. Resuming the run asks it again.`;
  throw new Halt({ status: 'stopped', error: { code: 'refused', message: `Refused: ${guarded.reason}`, hint } });
}

/** What people may be shown of a value. */
export const showTo = <T>({ middleware }: Services, session: Session, value: T): T =>
  middleware.show.reduce((shown, handler) => handler(session, shown), value);

/** A value that a model wrote, as trusted code is to get it. */
export const restoreValues = <T>({ services, session }: RunScope, value: T, refuse?: (issue: string) => void): T =>
  services.middleware.restore.reduce((restored, restore) => restore(session, restored, refuse), value);

export function runContext({ log }: Services, session: Session, run: RunState): RunContext {
  const { task } = run;
  const { state } = session;
  return {
    id: task.runId,
    session: task.session,
    [task.kind]: task.name,
    // Copies, so that a hook or tool cannot change whom the run acts for.
    get user() {
      return structuredClone(task.user);
    },
    get roles() {
      return [...(task.user.roles ?? [])];
    },
    traceId: task.traceId,
    sessionLifetime: { startedAtMs: state.startedAtMs ?? task.createdAtMs, runs: state.runsStarted },
    get tools() {
      return task.kind === 'agent' && run.prepared ? [...(state.plan?.tools ?? [])] : [];
    },
    get deadlineMs() {
      return run.lastEventAtMs + (run.limits.time ?? Infinity) - run.activeMs;
    },
    get limits() {
      return { ...run.limits };
    },
    get usage() {
      return { ...run.usage };
    },
    get steps() {
      return run.steps;
    },
    note(text, data) {
      if (session.isWritable) session.append({ type: 'note.added', runId: task.runId, text, data: toStorable(data) });
      else
        log({
          level: 'warn',
          code: 'note_dropped',
          message: 'A note came after its run had left this process.',
          runId: task.runId,
        });
    },
  };
}

/** One stretch of driving a run: from when this process takes it up until it ends, pauses or is handed back. */
export class RunScope {
  readonly services: Services;
  readonly session: Session;
  readonly run: RunState;
  context: RunContext;
  hasEnded = false;
  /**
   * What `fit` has left running, so that it overlaps the making of the request and its reservation. It may replace the
   * history, which therefore reaches no model and no user's code before this is done.
   */
  preflight: Promise<unknown> | undefined;
  /** Called when the driver has left. */
  readonly onEnd: (() => void)[] = [];
  readonly #stopping = new AbortController();
  readonly #halted = new AbortController();

  constructor(services: Services, session: Session, run: RunState) {
    this.services = services;
    this.session = session;
    this.run = run;
    this.context = runContext(services, session, run);
  }

  /** Aborts when nothing new may start: the run is halted, the harness closes, or the lease is lost. */
  get stopping(): AbortSignal {
    return this.#stopping.signal;
  }

  /** Aborts when even the reads in flight are of no more use. */
  get halted(): AbortSignal {
    return this.#halted.signal;
  }

  stop(how: 'gently' | 'now'): void {
    if (!this.stopping.aborted) this.#stopping.abort();
    if (how === 'now' && !this.halted.aborted) this.#halted.abort();
  }

  /** The driver has left. Work that is still in flight belongs to a lost lease. */
  end(withWorkInFlight: boolean): void {
    this.hasEnded = true;
    if (withWorkInFlight) this.stop('now');
    for (const release of this.onEnd) release();
  }

  append(event: NewEvent): void {
    this.session.append(event);
  }

  emit(event: LiveEvent): void {
    this.services.watchers.emit(this.run.task.runId, event);
  }

  /**
   * A person's verdict on something that is no call, such as the input or an answer. Without one yet, this opens a
   * `review` wait and throws; the step is then taken again once the wait has closed. `subject` comes back as edited.
   */
  review(key: string, message: string, subject: unknown): Verdict & { subject: unknown } {
    const verdict = this.run.reviews.get(key);
    if (verdict) return verdict;
    const expiresAtMs = this.services.clock.nowMs() + DEFAULT_APPROVAL_MS;
    this.openWait({
      kind: 'review',
      message,
      args: toStorable(subject),
      input: toStorable(subject),
      reviewKey: key,
      expiresAtMs,
    });
    throw new AwaitsReview();
  }

  openWait(wait: Omit<OpenedWait, 'id' | 'runId'>): void {
    const { runId } = this.run.task;
    const id = `wait_${hash('sha256', `${runId}/${this.session.state.waitsOpened}`).slice(0, 24)}`;
    const shown = showTo(this.services, this.session, {
      message: wait.message,
      args: wait.args,
      details: wait.details,
    });
    this.append({ type: 'wait.opened', wait: { id, runId, ...wait, ...shown } });
  }
}
