// The rows of runs and waits are in no chain, and yet they decide things: a run's row is its idempotency key, and a wait's
// row is what a person is shown. So they are worked out again from the journal, and compared.
import { recordPlace } from '../../kernel/journal/chain.ts';
import { corrupt, type UserKey } from '../../kernel/journal/keyring.ts';
import type { JournalRecord, SessionRow, StoredRun, StoredWait } from '../../kernel/journal/store.ts';
import { hasMoved } from '../../kernel/journal/verify.ts';
import type { JournalEvent } from '../../kernel/runtime/events.ts';
import { runPlace, waitPlace } from '../../kernel/runtime/indexes.ts';
import { Reindexer } from '../../kernel/runtime/reindexer.ts';
import type { Run } from '../../kernel/runtime/run.ts';
import { type Listed, listedFor } from '../../kernel/stores/listed.ts';
import { findLostArtifact, namedArtifacts } from './artifact-check.ts';
import type { AuditHost } from './host.ts';

/** Checks one session's runs and waits, and that its artifacts are there. */
export class IndexCheck {
  readonly #host: AuditHost;
  readonly #row: SessionRow;
  readonly #key: UserKey;
  readonly #readAhead: Listed[] | undefined;
  readonly #expected: Reindexer;
  /** By run. A row that a message made has this name, also if the run's first record hands it over. */
  readonly #askedFor = new Map<string, string>();
  readonly #artifacts = new Set<string>();

  constructor(host: AuditHost, row: SessionRow, key: UserKey, rows?: Listed[]) {
    this.#readAhead = rows;
    this.#host = host;
    this.#expected = new Reindexer(host.runtime.services.folder);
    this.#row = row;
    this.#key = key;
  }

  add(record: JournalRecord): void {
    const { payload, seq } = record;
    const events = payload ? this.#key.unsealJson<JournalEvent[]>(recordPlace(this.#row.id, seq), payload) : [];
    for (const event of events) {
      if (event.type === 'task.accepted') this.#askedFor.set(event.task.runId, event.task.name);
      for (const id of namedArtifacts(event)) this.#artifacts.add(id);
    }
    this.#expected.add(events, seq);
  }

  /** Throws `store_corrupt`. A session that is being written is left to the next check. */
  async finish(): Promise<void> {
    const problem = await this.#findProblem();
    const now = problem && (await this.#host.journal.store.readSession(this.#row.id));
    if (now && !hasMoved(this.#row, now) && now.posted === this.#row.posted && now.taken === this.#row.taken)
      throw corrupt(problem);
  }

  async #findProblem(): Promise<string | undefined> {
    const { runs, waits, state } = this.#expected;
    const { id: session, owner } = this.#row;
    const rows = await this.#host.journal.store.withViews(
      this.#readAhead ?? (await listedFor(this.#host.database, session)),
    );
    const wrong = rows.find(
      (row) => !this.#isOurs(row) || !(row.kind === null ? this.#runFits(row) : this.#waitFits(row)),
    );
    if (wrong) return `The row of ${wrong.id}`;
    const stored = new Set(rows.map(({ id }) => id));
    const missing = [...runs.keys(), ...waits.keys()].find((id) => !stored.has(id));
    if (missing) return `The row of ${missing}, which is missing,`;
    const lost = await findLostArtifact(this.#host, owner, state, this.#artifacts);
    return lost && `The artifact ${lost}, which is missing,`;
  }

  /** A message makes a run's row, or closes a wait and queues its run, before the journal has heard of it. */
  get #hasUnread(): boolean {
    return this.#row.posted > this.#row.taken;
  }

  #isOurs({ session, tenant, keyId }: Listed): boolean {
    return session === this.#row.id && tenant === this.#row.tenant && keyId === this.#row.keyId;
  }

  #runFits({ id, name, status, firstSeq, lastSeq, view }: StoredRun): boolean {
    const shown = this.#key.unsealJson<Run>(runPlace(id), view);
    const run = this.#expected.runs.get(id);
    if (!run) return this.#hasUnread && firstSeq === null && status === 'queued' && shown.status === 'queued';
    const isWoken = this.#hasUnread && run.status === 'waiting' && status === 'queued';
    const hasItsRecords = firstSeq === run.firstSeq && (lastSeq ?? 0) >= run.statusSeq;
    const hasItsName = name === run.name || name === this.#askedFor.get(id);
    return hasItsName && shown.status === run.status && (status === run.status || isWoken) && hasItsRecords;
  }

  #waitFits({ id, runId, kind, status, view }: StoredWait): boolean {
    this.#key.unseal(waitPlace(id), view);
    const wait = this.#expected.waits.get(id);
    if (wait?.runId !== runId || wait.kind !== kind) return false;
    return status === 'closed' ? !wait.open || this.#hasUnread : status === 'open' && wait.open;
  }
}
