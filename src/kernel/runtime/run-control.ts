// Acting on a run from outside: deciding its waits, calling it back, cancelling it, resuming it.
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { copyData } from '../../base/json.ts';
import { isGranted } from '../../base/permissions.ts';
import type { Scope, StoredRun, StoredWait } from '../journal/store.ts';
import { readCallbackToken } from './call/parking.ts';
import type { CallResult, LimitChanges, InboxMessage, JournalEvent, Signal, Verdict } from './events.ts';
import { childFollowUpId, followUpRunId, stemsFrom } from './follow-ups.ts';
import { eventsOf } from './inbox.ts';
import type { Leases } from './leases.ts';
import type { OutboxSender } from './outbox-sender.ts';
import { LIST_WAITS, type Records, runNotFound, waitNotFound } from './records.ts';
import { type Decision, hasEnded, type LiveEvent, type Run, type RunStatus, type Wait } from './run.ts';
import type { Services } from './scope.ts';
import { isRepeated, waitFor, MOST_UNREAD_SIGNALS } from './signals.ts';
import { openRun, type SessionState, stateWith, type WaitState } from './state.ts';
import { alreadyApproved, checkRight, DECIDE, deciderOf, verdictOf, waitChanged } from './verdicts.ts';
import { identityOf, isSameDecider } from './views.ts';
import { Watcher } from './watchers.ts';

const HOW_CLOSED = {
  approve: 'approved',
  deny: 'denied',
  retry: 'retried',
  resolve: 'resolved',
  withdraw: 'withdrawn',
};
const CLOSERS: Record<string, string> = {
  'late-result': 'a late result',
  'newer-call': 'a newer call with the same key',
  run: 'the end of its run',
};

function waitClosed(id: string, closed?: Wait['closed']): LongreinError {
  const say = (what: string) => new LongreinError('wait_closed', `The wait ${id} ${what}.`, LIST_WAITS);
  if (!closed) return say('has been decided, withdrawn or has expired');
  const { action, by, at } = closed;
  if (action === 'expire') return say(`expired at ${at}`);
  return say(
    `was ${HOW_CLOSED[action]} by ${typeof by === 'object' ? `"${by.id}"` : (CLOSERS[by] ?? `the ${by}`)} at ${at}`,
  );
}

/** The run that goes on when the wait closes. An unknown outcome that has outlived its run may hold a later one. */
function runBehind(state: SessionState, wait: WaitState): string {
  return wait.background ? followUpRunId(wait.id) : (openRun(state)?.task.runId ?? wait.runId);
}

type Place = Pick<StoredRun, 'session' | 'keyId'>;

export type Listener = (event: LiveEvent) => void;

export class RunControl {
  readonly #services: Services;
  readonly #leases: Leases;
  readonly #outboxSender: OutboxSender;
  readonly #records: Records;

  constructor(services: Services, leases: Leases, outboxSender: OutboxSender, records: Records) {
    this.#services = services;
    this.#leases = leases;
    this.#outboxSender = outboxSender;
    this.#records = records;
  }

  async #requireRun(runId: string, scope?: Scope): Promise<StoredRun> {
    const row = await this.#records.findRun(runId, scope);
    if (!row) throw runNotFound(runId);
    return row;
  }

  async #post({ session, keyId }: Place, message: InboxMessage, closesWait?: string) {
    const key = await this.#services.journal.keyring.keyById(keyId);
    return this.#outboxSender.post(session, key, message, { closesWait });
  }

  /** Sends a message and sees the run to its next rest. */
  async #sendAndFollow(
    sessionId: string,
    runId: string,
    send: () => Promise<number>,
    onEvent?: Listener,
  ): Promise<Run> {
    const watcher = new Watcher(onEvent);
    watcher.position = Infinity;
    const unwatch = this.#services.watchers.add(runId, watcher);
    try {
      watcher.position = await send();
      return await this.#outboxSender.follow(sessionId, runId, watcher);
    } finally {
      unwatch();
    }
  }

  async cancel(runId: string, scope?: Scope, user?: User): Promise<Run> {
    const row = await this.#requireRun(runId, scope);
    const message = { type: 'cancel', runId, by: user ? identityOf(user) : 'operator' } as const;
    const state = await this.#records.state(row.session);
    const isOver = hasEnded(row.status as RunStatus);
    if (isOver && (!state || eventsOf(state, message, 0).length === 0)) return this.#records.openRun(row);
    const run = await this.#sendAndFollow(row.session, runId, async () => (await this.#post(row, message)) ?? 0);
    // The session tells its suspended children too, but their approvals must be gone when this returns.
    for (const { child, task } of state?.waits.values() ?? [])
      if (child && stemsFrom(task, runId)) await this.cancel(child.runId, undefined, user);
    return run;
  }

  async resume(runId: string, limits: LimitChanges | undefined, scope?: Scope, onEvent?: Listener): Promise<Run> {
    const row = await this.#requireRun(runId, scope);
    if (row.status === 'completed' || row.status === 'cancelled') return this.#records.openRun(row);
    const isOver = hasEnded(row.status as RunStatus);
    const needsMessage = isOver || limits !== undefined;
    if (needsMessage && (await this.#records.state(row.session))?.run?.task.runId !== runId) {
      if (!isOver) {
        const problem = `The limits of run ${runId} cannot be changed before it has started.`;
        throw new LongreinError('invalid_options', problem, 'Resume it without `limits`, and again if it stops.');
      }
      const problem = `Run ${runId} cannot go on: a later run has started in its session.`;
      throw new LongreinError('run_superseded', problem, 'Send a new task to the session instead.');
    }
    const send = async () => (needsMessage ? await this.#post(row, { type: 'resume', runId, limits }) : 0) ?? 0;
    return this.#sendAndFollow(row.session, runId, send, onEvent);
  }

  /** Who closed it is told only to those who may read the wait. */
  async #closedError(row: StoredWait, decider: User | undefined): Promise<LongreinError> {
    const { closed, user, ...wait } = await this.#records.waitWithHistory(
      (await this.#records.findWait(row.id)) ?? row,
    );
    if (decider && decider.id !== user.id && !isGranted(this.#services.roles, decider, DECIDE))
      return waitClosed(row.id);
    const expiresAt = 'expiresAt' in wait ? wait.expiresAt : undefined;
    const hasExpired = expiresAt !== undefined && Date.parse(expiresAt) <= this.#services.clock.nowMs();
    return waitClosed(row.id, closed ?? (hasExpired ? { action: 'expire', by: 'clock', at: expiresAt } : undefined));
  }

  /** Checks a decision against the wait as it stands, and gives the message that carries it. */
  async #check(row: StoredWait, decision: Decision, decider: User | undefined) {
    const services = this.#services;
    const unread = await this.#records.unreadDecisions(row);
    const session = await services.journal.store.readSession(row.session);
    // One answer may have hundreds of waits, and loading the session for each would cost their square.
    const loaded = (session && this.#leases.resting(session)?.state) ?? (await this.#records.state(row.session));
    const state = loaded && stateWith(loaded, row.id);
    const wait = copyData(state?.waits.get(row.id));
    if (wait && decider) checkRight(services, decider, wait, decision.action);
    const atMs = services.clock.nowMs();
    if (!state || !wait || row.status !== 'open' || (wait.expiresAtMs ?? Infinity) <= atMs)
      throw await this.#closedError(row, decider);
    const { verdict, edit } = await verdictOf(services, state, wait, decision, decider);
    if (decision.version !== undefined) {
      const { version = 1 } = await this.#records.contextOf(row.session, row.id);
      if (version !== decision.version) throw waitChanged(row.id);
    }
    if (verdict.action === 'approve' && unread.some((each) => each.edit)) throw waitChanged(row.id);
    const approvers = [...(wait.approvals ?? []), ...unread.map((each) => each.verdict)];
    if (verdict.action === 'approve' && !edit && approvers.some(({ by }) => isSameDecider(by, verdict.by)))
      throw alreadyApproved(wait);
    return {
      state,
      wait,
      seq: session?.seq ?? 0,
      message: { type: 'decision', waitId: row.id, verdict, edit, edits: wait.edits?.count, atMs } as const,
    };
  }

  /** Whether the records after `seq` close the wait with this verdict. */
  async #hasClosed({ id, session }: StoredWait, seq: number, { action, by }: Verdict): Promise<boolean> {
    const { journal } = this.#services;
    const isOurs = (event: JournalEvent): boolean =>
      event.type === 'wait.closed' &&
      event.waitId === id &&
      event.verdict.action === action &&
      isSameDecider(event.verdict.by, by);
    const row = await journal.store.readSession(session);
    let isFound = false;
    if (row) await journal.read<JournalEvent>(row, seq, (events) => !(isFound = events.some(isOurs)));
    return isFound;
  }

  /** The session has the last word: a withdrawal or an edit may have reached it first. */
  async #requireCounted(row: StoredWait, { action, by }: Verdict, decider: User | undefined): Promise<void> {
    const now = await this.#records.findWait(row.id);
    if (!now) return;
    const { closed, approvals = [] } = await this.#records.waitWithHistory(now);
    if (closed?.action === action && isSameDecider(closed.by, by)) return;
    if (action === 'approve' && approvals.some((each) => isSameDecider(each.by, by))) return;
    if (closed) throw await this.#closedError(now, decider);
    if ((await this.#records.unreadDecisions(now)).length === 0 && now.status === 'open') throw waitChanged(row.id);
  }

  async decide(waitId: string, decision: Decision, onEvent?: Listener): Promise<Run> {
    const services = this.#services;
    const decider = deciderOf(decision);
    // Another tenant's wait is no different from one that does not exist.
    const row = await this.#records.findWait(waitId, { tenant: decider && services.addresses.tenant(decider.tenant) });
    if (!row) throw waitNotFound(waitId);
    const { state, wait, seq, message } = await this.#check(row, decision, decider);
    const { action } = message.verdict;

    // Where approvals are counted, only the session can tell which of them is the last.
    const surelyCloses = action !== 'approve' || wait.count === undefined;
    const send = async (): Promise<number> => {
      const position = await this.#post(row, message, surelyCloses ? waitId : undefined);
      if (position === undefined) throw await this.#closedError(row, decider);
      return position;
    };
    if (decision.drive === false) {
      await send();
      services.wake(row.session);
      return this.#records.openRun(await this.#requireRun(wait.background ? wait.runId : runBehind(state, wait)));
    }

    // The conversation may go on at any moment, and the call with it in a run of its own.
    const followUpId = followUpRunId(waitId);
    const runId = wait.background ? wait.runId : runBehind(state, wait);
    const followUp = new Watcher(onEvent);
    followUp.position = Infinity;
    const unwatch = services.watchers.add(followUpId, followUp);
    try {
      let run = await this.#sendAndFollow(row.session, runId, async () => (followUp.position = await send()), onEvent);
      const isJudged = wait.kind === 'approval' || wait.kind === 'review';
      if (isJudged && !(await this.#hasClosed(row, seq, message.verdict)))
        await this.#requireCounted(row, message.verdict, decider);
      if (await this.#records.findRun(followUpId))
        run = await this.#outboxSender.follow(row.session, followUpId, followUp);
      return await this.#retryOrFallBack(run, onEvent);
    } finally {
      unwatch();
    }
  }

  /** Drives the run on if it rests and waits for this signal. A running step may send one, and must not wait for its own run. */
  async signal(given: Omit<Signal, 'sentAtMs'>, scope?: Scope): Promise<Run> {
    const { journal, clock } = this.#services;
    const [{ runId }, signal] = [given, { ...given, sentAtMs: clock.nowMs() }];
    const row = await this.#requireRun(runId, scope);
    const [run, state] = [await this.#records.openRun(row), await this.#records.state(row.session)];
    if (run.workflow === undefined)
      throw new LongreinError('invalid_signal', `Run ${runId} is an agent's.`, 'Send an agent a task instead.');
    if (hasEnded(run.status)) {
      const problem = `Run ${runId} has ended (${run.status}), so it takes no signal.`;
      throw new LongreinError('run_ended', problem, 'Start a new run, or resume one that failed first.');
    }
    if (state && isRepeated(state, signal)) return run;
    const isAwaited = state !== undefined && waitFor(state, signal) !== undefined;
    const { posted = 0, taken = 0 } = (await journal.store.readSession(row.session)) ?? {};
    const unread = (state?.flow.signals?.get(runId)?.unread.length ?? 0) + posted - taken;
    if (!isAwaited && unread >= MOST_UNREAD_SIGNALS) {
      const problem = `Run ${runId} has ${MOST_UNREAD_SIGNALS} signals that it has not read.`;
      throw new LongreinError('too_many_signals', problem, 'Send it again when the workflow has received some.');
    }
    const send = async () => (await this.#post(row, { type: 'signal', signal })) ?? 0;
    if (isAwaited && run.status === 'waiting')
      return this.#retryOrFallBack(await this.#sendAndFollow(row.session, runId, send));
    await send();
    this.#services.wake(row.session);
    return run;
  }

  /** Settles a parked call. Returns nothing when the call has been settled before. */
  async callback(token: string, result: CallResult, drive: boolean): Promise<Run | undefined> {
    const { journal, clock } = this.#services;
    const address = readCallbackToken(journal.keyring, token);
    const row = address && (await this.#records.findRun(address.runId));
    const state = row && (await this.#records.state(row.session));
    if (!address || !row || !state) {
      throw new LongreinError(
        'invalid_token',
        'This is not a callback token of this store.',
        'Send `call.callbackToken` back whole.',
      );
    }
    const message = {
      type: 'callback',
      runId: row.id,
      callId: address.callId,
      attempt: address.attempt,
      result,
    } as const;
    const [event] = eventsOf(state, message, clock.nowMs());
    if (!event) return undefined;
    const wait = event.type === 'wait.closed' ? state.waits.get(event.waitId) : undefined;
    const position = await this.#post(row, message, wait?.id);
    if (position === undefined) return undefined;
    if (wait && !drive) this.#services.wake(row.session);
    // An early callback may come from inside the tool, which must not then wait for its own run.
    if (!wait || !drive) return this.#records.openRun(row);
    return this.#retryOrFallBack(await this.#sendAndFollow(row.session, runBehind(state, wait), async () => position));
  }

  /** A child's outcome matters through its parent, so that is what is driven on and returned. */
  async #retryOrFallBack(run: Run, onEvent?: Listener): Promise<Run> {
    const row = run.parentRunId === undefined ? undefined : await this.#records.findRun(run.parentRunId);
    if (!row) return run;
    const own = await this.#records.findRun(run.id);
    const parent = own && (await this.#records.state(own.session))?.run?.task.parent;
    const isDone = hasEnded(run.status) && run.waits.length === 0;
    // The child's session sends this message too. Ours has a position, which tells when it has been read.
    const changed = parent && isDone && ({ type: 'child-changed', runId: row.id, callId: parent.callId } as const);
    const send = async () => (changed ? await this.#post(row, changed) : 0) ?? 0;
    const wasOver = hasEnded(row.status as RunStatus);
    const above = await this.#sendAndFollow(row.session, row.id, send, onEvent);
    const followUpId = childFollowUpId(run.id);
    if (await this.#records.findRun(followUpId))
      return this.#sendAndFollow(row.session, followUpId, async () => 0, onEvent);
    return wasOver ? run : this.#retryOrFallBack(above, onEvent);
  }
}
