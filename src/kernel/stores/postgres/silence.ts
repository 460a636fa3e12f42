import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import pg from 'pg';
import { messageOf } from '../../../base/errors.ts';
import type { Log } from '../../../base/log.ts';
import { isFull } from '../../../base/postgres/failures.ts';
import type { Connection, Pool } from '../../../base/postgres/pool.ts';

// Time is counted in ticks, so that a process that was frozen blames no connection for it.
const TICK_MS = 500;
const QUIET_TICKS = 3;
/** A large statement gets a tick more for each of these, to reach the server. */
const BYTES_PER_TICK = 128 * 1024;
const ASK_TIMEOUT_MS = 3000;

const AT_WORK = `SELECT pid, query FROM pg_stat_activity WHERE usename = session_user
  AND state NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client'`;

interface Watched {
  /** Starts its statements behind a pooler, where no process id is its own. */
  tag: string;
  /** The socket's counts at the last tick that heard from it. */
  read: number;
  writtenNow: number;
  /** From a tick earlier, and so from before the statement that is under way. */
  written: number;
  quietTicks: number;
  isLost?: boolean;
  isReported?: boolean;
}

const socketOf = (client: Connection): Socket => client.connection.stream as Socket;

/**
 * Finds connections that a NAT, a load balancer or a failover has forgotten. No timeout tells those from a slow
 * statement, so a new connection asks the server whether it is working on the statement.
 */
export class SilenceWatch {
  readonly #pool: Pool;
  readonly #log: Log;
  readonly #watched = new Map<Connection, Watched>();
  readonly #timer = setInterval(() => this.#tick(), TICK_MS).unref();
  #asker: pg.Client | undefined;

  constructor(pool: Pool, log: Log) {
    this.#pool = pool;
    this.#log = log;
  }

  add(client: Connection): void {
    this.#watched.set(client, { tag: `/* ${randomUUID()} */ `, read: 0, written: 0, writtenNow: 0, quietTicks: 0 });
    client.once('end', () => this.#watched.delete(client));
  }

  tagOf(client: Connection): string {
    return this.#watched.get(client)?.tag ?? '';
  }

  close(): void {
    clearInterval(this.#timer);
    this.#watched.clear();
    this.#asker?.connection.stream.destroy();
  }

  #tick(): void {
    const quiet: Connection[] = [];
    const lost: Connection[] = [];
    for (const [client, watched] of this.#watched) {
      const { bytesRead, bytesWritten } = socketOf(client);
      if (client.readyForQuery || bytesRead !== watched.read) {
        const before = { written: watched.writtenNow, writtenNow: bytesWritten };
        this.#watched.set(client, { tag: watched.tag, read: bytesRead, ...before, quietTicks: 0 });
      } else if (watched.isLost) lost.push(client);
      else if (++watched.quietTicks >= QUIET_TICKS + Math.floor((bytesWritten - watched.written) / BYTES_PER_TICK))
        quiet.push(client);
    }
    if (lost.length > 0) this.#replace(lost);
    else if (quiet.length > 0 && !this.#asker) void this.#ask(quiet);
  }

  /** Its verdict counts at the next tick, by when an answer that was on its way has come. */
  async #ask(clients: Connection[]): Promise<void> {
    const suspects = clients.map((client) => ({ client, watched: this.#watched.get(client)! }));
    const timeouts = { connectionTimeoutMillis: ASK_TIMEOUT_MS, query_timeout: ASK_TIMEOUT_MS };
    const asker = (this.#asker = new pg.Client({ ...this.#pool.config, ...timeouts }).on('error', () => {}));
    try {
      await asker.connect();
      const { rows } = await asker.query<{ pid: number; query: string }>(AT_WORK);
      for (const { client, watched } of suspects)
        watched.isLost = !rows.some(({ pid, query }) => pid === client.processID || query.startsWith(watched.tag));
    } catch (error) {
      const isNews = suspects.some(
        ({ client, watched }) => this.#watched.get(client) === watched && !watched.isReported,
      );
      if (isNews && !isFull(error)) this.#warn(`A new connection failed too: ${messageOf(error)}.`);
      for (const { watched } of suspects) watched.isReported = true;
    } finally {
      for (const { watched } of suspects) watched.quietTicks = 0;
      void asker.end();
      this.#asker = undefined;
    }
  }

  /** The idle connections took the same route, and each would cost another wait. */
  #replace(lost: Connection[]): void {
    this.#warn('The server is not working on the statement, so the connections are replaced.');
    for (const client of this.#watched.keys()) {
      if (!client.readyForQuery && !lost.includes(client)) continue;
      this.#watched.delete(client);
      // Unlike closing the socket, this takes it out of the pool before anybody tries again.
      client.connection.emit('error', new Error('the connection went silent'));
    }
  }

  #warn(finding: string): void {
    const message = `A connection to PostgreSQL at ${this.#pool.where} has gone silent. ${finding}`;
    this.#log({ level: 'warn', code: 'store_silent', message });
  }
}
