import { type Clock, systemClock } from '../../../base/clock.ts';
import { LongreinError } from '../../../base/errors.ts';
import type { Log } from '../../../base/log.ts';
import type { Database } from '../database.ts';
import { sql } from '../sql.ts';

const SYNC_EVERY_MS = 30_000;
const SYNC_AT_MOST_EVERY_MS = 1000;
/** Beyond this, tokens, signed requests and the deadlines that tools compare with their own clock go wrong. */
const MOST_SKEW_MS = 60_000;

/** PostgreSQL's time, carried on by the monotonic clock between readings. So the machine's date decides nothing. */
export class DatabaseClock implements Clock {
  readonly after = systemClock.after.bind(systemClock);
  readonly random = Math.random;
  readonly #database: Database;
  readonly #log: Log;
  /** The database's time less the monotonic clock's. */
  #offsetMs = performance.timeOrigin;
  #syncedAtMs = -Infinity;
  #skewAtSyncMs = 0;
  #hasAlerted = false;

  constructor(database: Database, log: Log) {
    this.#database = database;
    this.#log = log;
  }

  async sync(): Promise<this> {
    const askedAtMs = (this.#syncedAtMs = performance.now());
    const [row] = await this.#database.query<{ nowMs: number }>(sql`SELECT longrein_now() AS "nowMs"`);
    const { nowMs } = row!;
    // The reading was taken somewhere in the round trip. An offset that fits it stays, so that time does not jitter.
    this.#offsetMs = Math.min(Math.max(this.#offsetMs, nowMs - performance.now()), nowMs - askedAtMs);
    this.#skewAtSyncMs = this.#skewMs();
    return this;
  }

  exactMs(): number {
    const sinceSyncMs = performance.now() - this.#syncedAtMs;
    // The monotonic clock stands still while the machine sleeps, which shows as a jump of the date.
    const hasJumped = sinceSyncMs > SYNC_AT_MOST_EVERY_MS && Math.abs(this.#skewMs() - this.#skewAtSyncMs) > 1000;
    // Whoever uses the store next hears of an outage.
    if (hasJumped || sinceSyncMs > SYNC_EVERY_MS) this.sync().catch(() => {});
    return this.#offsetMs + performance.now();
  }

  nowMs(): number {
    return Math.floor(this.exactMs());
  }

  steadyMs(): number {
    return performance.now();
  }

  fault(): LongreinError | undefined {
    const skewMs = Date.now() - this.exactMs();
    if (Math.abs(skewMs) <= MOST_SKEW_MS) return void (this.#hasAlerted = false);
    const how = `${Math.round(Math.abs(skewMs) / 1000)} s ${skewMs > 0 ? 'ahead of' : 'behind'}`;
    const problem = `This node's clock is ${how} PostgreSQL's, so it takes no work.`;
    const error = new LongreinError('clock_skewed', problem, 'Set the clock that is wrong. The node then goes on.');
    if (!this.#hasAlerted) this.#log({ level: 'error', code: 'clock_skewed', alert: true, message: error.message });
    this.#hasAlerted = true;
    return error;
  }

  #skewMs(): number {
    return Date.now() - this.#offsetMs - performance.now();
  }
}
