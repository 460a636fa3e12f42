import type { UserKey } from '../journal/keyring.ts';
import type { RunRow, WaitRow } from '../journal/store.ts';
import type { TrailEvent } from './audit-entry.ts';
import type { JournalEvent } from './events.ts';
import type { SessionFolder } from './fold/folder.ts';
import { IndexChanges } from './indexes.ts';
import { hasEnded, type RunStatus } from './run.ts';
import type { SessionState } from './state.ts';

const NO_VIEWS = { seal: () => Buffer.of() } as unknown as UserKey;

/** Works out a session's rows of `runs` and `waits` again. It must be given all its records, in order. */
export class Reindexer {
  /** A row keeps its first name through a hand-over. `statusSeq` is the record that gave a run its status. */
  readonly runs = new Map<string, RunRow & { firstSeq: number; lastSeq: number; statusSeq: number }>();
  readonly waits = new Map<string, WaitRow>();
  readonly state: SessionState;
  readonly #key: UserKey;
  readonly #changes: IndexChanges;

  /** Without a key, the rows have no views. */
  constructor(folder: SessionFolder, key = NO_VIEWS) {
    this.state = folder.initial();
    this.#changes = new IndexChanges(folder);
    this.#key = key;
  }

  get isUnfinished(): boolean {
    const { waits, outbox } = this.state;
    return waits.size + outbox.size > 0 || this.runs.values().some(({ status }) => !hasEnded(status as RunStatus));
  }

  add(events: readonly unknown[], seq: number): void {
    for (const event of events as (JournalEvent | TrailEvent)[])
      if (event.type !== 'audit.entered') this.#changes.track(this.state, event);
    const { runs = [], waits = [] } = this.#changes.take(this.#key);
    for (const run of runs) {
      const { firstSeq = seq, statusSeq = seq, status, name = run.name } = this.runs.get(run.id) ?? {};
      this.runs.set(run.id, {
        ...run,
        name,
        firstSeq,
        lastSeq: seq,
        statusSeq: status === run.status ? statusSeq : seq,
      });
    }
    for (const wait of waits) this.waits.set(wait.id, wait);
  }
}
