import { steadyMs } from '../../base/clock.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import type { LogEntry } from '../../base/log.ts';
import { isGone, pidSpace } from '../journal/holder.ts';
import type { Lease, Leases } from './leases.ts';
import { PollTimer } from './poll-timer.ts';
import type { Services } from './scope.ts';
import type { Rest } from './session-loop.ts';

export type WorkOptions = {
  /** Returns once nothing is due and this process drives nothing. Without it, works until `close`. */
  until?: 'idle';
  /** How many sessions to drive at once. 64 by default. */
  concurrency?: number;
  /** Runs come to this process to call the tools that have one of these tags. */
  tags?: readonly string[];
  /** Ends the work without closing: no further session is taken, and those that are held go on. */
  signal?: AbortSignal;
};

/** From `work` until it is stopped. */
type Shift = { stop: AbortController; tags: Set<string>; ended?: Promise<void> };

const CONCURRENCY = 64;
const OUTAGE_PAUSE_MS = 2000;
const HEARTBEAT_MS = 1000;
/** Timers and the ends of leases become wake-ups when they are this near. */
const HORIZON_MS = 1500;
/** A look between heartbeats passes over what came due before this, which an open snapshot makes slow to read. */
const RECENT_MS = 3000;
const NO_TAG = '';

const laneOf = (tag: string): string => (tag === NO_TAG ? 'sessions' : `sessions/${tag}`);

/**
 * Claims the sessions that are due: queued work, decided waits, expired leases and timers. A wake-up only makes it
 * look. It then takes what is most urgent by the store's order, which is the woken session unless there is a backlog.
 */
export class Worker {
  readonly #services: Services;
  readonly #leases: Leases;
  readonly #pollTimer: PollTimer;
  #concurrency = CONCURRENCY;
  #shift: Shift | undefined;
  #hasWorked = false;
  #isLooking = false;
  /** Work that came due long ago may be waiting. */
  #mayBeBehind = true;
  /** There while the last look has filled every place, so that more may be waiting. */
  #backlog: PromiseWithResolvers<void> | undefined;

  constructor(services: Services, leases: Leases) {
    this.#services = services;
    this.#leases = leases;
    this.#pollTimer = new PollTimer(services.clock, services.closing);
    leases.onEnded = (id, rest) => this.#leaseEnded(id, rest);
    leases.onRoom = leases.quarantine.onEmpty = () => this.#pollTimer.nudge();
    services.closing.addEventListener('abort', () => this.stopClaiming());
  }

  /** The session has work now. This process takes it if it is a worker with room, and otherwise wakes one. */
  wake(sessionId: string): void {
    this.#pollTimer.nudge();
    if (!this.#shift || this.#backlog) this.#services.wakeups.send({ lane: laneOf(NO_TAG), subject: sessionId });
  }

  /** A process is one worker: a further call adds its tags, and sets the concurrency if it names one. */
  async work({ until, concurrency, tags = [], signal }: WorkOptions): Promise<void> {
    const { closing, workerRegistry, tools, wakeups } = this.#services;
    if (closing.aborted || signal?.aborted) return;
    this.#leases.isWorker = true;
    for (const tag of tags) workerRegistry.carry(tag, tools.all);
    if (until === 'idle') return this.#workUntilIdle(concurrency ?? CONCURRENCY, signal);
    const shift = (this.#shift ??= { stop: new AbortController(), tags: new Set() });
    const stopped = shift.stop.signal;
    signal?.addEventListener('abort', () => this.stopClaiming(), { signal: stopped });
    this.#concurrency = concurrency ?? this.#concurrency;
    this.#hasWorked = true;
    for (const tag of new Set([NO_TAG, ...workerRegistry.own]).difference(shift.tags)) {
      shift.tags.add(tag);
      wakeups.listen(laneOf(tag), (subject) => this.#woken(laneOf(tag), subject), stopped);
    }
    this.#pollTimer.nudge();
    return (shift.ended ??= this.#workUntil(stopped));
  }

  /** Ends `work`. The sessions that are held go on. */
  stopClaiming(): void {
    this.#shift?.stop.abort();
    this.#shift = undefined;
    this.#pollTimer.nudge();
  }

  async #workUntilIdle(concurrency: number, signal?: AbortSignal): Promise<void> {
    const { clock, closing, wakeups } = this.#services;
    for (let keptAtMs = -Infinity; !closing.aborted && !signal?.aborted;) {
      const { nudges } = this.#pollTimer;
      if (steadyMs(clock) - keptAtMs >= HEARTBEAT_MS) {
        keptAtMs = steadyMs(clock);
        await this.#keepUp({ stays: false });
      }
      const wasIdle = this.#leases.size === 0;
      const found = await this.#claimDue(concurrency - this.#leases.size, () => this.#pollTimer.nudge());
      if (wasIdle && found === 0) return;
      await this.#pollTimer.take(wakeups.sweepMs, nudges);
    }
  }

  async #workUntil(stopped: AbortSignal): Promise<void> {
    const { clock, log, wakeups } = this.#services;
    for (let keptAtMs = -Infinity; !stopped.aborted;) {
      const { nudges } = this.#pollTimer;
      try {
        if (steadyMs(clock) - keptAtMs >= HEARTBEAT_MS) {
          await this.#keepUp({ stays: true });
          await this.#lookAhead();
          keptAtMs = steadyMs(clock);
        }
        const room = this.#concurrency - this.#leases.size;
        this.#isLooking = true;
        this.#noteBacklog((await this.#claimDue(room)) >= room);
        this.#isLooking = false;
        await this.#pollTimer.take(Math.min(wakeups.sweepMs, keptAtMs + HEARTBEAT_MS - steadyMs(clock)), nudges);
      } catch (error) {
        log({ level: 'error', code: 'worker_stalled', message: messageOf(error), error });
        if (!stopped.aborted) await this.#pollTimer.take(OUTAGE_PAUSE_MS, this.#pollTimer.nudges);
      }
    }
    this.#noteBacklog(false);
  }

  /** One wake-up may stand for more sessions than there is room for, so a worker that fills up wakes the next. */
  #noteBacklog(isFull: boolean): void {
    if (!isFull) {
      this.#backlog?.resolve();
      this.#backlog = undefined;
    } else if (!this.#backlog) {
      this.#backlog = Promise.withResolvers();
      for (const tag of this.#shift?.tags ?? []) this.#services.wakeups.send({ lane: laneOf(tag), subject: '' });
    }
  }

  /** A worker that is full passes the wake-up on, and takes no other until it has caught up. */
  async #woken(lane: string, subject: string): Promise<void> {
    this.#pollTimer.nudge();
    if (!this.#backlog) return;
    this.#services.wakeups.send({ lane, subject });
    await this.#backlog.promise;
  }

  /** Only a worker sends these, so that `execute` alone never needs a queue. Workers find the rest by sweeping. */
  #leaseEnded(subject: string, rest: Rest | undefined): void {
    if (!this.#hasWorked) return;
    const { clock, wakeups } = this.#services;
    if (this.#backlog || this.#isLooking || this.#services.tenantCap) this.#pollTimer.nudge();
    if (!rest || rest.dueInMs === null || rest.dueInMs > HORIZON_MS) return;
    const atMs = rest.dueInMs > 0 ? clock.nowMs() + rest.dueInMs : undefined;
    wakeups.send({ lane: laneOf(rest.tag ?? NO_TAG), subject, atMs });
  }

  async #keepUp(terms: { stays: boolean }): Promise<void> {
    const { journal, workerRegistry } = this.#services;
    // Only this machine's, or each worker would read all the leases of the fleet.
    for (const holder of await journal.store.holders(pidSpace)) if (isGone(holder)) await journal.store.expire(holder);
    await workerRegistry.keepUp(terms);
    this.#mayBeBehind = true;
  }

  async #lookAhead(): Promise<void> {
    const { clock, journal, wakeups } = this.#services;
    for (const { id, inMs } of this.#backlog ? [] : await journal.store.upcoming(HORIZON_MS))
      wakeups.send({ lane: laneOf(NO_TAG), subject: id, atMs: clock.nowMs() + inMs });
  }

  /** Returns how many it has found. Sessions that only this kind of worker can drive come first, and new tasks last. */
  async #claimDue(room: number, whenTold?: () => void): Promise<number> {
    const { journal, workerRegistry, tenantCap } = this.#services;
    const { quarantine } = this.#leases;
    if (!quarantine.isEmpty || journal.clock.fault?.()) return 0;
    const withinMs = this.#mayBeBehind ? undefined : RECENT_MS;
    const claims: Promise<void>[] = [];
    const start = (holding: Promise<Lease | undefined>) => claims.push(this.#started(holding, whenTold));
    let found = 0;
    for (const tag of [...workerRegistry.own, NO_TAG]) {
      const ids = found < room ? await journal.store.due(room - found, tag, withinMs) : [];
      found += ids.length;
      for (const id of ids) if (!this.#leases.find(id)) start(this.#leases.hold(id));
      await Promise.all(claims);
    }
    if (room > 0) this.#mayBeBehind = found >= room;
    const queued = found < room && quarantine.isEmpty ? await this.#leases.holdQueued(room - found, tenantCap) : [];
    for (const holding of queued) start(holding);
    await Promise.all(claims);
    return found + queued.length;
  }

  async #started(holding: Promise<Lease | undefined>, whenTold?: () => void): Promise<void> {
    try {
      const lease = await holding;
      // Another worker was quicker, so there is still room for the next in the queue.
      if (!lease) this.#pollTimer.nudge();
      if (whenTold) void lease?.told.then(whenTold);
    } catch (error) {
      if (codeOf(error) === 'store_unavailable') throw error;
      // One damaged session must not stop the others. It keeps its lease, and is tried again when that ends.
      this.#services.log({ level: 'error', code: 'session_unreadable', message: messageOf(error), error });
    }
  }
}

export const workerStopped = (error: unknown): LogEntry => ({
  level: 'error',
  code: 'worker_stopped',
  alert: true,
  message: messageOf(error),
  error,
});
