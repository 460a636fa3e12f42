import { once } from 'node:events';
import type { Clock as BossClock, PgBoss } from 'pg-boss';
import { type Clock, sleep, systemClock } from '../../../base/clock.ts';
import { codeOf, messageOf } from '../../../base/errors.ts';
import { digestText } from '../../../base/json.ts';
import type { Log } from '../../../base/log.ts';
import type { Wakeup, Wakeups } from '../../journal/wakeups.ts';
import type { Database } from '../database.ts';
import { sql } from '../sql.ts';

type Role = 'sender' | 'listener';
type Job = { subject: string };

/** A job costs PostgreSQL more than a step does. So one is sent at once, and those that follow it go together. */
const SEND_EVERY_MS = 50;
const RETRY_MS = 5000;
const WARN_EVERY_MS = 600_000;
const MOST_JOBS = 100;

// With `short`, a queue holds one waiting job for each key.
const QUEUE = { policy: 'short', notify: true, retryLimit: 0, retentionSeconds: 60, deleteAfterSeconds: 60 };

/** A program that only submits must end when it is done, as it does without pg-boss. */
const UNHELD_TIMERS: BossClock = {
  now: Date.now,
  setTimeout: (fire, ms) => setTimeout(fire, ms).unref(),
  setInterval: (fire, ms) => setInterval(fire, ms).unref(),
  clearTimeout: (timer) => clearTimeout(timer as NodeJS.Timeout),
  clearInterval: (timer) => clearInterval(timer as NodeJS.Timeout),
};

/** Wake-ups as pg-boss jobs, one queue for each lane. pg-boss is loaded by the first that is sent or listened for. */
export class BossWakeups implements Wakeups {
  readonly sweepMs = 1000;
  readonly #given: { url: string; database: Database; clock: Clock; log: Log };
  readonly #closing = new AbortController();
  /** Only a listener holds a connection for LISTEN and keeps the queues tidy. */
  #role: Role = 'sender';
  readonly #bosses = new Map<Role, Promise<PgBoss>>();
  readonly #queues = new Set<string>();
  /** By lane, pg-boss's id for our listener. */
  readonly #workers = new Map<string, string>();
  readonly #unsent = new Map<string, Map<string, Wakeup>>();
  readonly #tasks = new Set<Promise<void>>();
  #isSending = false;
  #warnedAtMs = -Infinity;

  constructor(given: { url: string; database: Database; clock: Clock; log: Log }) {
    this.#given = given;
  }

  send(wakeup: Wakeup): void {
    const { lane, subject, atMs } = wakeup;
    if (this.#closing.signal.aborted) return;
    // Every worker sends the timers that it sees coming, and the key makes one job of them.
    const key = atMs === undefined ? 'now' : `${subject}/${Math.round(atMs / 1000)}`;
    this.#unsent.set(lane, (this.#unsent.get(lane) ?? new Map<string, Wakeup>()).set(key, wakeup));
    if (!this.#isSending) this.#track(this.#sendAll());
  }

  listen(lane: string, wake: (subject: string) => void | Promise<void>, until: AbortSignal): void {
    this.#role = 'listener';
    this.#track(this.#listen(lane, wake, until));
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all(this.#tasks);
    await Promise.allSettled(this.#bosses.values().map(async (boss) => (await boss).stop()));
  }

  #track(task: Promise<void>): void {
    this.#tasks.add(task);
    void task.then(() => this.#tasks.delete(task));
  }

  async #sendAll(): Promise<void> {
    this.#isSending = true;
    for (const [lane, wakeups] of this.#unsent) {
      this.#unsent.delete(lane);
      const pauseMs = await this.#insert(lane, wakeups).then(
        () => SEND_EVERY_MS,
        (error: unknown) => (this.#warn(error), this.sweepMs),
      );
      await sleep(systemClock, pauseMs, this.#closing.signal);
    }
    this.#isSending = false;
  }

  async #insert(lane: string, wakeups: ReadonlyMap<string, Wakeup>): Promise<void> {
    const boss = await this.#bossFor(lane);
    const nowMs = this.#given.clock.nowMs();
    const jobs = [...wakeups].map(([singletonKey, { subject, atMs = nowMs }]) => ({
      singletonKey,
      data: { subject },
      startAfter: Math.ceil(Math.max(0, atMs - nowMs)) / 1000,
    }));
    await boss.insert(lane, jobs);
    // pg-boss notifies only of jobs that are due when they are sent, and would leave the others to its next poll.
    const worker = this.#workers.get(lane);
    for (const { startAfter } of jobs)
      if (worker && startAfter > 0) UNHELD_TIMERS.setTimeout(() => boss.notifyWorker(worker), startAfter * 1000 + 1);
  }

  async #listen(lane: string, wake: (subject: string) => void | Promise<void>, until: AbortSignal): Promise<void> {
    const options = { batchSize: MOST_JOBS, pollingIntervalSeconds: 2, notifyPollingIntervalSeconds: 2 };
    while (!until.aborted) {
      try {
        const boss = await this.#bossFor(lane);
        if (until.aborted) return;
        const worker = await boss.work<Job>(lane, options, async (jobs) => {
          for (const { data } of jobs) await wake(data.subject);
        });
        this.#workers.set(lane, worker);
        if (!until.aborted) await once(until, 'abort');
        return await boss.offWork(lane, { id: worker, wait: true });
      } catch (error) {
        this.#warn(error);
      }
      await sleep(systemClock, RETRY_MS, until);
    }
  }

  async #bossFor(lane: string): Promise<PgBoss> {
    const role = this.#role;
    const starting = this.#bosses.get(role) ?? this.#start(role);
    this.#bosses.set(role, starting);
    const boss = await starting.catch((error: unknown) => (this.#bosses.delete(role), Promise.reject(error)));
    if (!this.#queues.has(lane)) await boss.createQueue(lane, QUEUE);
    this.#queues.add(lane);
    return boss;
  }

  async #start(role: Role): Promise<PgBoss> {
    const { url, database } = this.#given;
    const [{ PgBoss }, [home]] = await Promise.all([
      import('pg-boss'),
      database.query<{ name: string }>(sql`SELECT current_schema() AS name`),
    ]);
    const { config = { connectionString: url }, isBehindPooler } = database.route?.() ?? {};
    const pool = { ...config, max: 2, query_timeout: 30_000, allowExitOnIdle: true };
    const boss = new PgBoss({
      ...pool,
      application_name: 'longrein wake-ups',
      // Apart from an application's own pg-boss, and from another store in another schema.
      schema: `longrein_wakeups${home?.name === 'public' ? '' : `_${digestText(home?.name ?? '').slice(0, 12)}`}`,
      // A pooler would leave the LISTEN in a session that it lends to others.
      useListenNotify: role === 'listener' && !isBehindPooler,
      supervise: role === 'listener',
      maintenanceIntervalSeconds: 60,
      schedule: false,
      registerInstance: false,
      openTelemetry: { enabled: false },
      clock: UNHELD_TIMERS,
    });
    // It reconnects by itself, and the worker tells of an outage.
    boss.on('error', () => {});
    return boss.start().catch((error: unknown) => boss.stop().then(() => Promise.reject(error)));
  }

  #warn(error: unknown): void {
    const { clock, log } = this.#given;
    if (this.#closing.signal.aborted || clock.nowMs() - this.#warnedAtMs < WARN_EVERY_MS) return;
    this.#warnedAtMs = clock.nowMs();
    const message =
      `pg-boss carries no wake-ups, so queued work may start up to a second late: ${messageOf(error)}\n` +
      (codeOf(error) === '53300'
        ? "Hint: raise the server's or the role's limit on connections."
        : 'Hint: if the server is up, let its user make a schema: `GRANT CREATE ON DATABASE NAME TO USER`.');
    log({ level: 'warn', code: 'wakeups_unavailable', message });
  }
}
