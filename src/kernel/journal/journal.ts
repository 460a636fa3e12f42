import { setImmediate } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import type { Clock } from '../../base/clock.ts';
import { BrokenChain, EMPTY_HEAD, type Head, recordPlace, sameBytes, walkChain } from './chain.ts';
import { type ComingCopy, type Copies, COPY_LIFETIME_MS } from './copies.ts';
import { GroupCommit, type RecordListener } from './group-commit.ts';
import { corrupt, erased, type Keyring, type UserKey } from './keyring.ts';
import { type JournalRecord, NO_KEY, type SessionRow, type Snapshot, type Store } from './store.ts';
import { Trails } from './trails.ts';
import { JournalWriter, type WriterOwner } from './writer.ts';

/** What the journal needs to know of events: how to turn them into state. */
export type Folder<State, Event> = {
  /** Snapshots of another version are ignored. */
  version: string;
  initial(): State;
  fold(state: State, event: Event): void;
};

/** Reading stops when it returns false. */
type Visitor<Event> = (events: Event[], seq: number, record: JournalRecord) => boolean | void;

/** State as of `head`, and how much journal lies behind and after its last snapshot. */
export type Folded<State> = Head & { state: State; snapshotSeq: number; snapshotBytes: number; tailBytes: number };

const snapshotPlace = (session: string, seq: number): string => `snapshot/${session}/${seq}`;

// V8's serialiser keeps Maps and shared references, and an older V8 cannot read what a newer one wrote.
const snapshotVersion = (version: string): string => `${version}/${Number.parseInt(process.versions.v8, 10)}`;

/** Fewer records are read as quickly as a copy. */
const LEAST_RECORDS_PER_COPY = 32;
const LARGEST_COPY_BYTES = 4 * 2 ** 20;

/** Sessions' journals: sealed, chained records in a store. It knows envelopes only. */
export class Journal {
  readonly store: Store;
  readonly keyring: Keyring;
  readonly clock: Clock;
  readonly trails = new Trails(this);
  /** Each hears of every record that this process has committed. */
  readonly listeners = new Set<RecordListener>();
  /** Each hears of every session to whose inbox this process has posted. */
  readonly postListeners = new Set<(session: string) => void>();
  readonly announce: RecordListener = (session, record) => {
    for (const listener of this.listeners) listener(session, record);
  };
  /** Where nodes leave each other the state of the sessions that they load. */
  copies: Copies | undefined;
  readonly #commits: GroupCommit;
  readonly #leastRecordsPerSnapshot: number;

  constructor(store: Store, keyring: Keyring, clock: Clock, leastRecordsPerSnapshot = 256) {
    this.#leastRecordsPerSnapshot = leastRecordsPerSnapshot;
    this.store = store;
    this.keyring = keyring;
    this.clock = clock;
    this.#commits = new GroupCommit(store, this.announce);
  }

  /** `row` must come from a claim. */
  writer(row: SessionRow, key: UserKey, owner: WriterOwner): JournalWriter {
    const shared = { commits: this.#commits, chainKey: this.keyring.chainKey, clock: this.clock };
    return new JournalWriter(row, key, owner, shared);
  }

  /** Gives `visit` each verified record's events, from after `afterSeq` to the row's head or until it returns false. */
  async read<Event>(row: SessionRow, afterSeq: number, visit: Visitor<Event>, likelyLastSeq?: number) {
    const [previous] = afterSeq > 0 ? await this.store.readRecords(row.id, afterSeq - 1, 1) : [];
    const from = previous ? { seq: afterSeq, head: previous.mac } : EMPTY_HEAD;
    await this.#read(row, from, visit, likelyLastSeq);
  }

  async #read<Event>(row: SessionRow, from: Head, visit: Visitor<Event>, pauseSeq?: number) {
    const key = row.keyId === NO_KEY ? undefined : await this.keyring.keyById(row.keyId);
    let bytes = 0;
    try {
      for await (const records of walkChain(this.store, this.keyring.chainKey, row.id, from, row, pauseSeq)) {
        for (const record of records) {
          const { seq, payload } = record;
          const text = key && payload ? key.unseal(recordPlace(row.id, seq), payload).toString() : '[]';
          bytes += text.length;
          if (visit(JSON.parse(text) as Event[], seq, record) === false) return bytes;
        }
      }
    } catch (error) {
      if (!(error instanceof BrokenChain)) throw error;
      // An erasure since the row was read has blanked its records, which is no tampering.
      const keyId = (await this.store.readSession(row.id))?.keyId ?? row.keyId;
      throw keyId === row.keyId ? corrupt(`Record ${error.seq} of session ${row.id}`) : erased();
    }
    return bytes;
  }

  /** Call it before the session's row is asked for. `load` uses the copy if it has come by then, and never waits. */
  fetchCopy(session: string): ComingCopy | undefined {
    if (!this.copies) return undefined;
    const coming: ComingCopy = { name: this.copies.name('session', session) };
    void this.copies.fetch(coming.name).then((sealed) => (coming.sealed = sealed));
    return coming;
  }

  /** The state at the row's head, folded on from a copy or the last snapshot. */
  async load<State, Event>(row: SessionRow, folder: Folder<State, Event>, coming?: ComingCopy): Promise<Folded<State>> {
    const fromStore = async () => this.#foldOn(row, await this.#lastSnapshot(row, folder), folder);
    if (!coming || row.seq < LEAST_RECORDS_PER_COPY || row.keyId === NO_KEY) return fromStore();
    const key = await this.keyring.keyById(row.keyId);
    // It may have come with the row, and not have been read yet.
    if (coming.sealed === undefined) await setImmediate();
    const version = Buffer.from(`${snapshotVersion(folder.version)}\n`);
    const kept = coming.sealed && key.tryUnseal(coming.name, coming.sealed);
    const isUsable = kept && sameBytes(kept.subarray(0, version.length), version);
    const copy = isUsable ? (deserialize(kept.subarray(version.length)) as Folded<State>) : undefined;
    // A copy counts only if the store's chain leads from its head to the row's. One that is merely old is caught up.
    const caughtUp = copy && copy.seq <= row.seq && (await this.#foldOn(row, copy, folder).catch(() => undefined));
    if (caughtUp && row.seq - copy.seq < LEAST_RECORDS_PER_COPY) return caughtUp;
    const folded = caughtUp || (await fromStore());
    if (coming.sealed !== undefined && folded.snapshotBytes + folded.tailBytes <= LARGEST_COPY_BYTES)
      void this.copies?.keep(coming.name, key, Buffer.concat([version, serialize(folded)]), COPY_LIFETIME_MS);
    return folded;
  }

  /**
   * Folds the records that others have written since into `known`, so that all that is cached of that state still serves.
   * If it gives nothing, `known` is spoilt, and the state is to be loaded.
   */
  async catchUp<State, Event>(row: SessionRow, known: Folded<State>, folder: Folder<State, Event>) {
    if (known.seq >= row.seq) return known.seq === row.seq && sameBytes(known.head, row.head) ? known : undefined;
    // The chain does not lead on from a head that a restore has taken back.
    const folded = await this.#foldOn(row, known, folder, true).catch(() => undefined);
    // Whoever passed that point has taken a snapshot, from which the next one is reckoned.
    return folded && !this.#isSnapshotDue(folded) ? folded : undefined;
  }

  async dropCopy(session: string): Promise<void> {
    await this.copies?.drop(this.copies.name('session', session));
  }

  async #foldOn<State, Event>(row: SessionRow, start: Folded<State>, folder: Folder<State, Event>, isWhole = false) {
    const bytes = await this.#read<Event>(row, start, (events, _seq, { kind }) => {
      // An erasure's deletion has no event that would empty the state.
      if (isWhole && kind === 'deletion') throw erased();
      for (const event of events) folder.fold(start.state, event);
    });
    return { ...start, seq: row.seq, head: row.head, tailBytes: start.tailBytes + bytes } satisfies Folded<State>;
  }

  async #lastSnapshot<State>(row: SessionRow, folder: Folder<State, never>): Promise<Folded<State>> {
    const version = snapshotVersion(folder.version);
    const snapshot =
      row.seq < this.#leastRecordsPerSnapshot ? undefined : await this.store.readSnapshot(row.id, version);
    if (!snapshot || snapshot.seq > row.seq) {
      return { ...EMPTY_HEAD, state: folder.initial(), snapshotSeq: 0, snapshotBytes: 0, tailBytes: 0 };
    }
    const key = await this.keyring.keyById(row.keyId);
    const bytes = key.unseal(snapshotPlace(row.id, snapshot.seq), snapshot.payload);
    const { head, state } = deserialize(bytes) as { head: Uint8Array; state: State };
    return { seq: snapshot.seq, head, state, snapshotSeq: snapshot.seq, snapshotBytes: bytes.length, tailBytes: 0 };
  }

  #isSnapshotDue({ seq, snapshotSeq, tailBytes, snapshotBytes }: Folded<unknown>): boolean {
    return seq - snapshotSeq >= this.#leastRecordsPerSnapshot && tailBytes >= snapshotBytes;
  }

  /**
   * Takes a snapshot only once the records after the last one outweigh it. So loading reads at most about twice the
   * state, and snapshots add a constant share to the cost of writing, however long the session grows.
   */
  snapshotIfDue(session: string, key: UserKey, folded: Folded<unknown>, version: string): Snapshot | undefined {
    const { seq, head, state } = folded;
    if (!this.#isSnapshotDue(folded)) return undefined;
    // Or whoever loads the copy would not know of this snapshot, and take another.
    void this.dropCopy(session);
    const bytes = serialize({ head, state });
    Object.assign(folded, { snapshotSeq: seq, snapshotBytes: bytes.length, tailBytes: 0 });
    return { seq, version: snapshotVersion(version), payload: key.seal(snapshotPlace(session, seq), bytes) };
  }
}
