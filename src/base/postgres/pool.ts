import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { isFull, refusesTransport } from './failures.ts';
import { readUrl, type Target } from './url.ts';

const MOST_CONNECTIONS = 10;
const CONNECT_TIMEOUT_MS = 10_000;
/** How long the pool stays at the size that a full server allowed it. */
const SHRUNK_MS = 5000;
const FULL_PAUSE_MS = 200;

/** `pg` has these, and its types lack them. */
export type Connection = pg.PoolClient & {
  ref(): void;
  unref(): void;
  readyForQuery: boolean;
  processID: number | null;
};

type Options = Omit<pg.PoolConfig, 'onConnect'> & { onConnect?: (client: Connection) => Promise<void> };

/** How Longrein connects to any PostgreSQL: with TLS as psql would, and within what the server has room for. */
export class Pool {
  readonly #target: Target;
  readonly #pool: pg.Pool;
  /** Kept out of `pg`'s pool between statements: that sets timers for each, and sends it a tick late. */
  #spare: Connection | undefined;
  #regrowth: NodeJS.Timeout | undefined;

  constructor(url: string, options: Options) {
    this.#target = readUrl(url);
    this.#pool = new pg.Pool({
      ...this.#target.config,
      ssl: this.#target.transports[0],
      max: MOST_CONNECTIONS,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
      allowExitOnIdle: true,
      ...(options as pg.PoolConfig),
    });
    // A lost connection fails the query that uses it. Unheard, the event would end the process.
    this.#pool.on('error', () => {});
    this.#pool.on('connect', (client) => client.on('error', () => client === this.#spare && this.#dropSpare()));
  }

  get where(): string {
    return this.#target.where;
  }

  /** For a client outside the pool, once the pool has connected. */
  get config(): pg.ClientConfig {
    return { ...this.#target.config, ssl: this.#pool.options.ssl };
  }

  takeSpare(): Connection | undefined {
    const spare = this.#spare;
    this.#spare = undefined;
    spare?.ref();
    return spare;
  }

  async connect(): Promise<Connection> {
    const { options } = this.#pool;
    const { transports } = this.#target;
    const deadlineMs = Date.now() + CONNECT_TIMEOUT_MS;
    let refusal: unknown;
    for (;;) {
      const { ssl } = options;
      try {
        return this.takeSpare() ?? ((await this.#pool.connect()) as Connection);
      } catch (error) {
        if (isFull(error) && Date.now() < deadlineMs) await this.#shrink();
        else if (transports.length === 1 || !refusesTransport(error)) throw error;
        else if (refusal) throw error instanceof pg.DatabaseError ? error : refusal;
        else [refusal, options.ssl] = [error, transports.find((other) => other !== ssl)];
      }
    }
  }

  /** Makes callers wait for the connections that we hold, instead of asking a full server for more. */
  async #shrink(): Promise<void> {
    const { options, totalCount } = this.#pool;
    options.max = Math.max(1, totalCount);
    clearTimeout(this.#regrowth);
    this.#regrowth = setTimeout(() => (options.max = MOST_CONNECTIONS), SHRUNK_MS).unref();
    if (totalCount === 0) await sleep(FULL_PAUSE_MS);
  }

  /** Like `release`, but keeps one connection open and at hand. */
  putBack(client: Connection): void {
    if (this.#spare || this.#pool.waitingCount > 0 || this.#pool.ending) return client.release();
    client.unref();
    this.#spare = client;
  }

  #dropSpare(): void {
    this.takeSpare()?.release(true);
  }

  use(): { busy: number; idle: number; waiting: number } {
    const { totalCount, idleCount, waitingCount } = this.#pool;
    const idle = idleCount + (this.#spare ? 1 : 0);
    return { busy: totalCount - idle, idle, waiting: waitingCount };
  }

  close(): Promise<void> {
    clearTimeout(this.#regrowth);
    this.#dropSpare();
    return this.#pool.end();
  }
}
