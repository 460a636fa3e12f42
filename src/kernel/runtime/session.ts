import { giveWay, LARGE_VALUE } from '../../base/give-way.ts';
import type { Head } from '../journal/chain.ts';
import type { Folded, Journal } from '../journal/journal.ts';
import type { UserKey } from '../journal/keyring.ts';
import type { SessionRow } from '../journal/store.ts';
import type { UsageRow } from '../journal/usage.ts';
import type { JournalWriter } from '../journal/writer.ts';
import { labelPlace, type SessionLabel } from './addresses.ts';
import type { JournalEvent, NewEvent, InboxMessage } from './events.ts';
import type { SessionFolder } from './fold/folder.ts';
import { eventsOf, inboxPlace } from './inbox.ts';
import { IndexChanges } from './indexes.ts';
import { LedgerChanges } from './ledger/entries.ts';
import type { SessionState } from './state.ts';

type Lens = <T>(session: Session, value: T) => T;
type Parts = { journal: Journal; folder: SessionFolder; middleware: Record<'show' | 'restore', readonly Lens[]> };

/** A session whose lease this process holds: its state, and the only way to change it. */
export class Session {
  readonly id: string;
  readonly keyId: string;
  readonly state: SessionState;
  readonly folded: Folded<SessionState>;
  readonly writer: JournalWriter;
  readonly indexes: IndexChanges;
  readonly ledger: LedgerChanges;
  /** What the next commit adds to the usage totals. */
  readonly bookings: ((key: UserKey) => UsageRow)[] = [];
  /** Called with each event, once it is folded and before it is committed. */
  readonly observers = new Set<(event: JournalEvent) => void>();
  /** The calls that wait for a worker with a tag that this process lacks: by call id, that tag. */
  readonly awaitedTags = new Map<string, string>();
  /** No event may be appended while the lease is being given up, or after. */
  releasing = false;
  /** Its run has ended too many workers, and goes on only if a person says so. */
  mustPark = false;
  /** It has been given a very large value, so it must `giveWay` between its steps. */
  isLarge = false;
  /** The inbox is known to hold messages that are not yet in the journal. */
  hasUnread: boolean;
  readonly #journal: Journal;
  readonly #folder: SessionFolder;
  readonly #key: UserKey;
  readonly #label: SessionRow['label'];
  #collecting: Promise<void> | undefined;
  #collectAgain = false;
  #wake: (() => void) | undefined;

  constructor({ journal, folder, middleware }: Parts, row: SessionRow, key: UserKey, folded: Folded<SessionState>) {
    this.id = row.id;
    this.keyId = row.keyId;
    this.state = folded.state;
    this.folded = folded;
    this.#journal = journal;
    this.#folder = folder;
    this.indexes = new IndexChanges(folder);
    this.#key = key;
    this.#label = row.label;
    this.ledger = new LedgerChanges(row.id, journal.keyring, {
      show: (value) => middleware.show.reduce((so, show) => show(this, so), value),
      restore: (value) => middleware.restore.reduce((so, restore) => restore(this, so), value),
    });
    this.hasUnread = row.posted > row.taken;
    this.writer = journal.writer(row, key, {
      indexes: (head, recordBytes) => this.#indexesAt(head, recordBytes),
      inboxFilled: () => void this.collect(),
      lost: () => this.wake(),
    });
  }

  /** Its name and its user. */
  label(): SessionLabel {
    return this.#key.unsealJson(labelPlace(this.id), this.#label ?? new Uint8Array());
  }

  get isWritable(): boolean {
    return !this.releasing && !this.writer.failure;
  }

  /** Changes the state now and starts the write. Throws if the lease is lost. */
  append(newEvent: NewEvent): void {
    if (this.releasing) throw new Error(`A ${newEvent.type} event came after its session was released.`);
    const event = newEvent as JournalEvent;
    event.atMs = this.#journal.clock.nowMs();
    const length = this.writer.add(event, event.type === 'session.deleted' ? 'deletion' : 'events');
    this.isLarge ||= length >= LARGE_VALUE;
    this.indexes.track(this.state, event);
    this.ledger.track(this.state);
    for (const observer of this.observers) observer(event);
    this.wake();
  }

  deliver(message: InboxMessage): void {
    for (const event of eventsOf(this.state, message, this.#journal.clock.nowMs())) this.append(event);
  }

  /** Resolves when all that has been appended is durable. */
  committed(): Promise<void> {
    return this.writer.committed();
  }

  /** Resolves at the next event or `wake`. Only the driver waits here. */
  changed(): Promise<void> {
    return new Promise((resolve) => (this.#wake = resolve));
  }

  wake(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  /** Moves the inbox into the journal. It never rejects: a failure loses the session instead. */
  collect(): Promise<void> {
    this.#collectAgain = this.hasUnread = true;
    return (this.#collecting ??= this.#collectAll());
  }

  async #collectAll(): Promise<void> {
    try {
      while (this.#collectAgain) {
        this.#collectAgain = false;
        const messages = await this.#journal.store.readInbox(this.id, this.writer.taken);
        for (const { position, payload } of messages) {
          if (payload.length >= LARGE_VALUE) await giveWay();
          const text = this.#key.unseal(inboxPlace(this.id), payload);
          const isLarge = text.length >= LARGE_VALUE;
          if (isLarge) await giveWay();
          const message = JSON.parse(text.toString()) as InboxMessage;
          if (isLarge) await giveWay();
          // Messages that come during a release make it fail, and are collected then.
          if (!this.isWritable) break;
          this.deliver(message);
          this.writer.markTaken(position);
        }
      }
    } catch (error) {
      if (!this.writer.released) this.writer.failed(error);
    }
    this.#collecting = undefined;
    this.hasUnread = false;
  }

  /** Gives the lease up, in the same commit as the last events. Returns false if messages came first. */
  async release(dueInMs: number | null): Promise<boolean> {
    this.releasing = true;
    if (await this.writer.release(dueInMs)) return true;
    this.releasing = false;
    await this.collect();
    return false;
  }

  #indexesAt(head: Head, recordBytes: number) {
    const { folded } = this;
    folded.seq = head.seq;
    folded.head = head.head;
    folded.tailBytes += recordBytes;
    const snapshot = this.#journal.snapshotIfDue(this.id, this.#key, folded, this.#folder.version);
    const usage = this.bookings.length > 0 ? this.bookings.splice(0).map((row) => row(this.#key)) : undefined;
    return { usage, ...this.indexes.take(this.#key), ...this.ledger.take(this.#key), snapshot };
  }
}
