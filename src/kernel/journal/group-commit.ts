import type { Append, AppendResult, JournalRecord, Store } from './store.ts';

export interface Committer {
  /** Hands over all that is unwritten. */
  takeAppend(): Append;
  appended(result: AppendResult): void;
  failed(error: unknown): void;
}

export type RecordListener = (session: string, record: JournalRecord) => void;

// Keeps one transaction, and so the wait of those behind it, short.
const MOST_APPENDS = 256;

/** Appends that arrive in one turn of the event loop, or during a commit, share a transaction. There is no timer. */
export class GroupCommit {
  readonly #store: Store;
  readonly #waiting = new Set<Committer>();
  readonly #onRecord: RecordListener;
  #busy = false;
  #scheduled: NodeJS.Immediate | undefined;
  #lastGroupSize = 0;

  constructor(store: Store, onRecord: RecordListener) {
    this.#onRecord = onRecord;
    this.#store = store;
  }

  enlist(committer: Committer): void {
    this.#waiting.add(committer);
    if (!this.#busy) this.#schedule();
    this.#busy = true;
  }

  withdraw(committer: Committer): void {
    this.#waiting.delete(committer);
  }

  /**
   * A request is about to go out, and nobody waits for the next commit. If there is nobody to share it with either, the
   * request goes first, and the commit is sealed and written while the model works.
   */
  overlap(): void {
    if (!this.#scheduled || this.#waiting.size > 1 || this.#lastGroupSize > 1) return;
    clearImmediate(this.#scheduled);
    this.#scheduled = undefined;
    process.nextTick(this.#schedule);
  }

  readonly #schedule = (): void => {
    this.#scheduled = setImmediate(this.#flush);
  };

  readonly #flush = (): void => {
    this.#scheduled = undefined;
    const group = this.#waiting.values().take(MOST_APPENDS).toArray();
    for (const committer of group) this.#waiting.delete(committer);
    this.#lastGroupSize = group.length;
    void this.#commit(group);
  };

  async #commit(group: Committer[]): Promise<void> {
    try {
      const appends = group.map((each) => each.takeAppend());
      const results = group.length > 0 ? await this.#store.append(appends) : [];
      for (const [index, result] of results.entries()) {
        const append = appends[index];
        if (append?.record && 'posted' in result) this.#onRecord(append.session, append.record);
        group[index]?.appended(result);
      }
    } catch (error) {
      for (const committer of group) committer.failed(error);
    }
    this.#busy = this.#waiting.size > 0;
    if (this.#busy) this.#schedule();
  }
}
