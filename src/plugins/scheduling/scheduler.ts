import { messageOf } from '../../base/errors.ts';
import { userOf } from '../../base/identity.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { PollTimer } from '../../kernel/runtime/poll-timer.ts';
import { hasEnded, type RunStatus } from '../../kernel/runtime/run.ts';
import { isoTime } from '../../kernel/runtime/views.ts';
import { type Sql, sql } from '../../kernel/stores/sql.ts';
import type { Schedule } from './schedules.ts';
import { submitOnce } from './submit-once.ts';

type Row = { checkedAtMs: number; owedAtMs: number | null; firedAtMs: number | null };

/** A firing that is taken up within this is on time. */
const GRACE_MS = 60_000;
const LONGEST_PAUSE_MS = 60_000;
const RETRY_MS = 1000;
const MOST_CAUGHT_UP = 100;
const LANE = 'schedules';

const keyOf = ({ name }: Schedule, atMs: number): string => `schedule/${name}/${isoTime(atMs)}`;

/** The firing to decide next, if one is due, by the schedule's rule for those that were missed. */
function nextDue({ cron, missed }: Schedule, checkedAtMs: number, nowMs: number): number | undefined {
  if ((cron.nextRun(new Date(checkedAtMs))?.getTime() ?? Infinity) > nowMs) return undefined;
  // `previousRuns` works in whole seconds, and leaves out the one that it is given.
  const latest = cron.previousRuns(missed === 'all' ? MOST_CAUGHT_UP : 1, new Date(nowMs - (nowMs % 1000) + 1000));
  return latest.findLast((firing) => firing.getTime() > checkedAtMs)?.getTime();
}

/**
 * Fires one schedule. Every worker runs this. One of them decides each firing, by a conditional update, and any of
 * them makes it a run under the firing's own idempotency key. So a crash between the two neither loses nor doubles it.
 */
export class Scheduler {
  readonly #host: Host;
  readonly #schedule: Schedule;
  readonly #row: Sql;
  #hasBegun = false;

  constructor(host: Host, schedule: Schedule) {
    this.#host = host;
    this.#schedule = schedule;
    this.#row = sql`name = ${schedule.name} AND rule = ${schedule.rule}`;
  }

  /** A firing's wake-up reaches one worker. The others look a moment later, in case it was lost. */
  async work(pollTimer: PollTimer, signal: AbortSignal): Promise<void> {
    const { clock, log, wakeups } = this.#host.runtime.services;
    while (!signal.aborted) {
      const { nudges } = pollTimer;
      const { atMs } = await this.#fireDue().catch((error: unknown) => {
        const message = `The schedule "${this.#schedule.name}" could not fire, and tries again: ${messageOf(error)}`;
        if (!signal.aborted) log({ level: 'error', code: 'schedule_stalled', message, error });
        return { atMs: clock.nowMs() + 5 * RETRY_MS };
      });
      const pauseMs = atMs - clock.nowMs();
      if (pauseMs <= LONGEST_PAUSE_MS) wakeups.send({ lane: LANE, subject: this.#schedule.name, atMs });
      await pollTimer.take(pauseMs <= LONGEST_PAUSE_MS ? pauseMs + wakeups.sweepMs : LONGEST_PAUSE_MS, nudges);
    }
  }

  /** Fires what is due, and drives the runs that further firings stand behind. */
  async catchUp(): Promise<void> {
    for (let driven: string | undefined; ;) {
      const { behind } = await this.#fireDue();
      if (behind === undefined || behind === driven) return;
      await this.#host.harness().resume((driven = behind));
    }
  }

  /** Returns when there may be more to do, and the run that a firing waits for. */
  async #fireDue(): Promise<{ atMs: number; behind?: string }> {
    const { clock } = this.#host.runtime.services;
    if (clock.fault?.()) return { atMs: clock.nowMs() + 5 * RETRY_MS };
    // A store that has gone back would fire again what it has forgotten.
    await this.#host.runtime.leases.checkStore?.();
    if (!this.#hasBegun) await this.#begin();
    for (;;) {
      const row = await this.#read();
      if (row.owedAtMs !== null) {
        const behind = await this.#fire(row.owedAtMs, row.firedAtMs);
        if (behind) return { atMs: clock.nowMs() + RETRY_MS, behind };
        continue;
      }
      const dueMs = nextDue(this.#schedule, row.checkedAtMs, clock.nowMs());
      if (dueMs !== undefined) await this.#decide(row, dueMs);
      else {
        const nextMs = this.#schedule.cron.nextRun(new Date(row.checkedAtMs))?.getTime() ?? Infinity;
        return { atMs: nextMs > clock.nowMs() ? nextMs : clock.nowMs() + RETRY_MS };
      }
    }
  }

  /** A rule that comes back after another has been in force owes nothing for the time in between. */
  async #begin(): Promise<void> {
    const { database, runtime } = this.#host;
    const nowMs = runtime.services.clock.nowMs();
    await database.query(sql`
      UPDATE longrein_schedules SET checked_at = ${nowMs} WHERE ${this.#row} AND checked_at < ${nowMs}
        AND checked_at < (SELECT max(checked_at) FROM longrein_schedules WHERE name = ${this.#schedule.name})`);
    this.#hasBegun = true;
  }

  /** A schedule counts from when a worker first sees it. */
  async #read(): Promise<Row> {
    const { database, runtime } = this.#host;
    const { name, rule } = this.#schedule;
    const [row] = await database.query<Row>(sql`
      SELECT checked_at AS "checkedAtMs", owed_at AS "owedAtMs",
        (SELECT max(fired_at) FROM longrein_schedules WHERE name = ${name}) AS "firedAtMs"
      FROM longrein_schedules WHERE ${this.#row}`);
    if (row) return row;
    await database.query(sql`
      INSERT INTO longrein_schedules (name, rule, checked_at) VALUES (${[name, rule, runtime.services.clock.nowMs()]})
      ON CONFLICT DO NOTHING`);
    return this.#read();
  }

  async #decide({ checkedAtMs, firedAtMs }: Row, dueMs: number): Promise<void> {
    const { clock, log } = this.#host.runtime.services;
    const { name, cron, missed, overlap } = this.#schedule;
    const isMissed = missed === 'skip' && clock.nowMs() - dueMs > GRACE_MS;
    const overlapped = overlap === 'skip' && (await this.#openRun(firedAtMs));
    const won = await this.#host.database.query(sql`
      UPDATE longrein_schedules SET checked_at = ${dueMs}, owed_at = ${isMissed || overlapped ? null : dueMs}
      WHERE ${this.#row} AND checked_at = ${checkedAtMs} AND owed_at IS NULL RETURNING name`);
    if (won.length === 0) return;
    const alert = (which: string, reason: string): void => {
      const message = `The schedule "${name}" skips ${which}: ${reason}.`;
      log({ level: 'warn', code: 'schedule_skipped', alert: true, message });
    };
    const firstMs = cron.nextRun(new Date(checkedAtMs))?.getTime() ?? dueMs;
    const which = firstMs < dueMs ? `its firings from ${isoTime(firstMs)} to ${isoTime(dueMs)}` : isoTime(dueMs);
    if (overlapped) alert(which, `its run ${overlapped} has not ended`);
    else if (isMissed) alert(which, 'no worker was running then');
    else if (firstMs < dueMs)
      alert(`its firings from ${isoTime(firstMs)} until before ${isoTime(dueMs)}`, 'they were not taken up in time');
  }

  /** Returns the run before it, if the firing must wait for that. */
  async #fire(owedAtMs: number, firedAtMs: number | null): Promise<string | undefined> {
    const { harness, database } = this.#host;
    const { name, task, overlap } = this.#schedule;
    const earlier = overlap === 'allow' || firedAtMs === owedAtMs ? undefined : await this.#openRun(firedAtMs);
    if (earlier && overlap !== 'interrupt') return earlier;
    if (earlier) await harness().cancel(earlier);
    const input = task.input ?? { schedule: name, at: isoTime(owedAtMs) };
    await submitOnce(this.#host, { ...task, input, idempotencyKey: keyOf(this.#schedule, owedAtMs) });
    await database.query(sql`
      UPDATE longrein_schedules SET owed_at = NULL, fired_at = ${owedAtMs} WHERE ${this.#row} AND owed_at = ${owedAtMs}`);
    return undefined;
  }

  /** The id of that firing's run, unless it has ended. */
  async #openRun(firedAtMs: number | null): Promise<string | undefined> {
    if (firedAtMs === null) return undefined;
    const { addresses, records } = this.#host.runtime;
    const run = await records.findRun(addresses.run(userOf(this.#schedule.task), keyOf(this.#schedule, firedAtMs)));
    return run && !hasEnded(run.status as RunStatus) ? run.id : undefined;
  }
}

export async function keepSchedules(host: Host, schedules: readonly Schedule[], signal: AbortSignal): Promise<void> {
  const { clock, wakeups } = host.runtime.services;
  const timers = new Map(schedules.map((schedule) => [schedule, new PollTimer(clock, signal)]));
  wakeups.listen(LANE, (name) => timers.forEach((each, schedule) => schedule.name === name && each.nudge()), signal);
  await Promise.all(timers.entries().map(([schedule, each]) => new Scheduler(host, schedule).work(each, signal)));
}
