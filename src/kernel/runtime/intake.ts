import { codeOf, LongreinError } from '../../base/errors.ts';
import type { StoredRun } from '../journal/store.ts';
import { AppendRefused } from '../journal/writer.ts';
import type { Addresses } from './addresses.ts';
import type { AcceptedTask } from './events.ts';
import { runRow } from './indexes.ts';
import type { Lease, Leases } from './leases.ts';
import type { OutboxSender } from './outbox-sender.ts';
import { type Records, runNotFound } from './records.ts';
import { isAtRest, type LiveEvent, type Run, type RunStatus, type Task } from './run.ts';
import type { Services } from './scope.ts';
import { isBusy } from './state.ts';
import type { TaskKeys, Work } from './task-keys.ts';
import { unstartedView } from './views.ts';
import { Watcher } from './watchers.ts';

/** A task that has been checked against the config. */
export type Order = Pick<Task, 'whenBusy' | 'signal'> & {
  task: AcceptedTask;
  hasIdempotencyKey: boolean;
  /** The fields that a caller sent with an idempotency key. */
  given?: (keyof Work)[];
  /** A child's is its parent's. */
  keyId?: string;
};

type Parts = {
  services: Services;
  addresses: Addresses;
  leases: Leases;
  outboxSender: OutboxSender;
  records: Records;
  taskKeys: TaskKeys;
};

/** Where an accepted run is. `stored` is the commit that has its task, where nobody has waited for that. */
type Placement = { sessionId: string; lease?: Lease; position?: number; stored?: Promise<void>; deleted?: Run };

const wasRefused = async (commit: Promise<void> | undefined): Promise<boolean> =>
  (await commit?.catch((error: unknown) => error)) instanceof AppendRefused;

function workOf({ task, given = [] }: Order): Work {
  const work: Work = { [task.kind]: task.name, session: task.session, input: task.input };
  return Object.fromEntries(given.map((field) => [field, work[field]]));
}

export const sessionBusy = (session: string, hint: string): LongreinError =>
  new LongreinError('session_busy', `The session "${session}" has a run in progress.`, hint);

/** Takes tasks in: straight into an idle session's journal, else through its inbox. */
export class Intake {
  readonly #parts: Parts;
  /** By session, the last task that is being placed, so that a process's tasks keep their order. */
  readonly #placing = new Map<string, Promise<unknown>>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async execute(order: Order, onEvent?: (event: LiveEvent) => void): Promise<Run> {
    const { services, outboxSender, records } = this.#parts;
    const { runId } = order.task;
    // A child belongs to work that has been taken already.
    const fault = order.task.parent ? undefined : services.clock.fault?.();
    if (fault) throw fault;
    const watcher = new Watcher(onEvent);
    const unwatch = services.watchers.add(runId, watcher);
    let stopListening: (() => void) | undefined;
    let placed: Placement | undefined;
    try {
      const earlier = order.hasIdempotencyKey ? await this.#earlierRun(order) : undefined;
      if (earlier && (await this.#staysAtRest(earlier)))
        return await this.#orJoined(await records.openRun(earlier), earlier.session, watcher);
      placed = earlier ? { sessionId: earlier.session } : await this.#place(order, true);
      const { sessionId, lease, position = 0, deleted } = placed;
      if (deleted) return deleted;
      watcher.position = position;
      stopListening = this.#cancelOnAbort(order, sessionId);
      return await this.#orJoined(await outboxSender.follow(sessionId, runId, watcher, lease), sessionId, watcher);
    } catch (error) {
      if (codeOf(error) !== 'run_not_found' || !(await wasRefused(placed?.stored))) throw error;
      services.watchers.emit(runId, { type: 'text.reset' });
    } finally {
      stopListening?.();
      unwatch();
    }
    // The lease was lost before the task was stored, and no tool starts before that.
    return this.execute(order, onEvent);
  }

  /** A message that has joined a run has that run's outcome. */
  async #orJoined(run: Run, sessionId: string, watcher: Watcher): Promise<Run> {
    const { services, outboxSender } = this.#parts;
    if (!run.joinedRunId) return run;
    services.watchers.add(run.joinedRunId, watcher);
    return outboxSender.follow(sessionId, run.joinedRunId, watcher);
  }

  async submit(order: Order): Promise<Run> {
    const { sessionId, position, deleted } = await this.#place(order, false);
    if (deleted) return deleted;
    if (order.signal?.aborted) this.#cancelOnAbort(order, sessionId);
    if (position !== undefined) {
      this.#parts.services.wake(sessionId);
      return unstartedView(order.task);
    }
    const earlier = await this.#parts.records.findRun(order.task.runId);
    if (!earlier) throw runNotFound(order.task.runId);
    return this.#parts.records.openRun(earlier);
  }

  /** The run that has this key already. Throws if that is other work. */
  async #earlierRun(order: Order): Promise<StoredRun | undefined> {
    const { records, taskKeys } = this.#parts;
    const earlier = await records.findRun(order.task.runId);
    if (earlier && order.given) taskKeys.checkSame(workOf(order), await records.openRun(earlier));
    return earlier;
  }

  async #deletedRun(order: Order): Promise<Run | undefined> {
    const { records, taskKeys } = this.#parts;
    const deleted = await taskKeys.deletedRun(order.task.runId, workOf(order));
    // A deletion that was refused leaves the run itself.
    return deleted && !(await records.findRun(deleted.id)) ? deleted : undefined;
  }

  #cancelOnAbort({ signal, task }: Order, sessionId: string): (() => void) | undefined {
    if (!signal) return undefined;
    const { leases, services } = this.#parts;
    const cancel = (): void => {
      const message = { type: 'cancel', runId: task.runId } as const;
      const session = leases.find(sessionId);
      if (session?.state.run?.task.runId === task.runId) session.deliver(message);
      else services.sendEventually(sessionId, message);
    };
    if (signal.aborted) cancel();
    signal.addEventListener('abort', cancel);
    return () => signal.removeEventListener('abort', cancel);
  }

  /** An unread message, such as a late result, may be about to end a wait. */
  async #staysAtRest({ status, session }: StoredRun): Promise<boolean> {
    if (status !== 'waiting') return isAtRest(status as RunStatus);
    const row = await this.#parts.services.journal.store.readSession(session);
    return row?.posted === row?.taken;
  }

  async #place(order: Order, mayDrive: boolean): Promise<Placement> {
    const sessionId = this.#parts.addresses.session(order.task.user, order.task.session);
    const place = (): Promise<Placement> => this.#placeNow(order, sessionId, mayDrive);
    const placing = this.#placing.get(sessionId)?.then(place, place) ?? place();
    this.#placing.set(sessionId, placing);
    try {
      return await placing;
    } finally {
      if (this.#placing.get(sessionId) === placing) this.#placing.delete(sessionId);
    }
  }

  async #placeNow(order: Order, sessionId: string, mayDrive: boolean): Promise<Placement> {
    const { addresses, leases, outboxSender } = this.#parts;
    const { task, whenBusy, signal, hasIdempotencyKey } = order;
    const deleted = order.given && (await this.#deletedRun(order));
    if (deleted) return { sessionId, deleted };
    const { seed, key } = await addresses.seed(task.user, task.session, sessionId, order.keyId);

    let stored: Promise<void> | undefined;
    if (mayDrive) {
      for (const prefetch of this.#parts.services.middleware.prefetch) prefetch(task);
      const lease = await leases.hold(seed, (session) => {
        const isEarlier = session.state.run?.task.runId === task.runId;
        if (isEarlier || session.hasUnread || isBusy(session.state, task)) return;
        session.indexes.expectNew(task.runId);
        session.deliver({ type: 'task', task, interrupts: whenBusy === 'interrupt' });
        if (signal?.aborted) session.deliver({ type: 'cancel', runId: task.runId });
        stored = session.committed();
      });
      if (stored && !hasIdempotencyKey) return { sessionId, lease, stored };
      // The key may have been used at the same moment in another session, and only the commit tells.
      if (
        await stored?.then(
          () => true,
          () => false,
        )
      )
        return { sessionId, lease };
    }

    const isRejected =
      whenBusy === 'reject' && !stored && (mayDrive || (await this.#hasRunUnderWay(sessionId, seed, task)));
    const message = { type: 'task', task, interrupts: whenBusy === 'interrupt' } as const;
    const newRun = runRow(key, task, unstartedView(task));
    const position = isRejected
      ? undefined
      : await outboxSender.post(sessionId, key, message, { seed, newRun, priority: task.priority ?? 0 });
    if (position !== undefined) return { sessionId, position };
    const earlier = await this.#earlierRun(order);
    if (earlier) return { sessionId: earlier.session };
    // Its chat may have been deleted since the first look.
    const justDeleted = hasIdempotencyKey && (await this.#deletedRun(order));
    if (justDeleted) return { sessionId, deleted: justDeleted };
    throw sessionBusy(
      task.session,
      "Send the task when that run has ended, or with `whenBusy: 'queue'`, `'join'` or `'interrupt'`.",
    );
  }

  async #hasRunUnderWay(
    sessionId: string,
    { owner, nameId }: { owner: string; nameId: string },
    task: AcceptedTask,
  ): Promise<boolean> {
    const { store } = this.#parts.services.journal;
    if ((await store.listRuns({ owner, nameId, statuses: ['queued', 'running'], limit: 1 })).length > 0) return true;
    // A run that waits holds its session too, unless a new task replaces it.
    const state = await this.#parts.records.state(sessionId);
    return state !== undefined && isBusy(state, task);
  }
}
