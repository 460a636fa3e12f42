// The rows of runs and waits are in no chain, and yet they decide things: a run's row is its idempotency key, and a wait's
// row is what a person is shown. So they are worked out again from the journal, and compared.
import { recordPlace } from '../../journal/chain.ts';
import { corrupt, type UserKey } from '../../journal/keyring.ts';
import type { JournalRecord, SessionRow, StoredRun, StoredWait } from '../../journal/store.ts';
import { hasMoved } from '../../journal/verify.ts';
import type { JournalEvent } from '../../runtime/events.ts';
import { runPlace, waitPlace } from '../../runtime/indexes.ts';
import { Reindexer } from '../../runtime/reindexer.ts';
import type { Run } from '../../runtime/run.ts';
import { sql } from '../../stores/sql.ts';
import type { Host } from '../feature.ts';
import { findLostArtifact, namedArtifacts } from './artifact-check.ts';

type Row = StoredRun | StoredWait;

/** Checks one session's runs and waits, and that its artifacts are there. */
export class IndexCheck {
  readonly #host: Host;
  readonly #row: SessionRow;
  readonly #key: UserKey;
  readonly #expected = new Reindexer();
  /** By run. A row that a letter made has this name, also if the run's first record hands it over. */
  readonly #askedFor = new Map<string, string>();
  readonly #artifacts = new Set<string>();

  constructor(host: Host, row: SessionRow, key: UserKey) {
    this.#host = host;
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
    const { database } = this.#host;
    const { runs, waits, state } = this.#expected;
    const { nameId, owner } = this.#row;
    const columns = sql`id, session, tenant, key_id AS "keyId", status, view`;
    const ofSession = sql`name_id = ${nameId} AND owner = ${owner}`;
    const [runRows, waitRows] = await Promise.all([
      database.query<StoredRun>(
        sql`SELECT ${columns}, name, first_seq AS "firstSeq", last_seq AS "lastSeq" FROM longrein_runs WHERE ${ofSession}`,
      ),
      database.query<StoredWait>(
        sql`SELECT ${columns}, kind, run_id AS "runId" FROM longrein_waits WHERE ${ofSession}`,
      ),
    ]);
    const wrong =
      runRows.find((row) => !this.#isOurs(row) || !this.#runFits(row)) ??
      waitRows.find((row) => !this.#isOurs(row) || !this.#waitFits(row));
    if (wrong) return `The row of ${wrong.id}`;
    const stored = new Set([...runRows, ...waitRows].map(({ id }) => id));
    const missing = [...runs.keys(), ...waits.keys()].find((id) => !stored.has(id));
    if (missing) return `The row of ${missing}, which is missing,`;
    const lost = await findLostArtifact(this.#host, owner, state, this.#artifacts);
    return lost && `The artifact ${lost}, which is missing,`;
  }

  /** A letter makes a run's row, or closes a wait and queues its run, before the journal has heard of it. */
  get #hasLetters(): boolean {
    return this.#row.posted > this.#row.taken;
  }

  #isOurs({ session, tenant, keyId }: Row): boolean {
    return session === this.#row.id && tenant === this.#row.tenant && keyId === this.#row.keyId;
  }

  #runFits({ id, name, status, firstSeq, lastSeq, view }: StoredRun): boolean {
    const shown = this.#key.unsealJson<Run>(runPlace(id), view);
    const run = this.#expected.runs.get(id);
    if (!run) return this.#hasLetters && firstSeq === null && status === 'queued' && shown.status === 'queued';
    const isWoken = this.#hasLetters && run.status === 'waiting' && status === 'queued';
    const hasItsRecords = firstSeq === run.firstSeq && (lastSeq ?? 0) >= run.statusSeq;
    const hasItsName = name === run.name || name === this.#askedFor.get(id);
    return hasItsName && shown.status === run.status && (status === run.status || isWoken) && hasItsRecords;
  }

  #waitFits({ id, runId, kind, status, view }: StoredWait): boolean {
    this.#key.unseal(waitPlace(id), view);
    const wait = this.#expected.waits.get(id);
    if (wait?.runId !== runId || wait.kind !== kind) return false;
    return status === 'closed' ? !wait.open || this.#hasLetters : status === 'open' && wait.open;
  }
}
