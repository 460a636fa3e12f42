import type { KeyObject } from 'node:crypto';
import type { Clock } from '../../base/clock.ts';
import { type Head, macOf, recordPlace } from './chain.ts';
import type { Committer, GroupCommit } from './group-commit.ts';
import type { UserKey } from './keyring.ts';
import type { Ride, RideOutcome } from './riders.ts';
import type { Append, AppendResult, RecordKind, SessionRow } from './store.ts';
import { microsecondTime } from './time.ts';

/** The session's append was refused: another owner holds it, or its new run exists already. */
export class AppendRefused extends Error {
  readonly outcome: 'fenced' | 'duplicate-run';

  constructor(outcome: 'fenced' | 'duplicate-run') {
    super(`The append was refused (${outcome}).`);
    this.outcome = outcome;
  }
}

export interface WriterOwner {
  /** Index rows and a snapshot to write with the record that ends at `head`. */
  indexes(
    head: Head,
    recordBytes: number,
  ): Pick<Append, 'newRun' | 'runs' | 'waits' | 'effects' | 'effectKeys' | 'usage' | 'snapshot'>;
  inboxFilled(): void;
  /** Nothing more can be written. */
  lost(error: unknown): void;
}

type Terms = Pick<Append, 'taken' | 'renewMs' | 'release'>;
type Commit = PromiseWithResolvers<void> & { events: string[]; kind: RecordKind; terms: Terms; isAwaited?: true };

type Passenger = { ride: Ride; resolve: (outcome: RideOutcome) => void };

const LINGER_MS = 2;

/** Writes one session's journal under one lease. The events of one commit are sealed as one record. */
export class JournalWriter implements Committer {
  /** Includes the commit in flight. */
  head: Head;
  taken: number;
  released = false;
  failure: { error: unknown } | undefined;
  readonly #row: SessionRow;
  readonly #key: UserKey;
  readonly #owner: WriterOwner;
  readonly #shared: { commits: GroupCommit; chainKey: KeyObject; clock: Clock };
  #next: Commit | undefined;
  #inFlight: Commit | undefined;
  #lingering: NodeJS.Timeout | undefined;
  #boarding: Passenger[] = [];
  #riding: Passenger[] = [];

  constructor(
    row: SessionRow,
    key: UserKey,
    owner: WriterOwner,
    shared: { commits: GroupCommit; chainKey: KeyObject; clock: Clock },
  ) {
    this.head = { seq: row.seq, head: row.head };
    this.taken = row.taken;
    this.#row = row;
    this.#key = key;
    this.#owner = owner;
    this.#shared = shared;
  }

  /** Starts the write at once; `committed` waits for it. Returns the event's length. */
  add(event: object, kind: RecordKind = 'events'): number {
    const commit = this.#open();
    const text = JSON.stringify(event);
    commit.events.push(text);
    if (kind !== 'events') commit.kind = kind;
    return text.length;
  }

  /** Writes the row with the next record, whenever that comes. */
  carry<Row>(ride: Ride): Promise<RideOutcome<Row>> {
    if (this.failure || this.released) return Promise.resolve('missed');
    return new Promise((resolve) => this.#boarding.push({ ride, resolve: resolve as Passenger['resolve'] }));
  }

  /** As `carry`, but the row is `missed` unless this turn of the event loop leaves an event to write. */
  carryNow<Row>(ride: Ride): Promise<RideOutcome<Row>> {
    setImmediate(() => {
      const at = this.#next?.events.length ? -1 : this.#boarding.findIndex((each) => each.ride === ride);
      if (at >= 0) this.#boarding.splice(at, 1)[0]!.resolve('missed');
    });
    return this.carry(ride);
  }

  /** Call in the same turn as the `add`s that the messages caused, so that both commit together. */
  markTaken(position: number): void {
    this.#open().terms.taken = this.taken = position;
  }

  /** See `GroupCommit.overlap`. */
  overlap(): void {
    this.#shared.commits.overlap();
  }

  /** More events are about to come. What is unwritten waits a moment to share their commit, unless somebody awaits it. */
  linger(): void {
    if (this.#next && !this.#next.isAwaited && this.#shared.commits.postpone(this))
      this.#lingering = setTimeout(this.#stopLingering, LINGER_MS);
  }

  readonly #stopLingering = (): void => {
    if (!this.#lingering) return;
    clearTimeout(this.#lingering);
    this.#lingering = undefined;
    if (!this.failure) this.#shared.commits.enlist(this);
  };

  renew(leaseMs: number): void {
    this.#open().terms.renewMs = leaseMs;
  }

  /** Resolves to false if messages are unread: the lease is then still held. */
  async release(dueInMs: number | null): Promise<boolean> {
    this.#open().terms.release = { dueInMs };
    await this.committed();
    return this.released;
  }

  committed(): Promise<void> {
    if (this.#next) this.#next.isAwaited = true;
    this.#stopLingering();
    return this.outcome();
  }

  /** As `committed`, for those who only watch: it does not hurry a commit that lingers. */
  outcome(): Promise<void> {
    if (this.failure) return Promise.reject(this.failure.error);
    return (this.#next ?? this.#inFlight)?.promise ?? Promise.resolve();
  }

  #open(): Commit {
    if (this.failure) throw this.failure.error;
    if (this.#next) return this.#next;
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    // Not every commit is awaited; the owner hears of a failure through `lost`.
    promise.catch(() => {});
    this.#shared.commits.enlist(this);
    return (this.#next = { promise, resolve, reject, events: [], kind: 'events', terms: {} });
  }

  takeAppend(): Append {
    const { events, kind, terms } = (this.#inFlight = this.#open());
    this.#next = undefined;
    const { id: session, epoch } = this.#row;
    const append: Append = { session, epoch, seq: this.head.seq, ...terms };
    if (events.length === 0) return append;

    const seq = this.head.seq + 1;
    const text = `[${events.join(',')}]`;
    const payload = this.#key.seal(recordPlace(session, seq), text);
    const atMs = microsecondTime(this.#shared.clock);
    const mac = macOf(this.#shared.chainKey, session, this.head.head, { seq, atMs, kind, payload });
    this.head = { seq, head: mac };
    append.record = { seq, atMs, kind, payload, mac };
    if (this.#boarding.length > 0) {
      [this.#riding, this.#boarding] = [this.#boarding, []];
      append.rides = this.#riding.map(({ ride }) => ride);
    }
    return Object.assign(append, this.#owner.indexes(this.head, text.length));
  }

  appended(result: AppendResult): void {
    if (!('posted' in result)) return this.failed(new AppendRefused(result.outcome));
    this.released = result.outcome === 'released';
    const { returned } = result;
    for (const { ride, resolve } of this.#riding.splice(0))
      resolve(returned ? (returned[ride.rider.name] ?? []) : 'unknown');
    if (this.released) for (const { resolve } of this.#boarding.splice(0)) resolve('missed');
    this.#inFlight?.resolve();
    this.#inFlight = undefined;
    if (!this.released && result.posted > this.taken) this.#owner.inboxFilled();
  }

  failed(error: unknown): void {
    if (this.failure) return;
    this.failure = { error };
    this.#shared.commits.withdraw(this);
    this.#owner.lost(error);
    // Even a refusal may answer the second sending of an append that was taken.
    for (const { resolve } of this.#riding.splice(0)) resolve('unknown');
    for (const { resolve } of this.#boarding.splice(0)) resolve('missed');
    this.#inFlight?.reject(error);
    this.#next?.reject(error);
  }
}
