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
const MOST_BYTES = 2 * 2 ** 20;
/** Larger appends are written one at a time beside the groups, so that no small one waits for them. */
const LARGE_BYTES = 256 * 2 ** 10;

type Taken = { committer: Committer; append: Append };

function bytesOf({ record, snapshot, newRun, runs = [], waits = [] }: Append): number {
  const own = (record?.payload?.length ?? 0) + (snapshot?.payload.length ?? 0) + (newRun?.view.length ?? 0);
  return [...runs, ...waits].reduce((sum, { view }) => sum + view.length, own);
}

/** Appends that arrive in one turn of the event loop, or during a commit, share a transaction. There is no timer. */
export class GroupCommit {
  readonly #store: Store;
  readonly #waiting = new Set<Committer>();
  readonly #onRecord: RecordListener;
  /** Those with a large append under way, and whether each has more to write after it. */
  readonly #aside = new Map<Committer, boolean>();
  #lastLarge = Promise.resolve();
  #busy = false;
  #scheduled: NodeJS.Immediate | undefined;
  #lastGroupSize = 0;

  constructor(store: Store, onRecord: RecordListener) {
    this.#onRecord = onRecord;
    this.#store = store;
  }

  enlist(committer: Committer): void {
    if (this.#aside.has(committer)) return void this.#aside.set(committer, true);
    this.#waiting.add(committer);
    if (!this.#busy) this.#schedule();
    this.#busy = true;
  }

  /** Takes it out of the next group until it enlists again. Returns whether it was in it. */
  postpone(committer: Committer): boolean {
    return this.#waiting.delete(committer);
  }

  withdraw(committer: Committer): void {
    this.#waiting.delete(committer);
    this.#aside.delete(committer);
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
    const group = this.#takeGroup();
    this.#lastGroupSize = group.length;
    void this.#commit(group).then(() => {
      this.#busy = this.#waiting.size > 0;
      if (this.#busy) this.#schedule();
    });
  };

  #takeGroup(): Taken[] {
    const group: Taken[] = [];
    let sealedBytes = 0;
    for (const committer of this.#waiting) {
      if (group.length >= MOST_APPENDS || sealedBytes >= MOST_BYTES) break;
      this.#waiting.delete(committer);
      try {
        const append = committer.takeAppend();
        const bytes = bytesOf(append);
        sealedBytes += bytes;
        if (bytes > LARGE_BYTES) this.#commitAside({ committer, append });
        else group.push({ committer, append });
      } catch (error) {
        committer.failed(error);
      }
    }
    return group;
  }

  #commitAside(taken: Taken): void {
    const { committer } = taken;
    this.#aside.set(committer, false);
    this.#lastLarge = this.#lastLarge.then(async () => {
      await this.#commit([taken]);
      const hasMore = this.#aside.get(committer);
      this.#aside.delete(committer);
      if (hasMore) this.enlist(committer);
    });
  }

  async #commit(group: Taken[]): Promise<void> {
    if (group.length === 0) return;
    let results: AppendResult[];
    try {
      results = await this.#store.append(group.map(({ append }) => append));
    } catch (error) {
      // One session's fault fails only that session. Sending an append again is harmless.
      if (group.length > 1) await Promise.all(group.map((taken) => this.#commit([taken])));
      else group[0]?.committer.failed(error);
      return;
    }
    for (const [index, { committer, append }] of group.entries()) {
      const result = results[index] ?? { outcome: 'fenced' };
      try {
        if (append.record && 'posted' in result) this.#onRecord(append.session, append.record);
        committer.appended(result);
      } catch (error) {
        committer.failed(error);
      }
    }
  }
}
