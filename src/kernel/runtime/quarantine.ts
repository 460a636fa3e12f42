// A run that kills its process takes the runs beside it along, and all of them look alike to the next owner. So each
// suspect runs alone until it makes progress. One that kills its process then too is parked for a person.
import { sleep } from '../../base/clock.ts';
import { type SessionRow, SUSPECT_AFTER } from '../journal/store.ts';
import type { Command } from './commands.ts';
import type { Ending, JournalEvent } from './events.ts';
import type { RunScope, Services } from './scope.ts';
import type { Session } from './session.ts';

const PARK_AFTER = SUSPECT_AFTER + 2;
/** Neither a long run of another user nor a slow suspect may keep the worker from its queue for longer. */
const LONGEST_DRAIN_MS = 10_000;
const LONGEST_TRIAL_MS = 30_000;
const REVIEW_KEY = 'takeovers';

const PROGRESS = new Set<JournalEvent['type']>(['model.answered', 'tool.finished', 'run.paused', 'run.ended']);

const GIVEN_UP: Ending = {
  status: 'cancelled',
  error: { code: 'cancelled', message: 'The run kept ending its worker, and a person decided against going on.' },
};

/** What comes before any command of a run's producer, whose code may be what kills. */
export function parkingCommand({ session, run, services }: RunScope): Command | undefined {
  if (run.reviews.get(REVIEW_KEY)?.action === 'deny') return { type: 'finish', ending: GIVEN_UP };
  if (!session.mustPark) return undefined;
  session.mustPark = false;
  const message =
    `${PARK_AFTER} workers in a row died or froze in this run, and the last two ran it alone. ` +
    'Look for a crash or a lack of memory in their logs. Approve to try it again, or deny to cancel it.';
  services.log({ level: 'error', code: 'run_parked', alert: true, message, runId: run.task.runId });
  const open = { kind: 'review', message, reviewKey: REVIEW_KEY } as const;
  return { type: 'wait', on: 'outside', open };
}

type Taken = { ready: Promise<void>; ended(): Promise<void> };

export class Quarantine {
  /** Told when the last suspect has had its turn. */
  onEmpty: (() => void) | undefined;
  readonly #services: Services;
  /** The sessions that are running alone, or waiting to. */
  readonly #suspects = new Set<string>();
  #lastTrial: Promise<unknown> = Promise.resolve();

  constructor(services: Services) {
    this.#services = services;
  }

  has(sessionId: string): boolean {
    return this.#suspects.has(sessionId);
  }

  get isEmpty(): boolean {
    return this.#suspects.size === 0;
  }

  /**
   * Resolves when a session that was taken over may be driven. `othersEnded` waits for the sessions that are no
   * suspects, and is given only by a worker.
   */
  async admit(row: SessionRow, session: Session, lease: Taken, othersEnded?: () => Promise<unknown>): Promise<void> {
    const { store } = this.#services.journal;
    const { takeovers = 0 } = row;
    // A store that is down shows itself at the next commit.
    const cleared = this.#progressOf(session)
      .then(() => store.setTakeovers(row, 0))
      .catch(() => {});
    session.mustPark = takeovers >= PARK_AFTER;
    if (session.mustPark || takeovers < SUSPECT_AFTER || !othersEnded) return lease.ready;

    this.#suspects.add(row.id);
    const turn = this.#lastTrial.then(() => this.#atMost(LONGEST_DRAIN_MS, othersEnded()));
    this.#lastTrial = turn.then(async () => {
      await this.#atMost(LONGEST_TRIAL_MS, Promise.race([cleared, lease.ended()]));
      this.#suspects.delete(row.id);
      if (this.isEmpty) this.onEmpty?.();
    });
    await Promise.all([lease.ready, turn]);
    await store.setTakeovers(row, takeovers + 1);
  }

  async #progressOf(session: Session): Promise<void> {
    await new Promise<void>((resolve) => session.observers.add(({ type }) => PROGRESS.has(type) && resolve()));
    await session.committed();
  }

  async #atMost(limitMs: number, work: Promise<unknown>): Promise<void> {
    const { clock, closing } = this.#services;
    const done = new AbortController();
    await Promise.race([work, sleep(clock, limitMs, AbortSignal.any([closing, done.signal]))]);
    done.abort();
  }
}
