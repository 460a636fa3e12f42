// What a task's idempotency key stands for, also after its chat has been deleted.
import { LongreinError } from '../../base/errors.ts';
import { digestValue } from '../../base/json.ts';
import type { Journal } from '../journal/journal.ts';
import type { SessionRow } from '../journal/store.ts';
import type { Database } from '../stores/database.ts';
import { keepDeletedRuns, readDeletedRun } from '../stores/deleted-runs.ts';
import type { Records } from './records.ts';
import { hasEnded, type Run, type RunStatus } from './run.ts';

export const WORK_FIELDS = ['agent', 'workflow', 'session', 'input'] as const;
const RUNS_PER_COMMIT = 200;

/** The fields of a task that say which work it is. */
export type Work = Partial<Record<(typeof WORK_FIELDS)[number], unknown>>;

/** A keyed digest for each of those, which tells nothing of its words. */
type Fingerprint = Record<keyof Work, string>;

type Deleted = { run: Run; fingerprint: Fingerprint };

const placeOf = (runId: string): string => `deleted-run/${runId}`;

function withoutWords(run: Run): Run {
  const { id, session, agent, workflow, user, status, steps, usage, traceId, parentRunId, createdAt, endedAt } = run;
  const kept = { id, session, agent, workflow, user, status, steps, usage, traceId, parentRunId, createdAt, endedAt };
  return { ...kept, input: null, text: '', waits: [], artifacts: [], sources: [] };
}

export class TaskKeys {
  readonly #journal: Journal;
  readonly #database: Database;
  readonly #records: Records;

  constructor(journal: Journal, database: Database, records: Records) {
    this.#journal = journal;
    this.#database = database;
    this.#records = records;
  }

  /** Throws unless each field that the caller gave is as the key's earlier run had it. */
  checkSame(given: Work, earlier: Run): void {
    this.#compare(given, earlier.id, this.#fingerprint(earlier));
  }

  /** The run without its words, if its chat has been deleted. Throws if it was other work than `given`. */
  async deletedRun(runId: string, given: Work = {}): Promise<Run | undefined> {
    const row = await readDeletedRun(this.#database, runId);
    if (!row) return undefined;
    const key = await this.#journal.keyring.keyById(row.keyId);
    const { run, fingerprint } = key.unsealJson<Deleted>(placeOf(runId), row.view);
    this.#compare(given, runId, fingerprint);
    return run;
  }

  /** Call it before a session is deleted, which removes its runs. */
  async keepRunsOf(session: SessionRow): Promise<void> {
    const { owner, nameId, keyId } = session;
    const key = await this.#journal.keyring.keyById(keyId);
    for (let before: string | undefined; ;) {
      const runs = await this.#records.runs({ owner, nameId, before, limit: RUNS_PER_COMMIT });
      if (runs.length === 0) return;
      const rows = runs.map((run) => {
        const status: RunStatus = hasEnded(run.status) ? run.status : 'cancelled';
        const kept: Deleted = { run: withoutWords({ ...run, status }), fingerprint: this.#fingerprint(run) };
        return { id: run.id, view: key.seal(placeOf(run.id), JSON.stringify(kept)) };
      });
      await keepDeletedRuns(this.#database, session, rows);
      before = runs.at(-1)?.id;
    }
  }

  #fingerprint(work: Work): Fingerprint {
    const digest = (field: keyof Work) => this.#journal.keyring.pseudonym('work', digestValue([work[field] ?? null]));
    return Object.fromEntries(WORK_FIELDS.map((field) => [field, digest(field)])) as Fingerprint;
  }

  #compare(given: Work, runId: string, earlier: Fingerprint): void {
    const asked = this.#fingerprint(given);
    const other = WORK_FIELDS.find((field) => given[field] !== undefined && asked[field] !== earlier[field]);
    if (!other) return;
    throw new LongreinError(
      'idempotency_conflict',
      `This \`idempotencyKey\` belongs to the run ${runId}, which has another \`${other}\`. Nothing was started.`,
      'Give each piece of work a key of its own, and send a key again only with the same task.',
    );
  }
}
