// Acting on a run from outside: deciding its waits, calling it back, cancelling it, resuming it.
import { LongreinError } from '../../base/errors.ts';
import type { Scope, StoredRun } from '../journal/store.ts';
import { readCallbackToken } from './call/parking.ts';
import type { CallResult, LimitChanges, InboxMessage } from './events.ts';
import { eventsOf, followUpRunId } from './inbox.ts';
import type { OutboxSender } from './outbox-sender.ts';
import { type Records, runNotFound } from './records.ts';
import { type Decision, hasEnded, type LiveEvent, type Run, type RunStatus } from './run.ts';
import type { Services } from './scope.ts';
import { openRun, type SessionState, type WaitState } from './state.ts';
import { checkRight, deciderOf, verdictOf } from './verdicts.ts';
import { waitView } from './views.ts';
import { Watcher } from './watchers.ts';

const LIST_WAITS = 'List the open waits with `harness.waits.list()` or `longrein waits`.';

const waitClosed = (id: string): LongreinError =>
  new LongreinError('wait_closed', `The wait ${id} has been decided, withdrawn or has expired.`, LIST_WAITS);

/** The run that goes on when the wait closes. An unknown outcome that has outlived its run may hold a later one. */
function runBehind(state: SessionState, wait: WaitState): string {
  return wait.background ? followUpRunId(wait.id) : (openRun(state)?.task.runId ?? wait.runId);
}

type Place = Pick<StoredRun, 'session' | 'keyId'>;

export type Listener = (event: LiveEvent) => void;

export class RunControl {
  readonly #services: Services;
  readonly #outboxSender: OutboxSender;
  readonly #records: Records;

  constructor(services: Services, outboxSender: OutboxSender, records: Records) {
    this.#services = services;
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

  async cancel(runId: string, scope?: Scope): Promise<Run> {
    const row = await this.#requireRun(runId, scope);
    if (hasEnded(row.status as RunStatus)) return this.#records.openRun(row);
    return this.#sendAndFollow(row.session, runId, async () => (await this.#post(row, { type: 'cancel', runId })) ?? 0);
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

  async decide(waitId: string, decision: Decision, onEvent?: Listener): Promise<Run> {
    const services = this.#services;
    const decider = deciderOf(decision);
    // Another tenant's wait is no different from one that does not exist.
    const row = await this.#records.findWait(waitId, { tenant: decider && services.addresses.tenant(decider.tenant) });
    if (!row) throw new LongreinError('wait_not_found', `There is no wait ${waitId}.`, LIST_WAITS);
    const state = await this.#records.state(row.session);
    const wait = state?.waits.get(waitId);
    if (wait && decider) checkRight(services, decider, wait, decision.action);
    if (!state || !wait || row.status !== 'open' || (wait.expiresAtMs ?? Infinity) <= services.clock.nowMs())
      throw waitClosed(waitId);
    const verdict = await verdictOf(services, wait, waitView(state, wait), decision, decider);

    const send = async (): Promise<number> => {
      const position = await this.#post(row, { type: 'decision', waitId, verdict }, waitId);
      if (position === undefined) throw waitClosed(waitId);
      return position;
    };
    if (decision.drive !== false)
      return this.#retryOrFallBack(
        await this.#sendAndFollow(row.session, runBehind(state, wait), send, onEvent),
        onEvent,
      );
    await send();
    services.wake(row.session);
    return this.#records.openRun(await this.#requireRun(wait.background ? wait.runId : runBehind(state, wait)));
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
    if (!row || hasEnded(row.status as RunStatus)) return run;
    const children = (await this.#records.state(row.session))?.run?.children ?? [];
    const [callId] = [...children].find(([, child]) => child.runId === run.id) ?? [];
    // The child's session sends this message too. Ours has a position, which tells when it has been read.
    const isDone = callId !== undefined && hasEnded(run.status) && run.waits.length === 0;
    const send = async () =>
      (isDone ? await this.#post(row, { type: 'child-changed', runId: row.id, callId }) : 0) ?? 0;
    return this.#retryOrFallBack(await this.#sendAndFollow(row.session, row.id, send, onEvent), onEvent);
  }
}
