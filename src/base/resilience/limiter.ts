import type { Clock } from '../clock.ts';
import { type Rate, TokenBucket } from './rate.ts';

/** Each is unlimited when absent. `queue` is how many may wait. */
export type Capacity = { concurrency?: number; rate?: Rate; queue?: number };

type Waiter = (admitted: boolean) => void;

/** Lets work start within a concurrency cap and a rate. Those who must wait take turns by user. */
export class Limiter {
  readonly bucket: TokenBucket | undefined;
  readonly #clock: Clock;
  readonly #concurrency: number;
  readonly #longestQueue: number;
  /** In the order of whose turn it is. */
  readonly #lines = new Map<string, Waiter[]>();
  #running = 0;
  #queued = 0;
  #cancelTimer: (() => void) | undefined;

  constructor({ concurrency = Infinity, rate, queue = Infinity }: Capacity, clock: Clock) {
    this.#clock = clock;
    this.#concurrency = concurrency;
    this.#longestQueue = queue;
    this.bucket = rate && new TokenBucket(rate, clock);
  }

  get queued(): number {
    return this.#queued;
  }

  get isFull(): boolean {
    return this.#queued >= this.#longestQueue;
  }

  /** The wait that the rate alone would impose on a newcomer. */
  get rateWaitMs(): number {
    return this.bucket?.waitMs(this.#queued + 1) ?? 0;
  }

  /** Takes a place if one is free now. Every place taken must be left. */
  tryEnter(): boolean {
    return this.#queued === 0 && this.#take();
  }

  /** Waits for a place. Resolves with false when the queue is full, and rejects when `signal` aborts. */
  async enter(user: string, signal: AbortSignal): Promise<boolean> {
    signal.throwIfAborted();
    if (this.tryEnter()) return true;
    if (this.isFull && !this.#makeRoomFor(user)) return false;
    return new Promise((resolve, reject) => {
      const waiter: Waiter = (admitted) => {
        signal.removeEventListener('abort', onAbort);
        resolve(admitted);
      };
      const onAbort = (): void => {
        this.#dequeue(user, this.#lines.get(user)?.indexOf(waiter) ?? 0);
        this.#serve();
        reject(signal.reason);
      };
      signal.addEventListener('abort', onAbort);
      if (!this.#lines.get(user)?.push(waiter)) this.#lines.set(user, [waiter]);
      this.#queued++;
      this.#serve();
    });
  }

  leave(): void {
    this.#running--;
    if (this.#queued > 0) this.#serve();
  }

  #take(): boolean {
    if (this.#running >= this.#concurrency || this.bucket?.waitMs()) return false;
    this.bucket?.reserve();
    this.#running++;
    return true;
  }

  #dequeue(user: string, index: number): Waiter | undefined {
    const line = this.#lines.get(user) ?? [];
    const [waiter] = line.splice(index, 1);
    if (line.length === 0) this.#lines.delete(user);
    this.#queued--;
    return waiter;
  }

  /** One user must not fill the queue for everybody: the longest line gives up its last place. */
  #makeRoomFor(newcomer: string): boolean {
    let [hog, most] = [newcomer, (this.#lines.get(newcomer)?.length ?? 0) + 1];
    for (const [user, line] of this.#lines) if (line.length > most) [hog, most] = [user, line.length];
    if (hog !== newcomer) this.#dequeue(hog, most - 1)?.(false);
    return hog !== newcomer;
  }

  #serve(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    // A user who is put back at the end of the map is met again by this same loop.
    for (const [user, line] of this.#lines) {
      if (!this.#take()) break;
      this.#dequeue(user, 0)?.(true);
      if (this.#lines.delete(user)) this.#lines.set(user, line);
    }
    if (this.#queued > 0 && this.#running < this.#concurrency) {
      this.#cancelTimer = this.#clock.after(this.bucket?.waitMs() ?? 0, () => this.#serve());
    }
  }
}
