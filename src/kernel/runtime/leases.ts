import { LRUCache } from 'lru-cache';
import { sleep, steadyMs } from '../../base/clock.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { sameBytes } from '../journal/chain.ts';
import type { ComingCopy } from '../journal/copies.ts';
import { isGone, newHolder } from '../journal/holder.ts';
import type { Folded } from '../journal/journal.ts';
import type { QueueTerms, SessionRow, SessionSeed } from '../journal/store.ts';
import { AppendRefused } from '../journal/writer.ts';
import { Notifier } from './notifier.ts';
import { Quarantine } from './quarantine.ts';
import type { Services } from './scope.ts';
import { catchUpWithClock, keepSession, type Rest } from './session-loop.ts';
import { Session } from './session.ts';
import { openRun, type SessionState } from './state.ts';

export const LEASE_MS = 10_000;
const RENEW_EVERY_MS = 3000;
/** How often a holder looks for messages to sessions that are not committing anyway. */
const TICK_MS = 200;
/** Large inputs are claimed only while less than this is on its way from inboxes into journals. */
const INTAKE_BYTES = 8 * 2 ** 20;
/** How many times as long as it took a large input goes on counting. */
const INTAKE_REST = 3;
const RESTING_SESSIONS = 1000;
const RESTING_BYTES = 64 * 2 ** 20;

export type Lease = {
  session: Session;
  /** Resolves once the state has caught up with the inbox and the clock. */
  ready: Promise<void>;
  /** Resolves once the lease is given up or lost. */
  ended: Promise<void>;
  /** Resolves after that, when all outcomes have been told. */
  told: Promise<void>;
  renewedAtMs: number;
};

/** The sessions that this process holds: it claims, loads and drives them, and keeps their leases alive. */
export class Leases {
  readonly holder = newHolder();
  /** Told of each lease that was given up or, without a `rest`, lost. */
  onEnded: ((id: string, rest: Rest | undefined) => void) | undefined;
  /** Told when there is room for large inputs again. */
  onRoom: (() => void) | undefined;
  /** Only a worker can hold other work back, and so run a suspect alone. */
  isWorker = false;
  readonly quarantine: Quarantine;
  /** Awaited before any session is driven. */
  checkStore: (() => Promise<void>) | undefined;
  readonly #services: Services;
  readonly #held = new Map<string, Lease>();
  readonly #claiming = new Map<string, Promise<unknown>>();
  /** For each `holdQueued` in flight, the sessions that this process has claimed by name meanwhile. */
  readonly #overtakers = new Set<Set<string>>();
  /** The state of sessions that were held lately, so that their next turn reads only what others have added. */
  readonly #resting = new LRUCache<string, Folded<SessionState>>({
    max: RESTING_SESSIONS,
    maxSize: RESTING_BYTES,
    sizeCalculation: (folded) => folded.snapshotBytes + folded.tailBytes + 1,
  });
  #intakeBytes = 0;
  #cancelTick: (() => void) | undefined;

  constructor(services: Services) {
    this.#services = services;
    services.leaseKeeper.keepFor(this.holder, LEASE_MS);
    this.quarantine = new Quarantine(services);
    services.journal.keyring.onErasure(() => this.#resting.clear());
    services.closing.addEventListener('abort', () => {
      for (const { session } of this.#held.values()) session.wake();
    });
  }

  get size(): number {
    return this.#held.size + this.#claiming.size;
  }

  /** The session, if this process holds it and can append to it. */
  find(id: string): Session | undefined {
    const session = this.#held.get(id)?.session;
    return session?.isWritable ? session : undefined;
  }

  /** The state at the row's head, if this process has kept it. It changes once the session is held again. */
  resting(row: SessionRow): Folded<SessionState> | undefined {
    const resting = this.#resting.peek(row.id);
    return resting?.seq === row.seq && sameBytes(resting.head, row.head) ? resting : undefined;
  }

  /**
   * This process's lease on the session, claimed now if need be; nothing if another holds it, or while closing.
   * `act` is called once the session is writable and, after a fresh claim, before its driver starts.
   */
  async hold(target: string | SessionSeed, act?: (session: Session) => void): Promise<Lease | undefined> {
    const id = typeof target === 'string' ? target : target.id;
    for (;;) {
      const lease = this.#held.get(id);
      if (lease?.session.isWritable) {
        act?.(lease.session);
        return lease;
      }
      if (lease) {
        // A release in flight ends the lease, or fails over a message and leaves the session writable.
        const { writer } = lease.session;
        await writer.committed().catch(() => {});
        if (writer.released || writer.failure) await lease.ended;
      } else if (this.#claiming.has(id)) await this.#claiming.get(id);
      else break;
    }
    if (this.#services.closing.aborted) return undefined;
    for (const overtakers of this.#overtakers) overtakers.add(id);
    return this.#takeUp(id, this.#claim(target, id), act);
  }

  /** Claims the front of the queue as it reads it, so that workers do not race for the same sessions. */
  async holdQueued(limit: number, capOf?: QueueTerms['capOf']): Promise<Promise<Lease | undefined>[]> {
    const overtakers = new Set(this.#claiming.keys());
    this.#overtakers.add(overtakers);
    try {
      const terms = { bytes: INTAKE_BYTES - (this.size > 0 ? this.#intakeBytes : 0), capOf };
      const rows = await this.#services.journal.store.claimQueued(limit, this.holder, LEASE_MS, terms);
      // A row is out of date if this process has claimed its session in another way since.
      const isCurrent = (id: string) => !overtakers.has(id) && !this.#held.has(id) && !this.#claiming.has(id);
      return rows.map((row) => {
        const holding = isCurrent(row.id) ? this.#takeUp(row.id, row) : this.hold(row.id);
        void this.#countIntake(row.inboxBytes, holding);
        return holding;
      });
    } finally {
      this.#overtakers.delete(overtakers);
    }
  }

  async #countIntake(bytes: number, holding: Promise<Lease | undefined>): Promise<void> {
    const { clock, closing } = this.#services;
    const startedAtMs = clock.nowMs();
    this.#intakeBytes += bytes;
    // Whoever waits for the lease hears of a failure.
    await holding.then((lease) => lease?.ready.then(() => lease.session.committed())).catch(() => {});
    // Reading a very large input stops every other run, so it gets only a share of the time while there are others.
    if (bytes >= INTAKE_BYTES / 8 && this.size > 1)
      await sleep(clock, INTAKE_REST * (clock.nowMs() - startedAtMs), closing);
    const wasFull = this.#intakeBytes >= INTAKE_BYTES;
    this.#intakeBytes -= bytes;
    if (wasFull) this.onRoom?.();
  }

  async #takeUp(
    id: string,
    claim: SessionRow | Promise<SessionRow | undefined>,
    act?: (session: Session) => void,
  ): Promise<Lease | undefined> {
    const claimed = Promise.withResolvers<void>();
    this.#claiming.set(id, claimed.promise);
    try {
      // A copy is never waited for, so it can help only while the claim is on its way.
      const copy =
        claim instanceof Promise && !this.#resting.has(id) ? this.#services.journal.fetchCopy(id) : undefined;
      const row = await claim;
      // After the claim, which may be what finds a new server. If the session gets held, this lease is fenced.
      if (this.checkStore) await this.checkStore();
      return row && this.#keep(row, await this.#load(row, copy), act);
    } finally {
      this.#claiming.delete(id);
      claimed.resolve();
    }
  }

  async #claim(target: string | SessionSeed, id: string): Promise<SessionRow | undefined> {
    const { store } = this.#services.journal;
    const row = await store.claim(target, this.holder, LEASE_MS);
    const other = row ? undefined : (await store.readSession(id))?.holder;
    if (!other || !isGone(other)) return row;
    await store.expire(other);
    return store.claim(target, this.holder, LEASE_MS);
  }

  async #load(row: SessionRow, copy: ComingCopy | undefined): Promise<Session> {
    const { journal, folder } = this.#services;
    const resting = this.#resting.get(row.id);
    this.#resting.delete(row.id);
    const key = await journal.keyring.keyById(row.keyId);
    const folded =
      (resting && (await journal.catchUp(row, resting, folder))) ?? (await journal.load(row, folder, copy));
    const session = new Session(this.#services, row, key, folded);
    for (const observe of this.#services.middleware.observe) session.observers.add((event) => observe(session, event));
    const status = openRun(session.state)?.status;
    if (status === 'running' || status === 'queued') session.append({ type: 'run.recovered' });
    return session;
  }

  #keep(row: SessionRow, session: Session, act: ((session: Session) => void) | undefined): Lease {
    const services = this.#services;
    const notifier = new Notifier(services, session);
    const started = Promise.withResolvers<void>();
    const ready = started.promise
      // Messages come before any command, since one may be a cancel, and before expiry, since one may be a decision.
      .then(() => (session.hasUnread ? session.collect() : undefined))
      .then(() => catchUpWithClock(services, session));
    const admitted = row.takeovers
      ? this.quarantine.admit(
          row,
          session,
          { ready, ended: () => ended },
          this.isWorker ? this.#othersEnded : undefined,
        )
      : ready;
    const ended: Promise<void> = admitted
      .then(() => keepSession(services, session, notifier))
      .then(
        (rest) => (this.#resting.set(session.id, session.folded), rest),
        (error: unknown) => (this.#lose(session, error), undefined),
      )
      .then((rest) => {
        this.#held.delete(session.id);
        this.onEnded?.(session.id, rest);
        if (this.size === 0 && this.#intakeBytes >= INTAKE_BYTES) this.onRoom?.();
      });
    const lease = {
      session,
      ready,
      ended,
      told: ended.then(() => notifier.settled()),
      renewedAtMs: steadyMs(services.clock),
    };
    this.#held.set(session.id, lease);
    this.#cancelTick ??= services.clock.after(TICK_MS, () => void this.#tick());
    started.resolve();
    act?.(session);
    return lease;
  }

  readonly #othersEnded = async (): Promise<void> => {
    await Promise.all(this.#claiming.values());
    await Promise.all([...this.#held].flatMap(([id, { ended }]) => (this.quarantine.has(id) ? [] : [ended])));
  };

  /** The state in memory is dropped with the lease; whoever claims the session next reads the journal. */
  #lose(session: Session, error: unknown): void {
    session.writer.failed(error);
    if (error instanceof AppendRefused) return;
    const code = error instanceof LongreinError ? error.code : 'session_lost';
    const runId = openRun(session.state)?.task.runId;
    this.#services.log({ level: 'error', code, message: `A session was given up: ${messageOf(error)}`, runId, error });
  }

  async #tick(): Promise<void> {
    const { clock, journal } = this.#services;
    for (const lease of this.#held.values()) {
      if (!lease.session.isWritable || steadyMs(clock) - lease.renewedAtMs < RENEW_EVERY_MS) continue;
      lease.renewedAtMs = steadyMs(clock);
      lease.session.writer.renew(LEASE_MS);
    }
    // A store that is down shows itself at the next renewal.
    const ids = this.#held.size > 0 ? await journal.store.withUnread(this.holder).catch(() => []) : [];
    for (const id of ids) void this.find(id)?.collect();
    this.#cancelTick = this.#held.size > 0 ? clock.after(TICK_MS, () => void this.#tick()) : undefined;
  }

  /** Resolves when no session is held. */
  async idle(): Promise<void> {
    while (this.size > 0)
      await Promise.all([...this.#claiming.values(), ...this.#held.values().map((lease) => lease.ended)]);
  }

  async close(): Promise<void> {
    await this.idle();
    this.#services.leaseKeeper.close();
    this.#cancelTick?.();
  }
}
