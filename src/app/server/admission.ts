// Whether there is room for a request: in its user's rate, in this process and in the queue.
import { LRUCache } from 'lru-cache';
import { steadyMs } from '../../base/clock.ts';
import type { User } from '../../base/identity.ts';
import { type Rate, TokenBucket } from '../../base/resilience/rate.ts';
import { HttpError } from '../../kernel/plugin/http-error.ts';
import { queuedByOwner } from '../../kernel/stores/counts.ts';
import type { ServerSettings } from './config.ts';
import type { ServerHost } from './host.ts';

const DEFAULT_RATE: Rate = { count: 1200, perMs: 60_000 };
const REMEMBERED_USERS = 100_000;
const RECOUNT_MS = 1000;
/** The rest is kept for the others, since delayed runs and their streams hold their places for as long as one likes. */
const ONE_USERS_SHARE = 0.9;

const full = (problem: string, key: string): HttpError =>
  new HttpError(503, 'overloaded', problem, `Try again in a moment. The limit is \`server.${key}\`.`);

const keyOf = ({ tenant, id }: User): string => JSON.stringify([tenant, id]);

/** Places that are taken, in all and by each user. */
class Places {
  taken = 0;
  readonly #limit: number;
  readonly #byUser = new Map<string, number>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  of(user: string): number {
    return this.#byUser.get(user) ?? 0;
  }

  isFullFor(user: string): boolean {
    return this.taken >= this.#limit || this.of(user) >= this.#limit * ONE_USERS_SHARE;
  }

  add(user: string, count: number): void {
    this.taken += count;
    if (this.of(user) + count === 0) this.#byUser.delete(user);
    else this.#byUser.set(user, this.of(user) + count);
  }
}

export class Admission {
  readonly #host: ServerHost;
  readonly #limits: { rate: Rate | false; queue: number };
  readonly #buckets = new LRUCache<string, TokenBucket>({ max: REMEMBERED_USERS });
  readonly #inProgress: Places;
  #queued: Places;
  #countedAtMs = -Infinity;
  #counting: Promise<void> | undefined;

  constructor(host: ServerHost, { rateLimit = DEFAULT_RATE, concurrency = 10_000, queue = 10_000 }: ServerSettings) {
    this.#host = host;
    this.#limits = { rate: rateLimit, queue };
    this.#inProgress = new Places(concurrency);
    this.#queued = new Places(queue);
  }

  /** Requests that drive runs, runs that are streamed, and streams that follow the store. */
  get inProgress(): number {
    return this.#inProgress.taken;
  }

  async checkRate(user: User): Promise<void> {
    const { rate } = this.#limits;
    if (!rate) return;
    const key = keyOf(user);
    const bucket = this.#buckets.get(key) ?? new TokenBucket(rate, this.#host.journal.clock);
    this.#buckets.set(key, bucket);
    bucket.shared ??= this.#host.sharedRate?.('user', key);
    let waitMs = bucket.waitMs();
    if (waitMs === 0) bucket.reserve();
    if (waitMs === 0 && bucket.shared) waitMs = await bucket.reserveShared(0);
    if (waitMs === 0) return;
    const seconds = Math.ceil(waitMs / 1000);
    const problem = `This user has made over ${rate.count} requests in ${rate.perMs / 1000} s.`;
    const hint = `Try again in ${seconds} s. The limit is \`server.rateLimit\`.`;
    throw new HttpError(429, 'rate_limited', problem, hint, { 'retry-after': String(seconds) });
  }

  checkRoom(user: User): void {
    if (this.#inProgress.isFullFor(keyOf(user))) throw full('This server has all it can drive.', 'concurrency');
  }

  /** Counts as in progress until the work is done. */
  async during<T>(user: User, work: () => T | Promise<T>): Promise<T> {
    const key = keyOf(user);
    this.#inProgress.add(key, 1);
    try {
      return await work();
    } finally {
      this.#inProgress.add(key, -1);
    }
  }

  async *whileRead<T>(user: User, items: AsyncIterable<T>): AsyncGenerator<T> {
    this.#inProgress.add(keyOf(user), 1);
    try {
      yield* items;
    } finally {
      this.#inProgress.add(keyOf(user), -1);
    }
  }

  /**
   * `joins` says that the request will add a run to the queue; between two counts, those are added up here. Any task
   * may turn out to, but a user with nothing queued is let through, or those who fill the queue would shut out all.
   */
  async checkQueue(user: User, joins: boolean): Promise<void> {
    const { journal, runtime } = this.#host;
    if (steadyMs(journal.clock) - this.#countedAtMs >= RECOUNT_MS)
      await (this.#counting ??= this.#count().finally(() => (this.#counting = undefined)));
    if (!joins && this.#queued.taken === 0) return;
    const owner = runtime.addresses.owner(user);
    if (this.#queued.isFullFor(owner) && (joins || this.#queued.of(owner) > 0))
      throw full('The queue of runs is full.', 'queue');
    if (joins) this.#queued.add(owner, 1);
  }

  async #count(): Promise<void> {
    const { database, journal, runtime } = this.#host;
    const rows = await runtime.operate(() => queuedByOwner(database, this.#limits.queue));
    this.#queued = new Places(this.#limits.queue);
    for (const { owner, queued } of rows) this.#queued.add(owner, queued);
    this.#countedAtMs = steadyMs(journal.clock);
  }
}
