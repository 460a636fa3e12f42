// Learning from a turn once it has ended. The job is stored before the turn begins, so no crash loses it.
import { messageOf } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { Rider } from '../../kernel/journal/riders.ts';
import type { AcceptedTask } from '../../kernel/runtime/events.ts';
import { outsideTextIn } from '../../kernel/runtime/outside-text.ts';
import { hasEnded, type RunStatus } from '../../kernel/runtime/run.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Session } from '../../kernel/runtime/session.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import { identityOf, isoTime } from '../../kernel/runtime/views.ts';
import { type Sql, sql } from '../../kernel/stores/sql.ts';
import { valuesIn } from '../masking/events.ts';
import type { AgentMemory } from './config.ts';
import { extractFrom, type Job } from './distil.ts';
import type { Library } from './library.ts';
import type { Draft, MemorySource } from './store/memory.ts';
import { bindingOf } from './store/sight.ts';
import { memoryTerms } from './store/terms.ts';

/** How long a process may work on a job before another takes it up. */
const CLAIM_MS = 120_000;
const MOST_TRIES = 5;
const JOBS_AT_ONCE = 8;

/** With `knowledgeOnly`, the agent has no `memory`, and is shown just the config's knowledge. */
export type AgentSettings = Required<AgentMemory> & { knowledgeOnly?: true };

type Row = { owner: string; session: string; tries: number; payload: Uint8Array };

const NEW_JOBS: Rider = {
  name: 'memory-jobs',
  columns: { id: 'text', owner: 'text', session: 'text', due_at: 'number', payload: 'bytes' },
  statement: `
    INSERT INTO longrein_memory_jobs SELECT id, owner, session, due_at, 0, payload FROM rides WHERE TRUE
    ON CONFLICT DO NOTHING RETURNING id`,
};

const placeOf = (runId: string): string => `memory-job/${runId}`;

export class Learner {
  readonly byAgent: ReadonlyMap<string, AgentSettings>;
  readonly #library: Library;
  readonly #underWay = new Set<Promise<void>>();
  /** By owner: the quick part of the jobs that this process is doing, which needs no model. */
  readonly #keeping = new Map<string, Promise<unknown>>();

  constructor(library: Library, byAgent: ReadonlyMap<string, AgentSettings>) {
    this.#library = library;
    this.byAgent = byAgent;
  }

  async expect(scope: RunScope, task: AcceptedTask, message: string): Promise<void> {
    const library = this.#library;
    const { user, session, name: agent, runId, createdAtMs, memoryScope } = task;
    const job: Job = { user: identityOf(user), session, agent, runId, message, at: isoTime(createdAtMs), memoryScope };
    const owner = library.ownerOf(user);
    const payload = (await library.host.journal.keyring.keyById(scope.session.keyId)).seal(
      placeOf(runId),
      JSON.stringify(job),
    );
    const row = { id: runId, owner, session: scope.session.id, due_at: library.nowMs, payload };
    // With the record that lets the message in, or an earlier one. If that is lost, the message is read again.
    void scope.session.writer.carry({ rider: NEW_JOBS, row });
  }

  async drop(runIds: readonly string[]): Promise<void> {
    for (const runId of runIds) await this.#query(sql`DELETE FROM longrein_memory_jobs WHERE id = ${runId}`);
  }

  async dropAllOf(user: User): Promise<void> {
    await this.#query(sql`DELETE FROM longrein_memory_jobs WHERE owner = ${this.#library.ownerOf(user)}`);
  }

  /** So that a user who goes straight on in another session is not ahead of their own last message. */
  async messagesKept(user: User): Promise<void> {
    await this.#keeping.get(this.#library.ownerOf(user));
  }

  learnSoon(session: Session, runId: string): void {
    const { state } = session;
    const { run } = state;
    if (!run || run.task.parent) return;
    const owner = this.#library.ownerOf(run.task.user);
    const kept = Promise.withResolvers<void>();
    const all: Promise<unknown> = Promise.all([this.#keeping.get(owner), kept.promise]).then(
      () => this.#keeping.get(owner) === all && this.#keeping.delete(owner),
    );
    this.#keeping.set(owner, all);
    // The event is still being appended.
    const committed = Promise.resolve().then(() => session.committed());
    void this.#track(committed.then(() => this.#learn(runId, state, kept.resolve)).finally(kept.resolve), runId);
  }

  /** Does the jobs of ended runs that no process is working on. */
  async catchUp(signal: AbortSignal): Promise<void> {
    await this.idle();
    for (let after = ''; !signal.aborted;) {
      const due = await this.#query<{ id: string }>(sql`
        SELECT id FROM longrein_memory_jobs WHERE due_at <= ${this.#library.nowMs} AND id > ${after}
        ORDER BY id LIMIT ${JOBS_AT_ONCE}`);
      if (due.length === 0) return;
      await Promise.all(due.map(({ id }) => this.#track(this.#learn(id), id)));
      after = due.at(-1)!.id;
    }
  }

  async idle(): Promise<void> {
    await Promise.all(this.#underWay);
  }

  #query<Found>(statement: Sql): Promise<Found[]> {
    return this.#library.host.database.query<Found>(statement);
  }

  #track(work: Promise<void>, runId: string): Promise<void> {
    const { log } = this.#library.host.runtime.services;
    const tracked: Promise<void> = work
      .catch((error: unknown) => {
        const message = `Learning from the turn has failed, and a worker will try again. ${messageOf(error)}`;
        log({ level: 'warn', code: 'memory_not_learned', message, runId });
      })
      .finally(() => this.#underWay.delete(tracked));
    this.#underWay.add(tracked);
    return tracked;
  }

  async #learn(runId: string, knownState?: SessionState, onKept?: () => void): Promise<void> {
    const library = this.#library;
    const { journal, runtime } = library.host;
    const stored = await runtime.records.findRun(runId);
    if (stored && !hasEnded(stored.status as RunStatus)) return;
    const [row] = await this.#query<Row>(sql`
      UPDATE longrein_memory_jobs SET due_at = ${library.nowMs + CLAIM_MS}, tries = tries + 1
      WHERE id = ${runId} AND due_at <= ${library.nowMs} RETURNING owner, session, tries, payload`);
    if (!row) return;
    if (row.tries > MOST_TRIES) {
      const message = `Learning from the turn has been given up after ${MOST_TRIES} tries.`;
      runtime.services.log({ level: 'error', code: 'memory_not_learned', message, runId, alert: true });
    }
    // A stopped run may have been refused by a guardrail or a hook, and must not come back as a memory.
    if (stored?.status !== 'completed' || row.tries > MOST_TRIES) return this.drop([runId]);

    const job = (await journal.keyring.keyOfOwner(row.owner)).unsealJson<Job>(placeOf(runId), row.payload);
    const state = knownState ?? (await runtime.records.state(row.session));
    const guards = valuesIn(state);
    const settings = this.byAgent.get(job.agent);
    // Forgetting, erasing the user and deleting the session all take the job away.
    const isWanted = sql`EXISTS (SELECT 1 FROM longrein_memory_jobs WHERE id = ${runId})`;
    const save = (drafts: Omit<Draft, 'source'>[], by: MemorySource['by']) => {
      const common = {
        at: job.at,
        session: bindingOf(job),
        origin: row.session,
        source: { by, session: job.session, runId },
      };
      const whole = drafts.map((draft) => library.withValues({ ...draft, ...common }, guards?.masked ?? []));
      return library.save({ who: 'system', user: job.user, runId }, whole, isWanted);
    };
    if (settings?.messages && memoryTerms(job.message).length > 0)
      await save([{ tier: 'event', text: job.message }], 'conversation');
    onKept?.();
    if (settings?.extract) {
      // An answer may repeat what an untrusted tool said, so then the model reads the user's own words only.
      const answer = !state || outsideTextIn(state) ? undefined : (await runtime.records.openRun(stored)).text;
      await save(await extractFrom(library, job, answer, guards), 'extraction');
    }
    await this.drop([runId]);
    if (!runtime.services.closing.aborted) await library.meaning?.embed(await library.shelfOf(job.user));
  }
}
