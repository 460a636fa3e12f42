// What stands between callers and one tool: its rate, its concurrency cap, its breaker and its cache.
import { LRUCache } from 'lru-cache';
import type { Clock } from '../base/clock.ts';
import { ToolError } from '../base/errors.ts';
import type { User } from '../base/identity.ts';
import { digestValue, toText } from '../base/json.ts';
import type { Log } from '../base/log.ts';
import { Breaker, DEFAULT_BREAKER } from '../base/resilience/breaker.ts';
import { Limiter } from '../base/resilience/limiter.ts';
import type { Rate, TokenBucket } from '../base/resilience/rate.ts';
import { watchHealth } from './health.ts';
import { Parked } from './outcomes.ts';

export type TrafficPolicy = {
  rate?: Rate;
  concurrency?: number;
  breaker?: boolean | { failures?: number; rest?: number };
  cacheMs?: number;
};

/**
 * Takes one of the fleet's places, and resolves to a function that leaves it. Without a signal it does not wait, and
 * resolves to nothing if none is free. While the fleet cannot be reached, there is always a place.
 */
export type SharedPlaces = (concurrency: number, signal?: AbortSignal) => Promise<(() => void) | undefined>;

/** How long ago a node last tried the tool, and how long its breaker still rests after that. */
export type ToolHealth = { triedAgoMs: number; restMs: number };

const LONGEST_QUEUE = 1000;
const CACHE_BOUNDS = { max: 10_000, maxSize: 16 * 2 ** 20 };

/** What is read here of a call and of its tool. */
type Caller = { user: User; runId: string; callId: string; signal: AbortSignal };

/** Names a call among all that wait or run. */
export const turnOf = (runId: string, callId: string): string => `${runId}/${callId}`;

type Callee<Call> = { name: string; execute(args: unknown, call: Call): unknown };

type Kept = { value: unknown; untilMs: number };

const keyOf = ({ tenant, id }: User): string => JSON.stringify([tenant, id]);

export class Traffic<Call extends Caller> {
  /** This node's own cap goes on beside them, and so holds alone during an outage. */
  places: SharedPlaces | undefined;
  readonly #limiter: Limiter | undefined;
  readonly #concurrency: number | undefined;
  /** By idempotency key, the calls that hold a place, and how each leaves its place in the fleet. */
  readonly #entered = new Map<string, (() => void) | undefined>();
  readonly #tool: Callee<Call>;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #breaker: Breaker | undefined;
  readonly #cacheMs: number;
  readonly #cache: LRUCache<string, Kept> | undefined;
  /** A user's entries are keyed under a number, so that dropping the number drops them all. */
  readonly #epochs = new LRUCache<string, number>({ max: CACHE_BOUNDS.max });
  #lastEpoch = 0;
  #bypasses = 0;
  #lastTry: { atMs: number; restsUntilMs: number } | undefined;

  constructor(
    tool: Callee<Call>,
    { rate, concurrency, breaker, cacheMs }: TrafficPolicy,
    given: { clock: Clock; log: Log },
  ) {
    this.#tool = tool;
    this.#concurrency = concurrency;
    this.#clock = given.clock;
    this.#log = given.log;
    this.#cacheMs = cacheMs ?? 0;
    if (cacheMs) this.#cache = new LRUCache(CACHE_BOUNDS);
    if (rate || concurrency) this.#limiter = new Limiter({ rate, concurrency, queue: LONGEST_QUEUE }, given.clock);
    if (breaker) {
      const { failures = DEFAULT_BREAKER.failures, rest = DEFAULT_BREAKER.restMs } = breaker === true ? {} : breaker;
      const longestRestMs = Math.max(rest, DEFAULT_BREAKER.longestRestMs);
      this.#breaker = new Breaker(given.clock, { failures, restMs: rest, longestRestMs });
    }
  }

  get concurrency(): number | undefined {
    return this.#concurrency;
  }

  get bucket(): TokenBucket | undefined {
    return this.#limiter?.bucket;
  }

  /** Nothing unless this node has tried the tool through a breaker. */
  get health(): ToolHealth | undefined {
    const [last, nowMs] = [this.#lastTry, this.#clock.nowMs()];
    return last && { triedAgoMs: nowMs - last.atMs, restMs: Math.max(0, last.restsUntilMs - nowMs) };
  }

  get hasBreaker(): boolean {
    return this.#breaker !== undefined;
  }

  /** The fleet's latest try counts, so a node that alone cannot reach the tool does not shut it for those that use it. */
  hear(others: readonly ToolHealth[]): void {
    const [latest] = others.toSorted((a, b) => a.triedAgoMs - b.triedAgoMs);
    if (!latest || latest.triedAgoMs >= (this.health?.triedAgoMs ?? Infinity)) return;
    if (latest.restMs > 0 && this.#breaker?.waitMs === 0) this.#breaker.open(latest.restMs);
  }

  get hasCache(): boolean {
    return this.#cache !== undefined;
  }

  /** Whether this call would be answered without reaching the tool. */
  isSpared(args: unknown, user: User): boolean {
    return this.#lookUp(args, user).kept !== undefined || Boolean(this.#breaker?.waitMs);
  }

  /** The wait that the rate alone would impose on a call now. */
  get rateWaitMs(): number {
    return this.#limiter?.rateWaitMs ?? 0;
  }

  /** Waits for the call's turn. Resolves with false when too many wait already. */
  async enter(key: string, user: User, signal: AbortSignal): Promise<boolean> {
    const hasEntered = (await this.#limiter?.enter(keyOf(user), signal)) ?? true;
    if (!hasEntered) return false;
    this.#entered.set(key, undefined);
    return !this.places || this.#enterFleet(key, signal);
  }

  async #enterFleet(key: string, signal?: AbortSignal): Promise<boolean> {
    if (!this.places || !this.#concurrency) return true;
    const leave = await this.places(this.#concurrency, signal);
    if (this.#entered.has(key)) this.#entered.set(key, leave);
    else leave?.();
    return leave !== undefined;
  }

  /** After every try, whether it started or not. */
  leave(key: string): void {
    this.#entered.get(key)?.();
    if (this.#entered.delete(key)) this.#limiter?.leave();
  }

  /** Drops one user's cached results, or everyone's. Reads in flight are then not kept either. */
  forget(user?: User): void {
    if (user) return void this.#epochs.delete(keyOf(user));
    this.#epochs.clear();
    this.#cache?.clear();
  }

  async withoutCache<T>(work: () => Promise<T>): Promise<T> {
    this.#bypasses++;
    return work().finally(() => this.#bypasses--);
  }

  async execute(args: unknown, call: Call): Promise<unknown> {
    const { key, kept } = this.#lookUp(args, call.user);
    if (kept) return kept.value;
    const value = await this.#run(args, call);
    if (key && !(value instanceof Parked)) this.#keep(key, value);
    return value;
  }

  #lookUp(args: unknown, user: User): { key?: string; kept?: Kept } {
    if (!this.#cache || this.#bypasses > 0) return {};
    const identity = keyOf(user);
    if (!this.#epochs.has(identity)) this.#epochs.set(identity, ++this.#lastEpoch);
    // Roles and claims are part of the key, since a tool may show more to one than to another.
    const key = digestValue([this.#epochs.get(identity), user, args]);
    const kept = this.#cache.get(key);
    return { key, kept: kept && kept.untilMs > this.#clock.nowMs() ? kept : undefined };
  }

  #keep(key: string, value: unknown): void {
    try {
      const size = toText(value).length + key.length;
      this.#cache?.set(key, { value, untilMs: this.#clock.nowMs() + this.#cacheMs }, { size });
    } catch {
      // The call pipeline reports a result that has no JSON.
    }
  }

  async #run(args: unknown, call: Call): Promise<unknown> {
    const [tool, breaker] = [this.#tool, this.#breaker];
    if (breaker && !breaker.allows()) {
      const seconds = Math.ceil(breaker.waitMs / 1000);
      throw new ToolError(`${tool.name} was not called, since it keeps failing. It is tried again in ${seconds} s.`);
    }
    // The call was to be spared, but its cached result or the breaker's rest has run out since.
    const turn = turnOf(call.runId, call.callId);
    if (this.#limiter && !this.#entered.has(turn)) {
      const busy = () => new ToolError(`${tool.name} is busy.`, { retryable: true });
      if (!this.#limiter.tryEnter()) throw busy();
      this.#entered.set(turn, undefined);
      if (this.places && !(await this.#enterFleet(turn))) throw busy();
      if (this.bucket?.shared && (await this.bucket.reserveShared(0)) > 0) throw busy();
    }
    if (!breaker) return tool.execute(args, call);
    const message = `${tool.name} keeps failing, so its calls are turned away for a while.`;
    const noteTry = (): void => {
      const atMs = this.#clock.nowMs();
      this.#lastTry = { atMs, restsUntilMs: atMs + breaker.waitMs };
    };
    // A tool that hangs never settles, so the opening is noted as it happens.
    const onOpen = (): void => {
      noteTry();
      this.#log({ level: 'warn', code: 'tool_breaker_opened', alert: true, message });
    };
    return watchHealth(breaker, call.signal, () => tool.execute(args, call), onOpen).finally(noteTry);
  }
}
