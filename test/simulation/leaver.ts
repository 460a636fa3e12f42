// A user who is erased while their task is under way, beside the others' tasks.
import { sql } from '../../src/kernel/stores/sql.ts';
import type { History } from './history.ts';

export const LEAVER = { id: 'leaver' };

/** What an erasure may be refused with, and what others may meet once it has begun. */
export const ERASURE_ERRORS = new Set([
  'outcome_unknown',
  'session_busy',
  'user_erased',
  'run_not_found',
  'wait_not_found',
]);

export class Leaver {
  isLeaving = false;
  /** Their pseudonym. */
  owner: string | undefined;
  #isErased = false;
  readonly #history: History;

  constructor(history: History) {
    this.#history = history;
  }

  /** The task is not sent again once it is acknowledged, since after the erasure that would be a new one. */
  async play(task) {
    const history = this.#history;
    let run;
    while (!run) run = await history.ask((harness) => harness.submit({ ...task, user: LEAVER }));
    [{ owner: this.owner }] = await this.#query(sql`SELECT owner FROM longrein_runs WHERE id = ${run.id}`);
    await Promise.all([this.#follow(run.id), this.#erase()]);
  }

  async #follow(id: string) {
    const history = this.#history;
    while (!this.#isErased) await history.nudge(await history.ask((harness) => harness.runs.get(id)));
  }

  async #erase() {
    const { world } = this.#history;
    const force = world.chance(0.5);
    while (!this.#isErased) {
      await world.clock.sleep(world.between(0, 9000));
      this.isLeaving = true;
      let named;
      await this.#history.ask(async (harness) => {
        await harness.erase(LEAVER, { force }).catch(async (error) => {
          named = (await harness.waits.list()).find(({ id }) => error.message.includes(id));
          throw error;
        });
        this.#isErased = true;
        world.saw(force ? 'a forced erasure' : 'an erasure');
      });
      // It may be a cancelled child's, which its parent no longer lists.
      if (named?.kind === 'unknown-outcome') await this.#history.decide(named);
    }
  }

  #query(query) {
    return this.#history.world.store.database.query(query);
  }

  async check() {
    if (!this.#isErased) return;
    const { owner } = this;
    const left = await this.#query(sql`
      SELECT 'a run' AS what FROM longrein_runs WHERE owner = ${owner}
      UNION SELECT 'a wait' FROM longrein_waits WHERE owner = ${owner}
      UNION SELECT 'an artifact' FROM longrein_artifacts WHERE owner = ${owner}
      UNION SELECT 'a record' FROM longrein_records
        WHERE payload IS NOT NULL AND session IN (SELECT id FROM longrein_sessions WHERE owner = ${owner})`);
    for (const { what } of left) this.#history.world.check(false, `${what} of an erased user is left`);
  }
}
