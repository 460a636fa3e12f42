import { countStretch, giveWay, LARGE_VALUE } from '../../base/give-way.ts';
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
/** A smaller group is not split to share it out between transactions, and starts none beside another. */
const [LEAST_SHARE, LEAST_BESIDE] = [32, 8];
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
  /** Those with an append under way, and whether each has more to write after it. */
  readonly #writing = new Map<Committer, boolean>();
  #lastLarge = Promise.resolve();
  #groups = 0;
  #isFlushDue = false;
  #scheduled: NodeJS.Immediate | undefined;
  #lastGroupSize = 0;

  constructor(store: Store, onRecord: RecordListener) {
    this.#onRecord = onRecord;
    this.#store = store;
  }

  enlist(committer: Committer): void {
    if (this.#writing.has(committer)) return void this.#writing.set(committer, true);
    this.#waiting.add(committer);
    this.#flushSoon();
  }

  /** Takes it out of the next group until it enlists again. Returns whether it was in it. */
  postpone(committer: Committer): boolean {
    if (!this.#writing.get(committer)) return this.#waiting.delete(committer);
    this.#writing.set(committer, false);
    return true;
  }

  withdraw(committer: Committer): void {
    this.#waiting.delete(committer);
    this.#writing.delete(committer);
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

  #flushSoon(): void {
    const least = this.#groups === 0 ? 1 : LEAST_BESIDE;
    if (this.#isFlushDue || this.#groups >= this.#store.parallelAppends || this.#waiting.size < least) return;
    this.#isFlushDue = true;
    this.#schedule();
  }

  readonly #schedule = (): void => {
    this.#scheduled = setImmediate(this.#flush);
  };

  readonly #flush = (): void => {
    this.#scheduled = undefined;
    this.#isFlushDue = false;
    const group = this.#takeGroup();
    this.#lastGroupSize = group.length;
    this.#groups++;
    void this.#commit(group).then(() => {
      this.#groups--;
      this.#flushSoon();
    });
    this.#flushSoon();
  };

  #takeGroup(): Taken[] {
    const group: Taken[] = [];
    const share = Math.ceil(this.#waiting.size / this.#store.parallelAppends);
    const most = Math.min(MOST_APPENDS, Math.max(LEAST_SHARE, share));
    let sealedBytes = 0;
    for (const committer of this.#waiting) {
      if (group.length >= most || sealedBytes >= MOST_BYTES) break;
      this.#waiting.delete(committer);
      try {
        const startedAtMs = performance.now();
        const taken = { committer, append: committer.takeAppend() };
        const bytes = bytesOf(taken.append);
        sealedBytes += bytes;
        this.#writing.set(committer, false);
        // Sealing it was one stretch, and sending it is another.
        if (bytes >= LARGE_VALUE) {
          countStretch(startedAtMs);
          this.#lastLarge = this.#lastLarge.then(giveWay);
        }
        if (bytes > LARGE_BYTES) this.#lastLarge = this.#lastLarge.then(() => this.#commit([taken]));
        else group.push(taken);
      } catch (error) {
        committer.failed(error);
      }
    }
    return group;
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
      const hasMore = this.#writing.get(committer);
      this.#writing.delete(committer);
      if (hasMore) this.enlist(committer);
      try {
        if (append.record && 'posted' in result) this.#onRecord(append.session, append.record);
        committer.appended(result);
      } catch (error) {
        committer.failed(error);
      }
    }
  }
}
