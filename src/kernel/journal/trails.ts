import { type Clock, sleep, steadyMs } from '../../base/clock.ts';
import { LongreinError } from '../../base/errors.ts';
import { newHolder } from './holder.ts';
import type { Keyring, UserKey } from './keyring.ts';
import type { SessionRow, Store } from './store.ts';
import { AppendRefused, type WriterOwner, type JournalWriter } from './writer.ts';

/** Stands where a session has the pseudonym of its name. */
export const TRAIL = 'trail';

const DAY_MS = 86_400_000;
const LEASE_MS = 2000;
const GIVE_UP_MS = 30_000;
const NO_INDEXES: WriterOwner = { indexes: () => ({}), inboxFilled() {}, lost() {} };

/** What trails need of the journal that holds them. */
type Journals = {
  keyring: Keyring;
  store: Store;
  clock: Clock;
  writer(row: SessionRow, key: UserKey, owner: WriterOwner): JournalWriter;
};

type Place = { owner: string; tenant: string };
type Batch = { events: object[]; written: Promise<void> };

/** Journals for what belongs to no session. An owner has one for each day, so that retention can drop old ones whole. */
export class Trails {
  /** Called with each event before it is committed. */
  readonly observers = new Set<(event: object) => void>();
  readonly #journal: Journals;
  readonly #holder = newHolder();
  /** By journal: the batch that still takes events, and the last one in line. */
  readonly #open = new Map<string, Batch>();
  readonly #last = new Map<string, Promise<unknown>>();

  constructor(journal: Journals) {
    this.#journal = journal;
  }

  /** Resolves once the event is durable. Events that come during a commit share the next. */
  append(place: Place, event: object): Promise<void> {
    const { keyring, clock } = this.#journal;
    const id = keyring.pseudonym(TRAIL, place.owner, place.tenant, String(Math.floor(clock.nowMs() / DAY_MS)));
    const batch = this.#open.get(id) ?? this.#newBatch(id, place);
    batch.events.push(event);
    for (const observer of this.observers) observer(event);
    return batch.written;
  }

  async idle(): Promise<void> {
    while (this.#last.size > 0) await Promise.all(this.#last.values());
  }

  #newBatch(id: string, place: Place): Batch {
    const events: object[] = [];
    const written = (this.#last.get(id) ?? Promise.resolve()).then(() => {
      this.#open.delete(id);
      return this.#write(id, place, events);
    });
    const settled: Promise<unknown> = written
      .catch(() => {})
      .then(() => this.#last.get(id) === settled && this.#last.delete(id));
    this.#last.set(id, settled);
    this.#open.set(id, { events, written });
    return { events, written };
  }

  async #write(id: string, place: Place, events: object[]): Promise<void> {
    const { keyring, store, clock } = this.#journal;
    const giveUpAtMs = steadyMs(clock) + GIVE_UP_MS;
    while (steadyMs(clock) < giveUpAtMs) {
      const key = await keyring.keyOfOwner(place.owner);
      const row = await store.claim(
        { ...place, id, keyId: key.id, nameId: TRAIL, label: null },
        this.#holder,
        LEASE_MS,
      );
      try {
        const writer = row && this.#journal.writer(row, key, NO_INDEXES);
        for (const event of events) writer?.add(event);
        if (await writer?.release(null)) return;
      } catch (error) {
        if (!(error instanceof AppendRefused)) throw error;
      }
      await sleep(clock, 2 + 20 * clock.random());
    }
    const hint = 'Check the load on the store, and try again.';
    throw new LongreinError('store_unavailable', 'An audit entry found its journal busy for 30 s.', hint);
  }
}
