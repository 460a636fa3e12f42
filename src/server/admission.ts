// Whether there is room for a request: in its user's rate, in this process and in the queue.
import { LRUCache } from 'lru-cache';
import type { Host } from '../features/feature.ts';
import type { ServerSettings } from '../features/server/keys.ts';
import { type Rate, TokenBucket } from '../resilience/rate.ts';
import type { User } from '../security/identity.ts';
import { sql } from '../stores/sql.ts';
import { HttpError } from './problems.ts';

const DEFAULT_RATE: Rate = { count: 1200, perMs: 60_000 };
const REMEMBERED_USERS = 100_000;
const RECOUNT_MS = 1000;

const full = (problem: string, key: string): HttpError =>
  new HttpError(503, 'overloaded', problem, `Try again in a moment. The limit is \`server.${key}\`.`);

export class Admission {
  /** Requests that drive runs, runs that are streamed, and streams that follow the store. */
  inProgress = 0;
  readonly #host: Host;
  readonly #limits: { rate: Rate | false; concurrency: number; queue: number };
  readonly #buckets = new LRUCache<string, TokenBucket>({ max: REMEMBERED_USERS });
  #queued = 0;
  #queuedOwners = new Set<string>();
  #countedAtMs = -Infinity;
  #counting: Promise<void> | undefined;

  constructor(host: Host, { rateLimit = DEFAULT_RATE, concurrency = 10_000, queue = 10_000 }: ServerSettings) {
    this.#host = host;
    this.#limits = { rate: rateLimit, concurrency, queue };
  }

  checkRate({ tenant, id }: User): void {
    const { rate } = this.#limits;
    if (!rate) return;
    const key = JSON.stringify([tenant, id]);
    const bucket = this.#buckets.get(key) ?? new TokenBucket(rate, this.#host.journal.clock);
    this.#buckets.set(key, bucket);
    const seconds = Math.ceil(bucket.waitMs() / 1000);
    if (seconds === 0) return void bucket.reserve();
    const problem = `This user has made over ${rate.count} requests in ${rate.perMs / 1000} s.`;
    const hint = `Try again in ${seconds} s. The limit is \`server.rateLimit\`.`;
    throw new HttpError(429, 'rate_limited', problem, hint, { 'retry-after': String(seconds) });
  }

  checkRoom(): void {
    if (this.inProgress >= this.#limits.concurrency) throw full('This server has all it can drive.', 'concurrency');
  }

  /** Counts as in progress until the work is done. */
  async during<T>(work: () => T | Promise<T>): Promise<T> {
    this.inProgress++;
    try {
      return await work();
    } finally {
      this.inProgress--;
    }
  }

  async *whileRead<T>(items: AsyncIterable<T>): AsyncGenerator<T> {
    this.inProgress++;
    try {
      yield* items;
    } finally {
      this.inProgress--;
    }
  }

  /**
   * `joins` says that the request will add a run to the queue; between two counts, those are added up here. Any task
   * may turn out to, but a user with nothing queued is let through, or one who fills the queue would shut out all.
   */
  async checkQueue(user: User, joins: boolean): Promise<void> {
    const { journal, runtime } = this.#host;
    if (journal.clock.nowMs() - this.#countedAtMs >= RECOUNT_MS)
      await (this.#counting ??= this.#count().finally(() => (this.#counting = undefined)));
    if (this.#queued >= this.#limits.queue && (joins || this.#queuedOwners.has(runtime.addresses.owner(user))))
      throw full('The queue of runs is full.', 'queue');
    if (joins) this.#queued++;
  }

  async #count(): Promise<void> {
    const { database, journal, runtime } = this.#host;
    const rows = await runtime.operate(() =>
      database.query<{ owner: string; queued: number }>(sql`
        SELECT owner, count(*) AS queued
        FROM (SELECT owner FROM longrein_runs WHERE status = 'queued' LIMIT ${this.#limits.queue}) AS runs
        GROUP BY owner`),
    );
    this.#queued = rows.reduce((sum, { queued }) => sum + Number(queued), 0);
    this.#queuedOwners = new Set(rows.map(({ owner }) => owner));
    this.#countedAtMs = journal.clock.nowMs();
  }
}
