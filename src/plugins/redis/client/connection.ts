import { setImmediate as afterReading } from 'node:timers/promises';
import { systemClock } from '../../../base/clock.ts';
import { messageOf } from '../../../base/errors.ts';
import type { Log } from '../../../base/log.ts';
import { Breaker } from '../../../base/resilience/breaker.ts';
import { attempt } from '../../../base/resilience/deadline.ts';
import type { Copies } from '../../../kernel/journal/copies.ts';
import { type Keyring, UserKey } from '../../../kernel/journal/keyring.ts';
import type { Bytes } from '../../../kernel/journal/store.ts';
import { type Client, listenerFor } from './clients.ts';

export type RedisSettings = { open: () => Client; timeoutMs: number; namespace?: string };

const FIRST_CONNECTION_MS = 2000;
const RESUBSCRIBE_MS = 1000;
const BETWEEN_WARNINGS_MS = 60_000;

/** A deployment's share of Redis. It is never the source of truth, so nothing here throws or waits for long. */
export class Redis implements Copies {
  readonly #client: Client;
  readonly #settings: RedisSettings;
  readonly #keyring: Keyring;
  readonly #log: Log;
  readonly #prefix: string;
  // Time on the wire is real, whatever clock the runs are on.
  readonly #breaker = new Breaker(systemClock, { failures: 3, restMs: 500, longestRestMs: 4000 });
  readonly #underWay = new Set<Promise<unknown>>();
  #connecting: Promise<void> | undefined;
  #warnedAtMs = -Infinity;
  #isClosed = false;
  #stopListening: (() => void) | undefined;

  constructor(settings: RedisSettings, keyring: Keyring, log: Log) {
    this.#settings = settings;
    this.#keyring = keyring;
    this.#log = log;
    // Each store has its own key for pseudonyms, so deployments keep apart with nothing to configure.
    this.#prefix = `longrein:${keyring.pseudonym('redis', settings.namespace).slice(0, 12)}`;
    const client = (this.#client = settings.open().on('error', (error: unknown) => this.#warn(error)));
    // So that a process's first call is under the fleet's limits too.
    this.#connecting = new Promise<void>((resolve) => {
      client.once('ready', resolve).once('error', resolve).once('end', resolve);
      setTimeout(resolve, FIRST_CONNECTION_MS).unref();
    }).then(() => (this.#connecting = undefined));
  }

  /** A key's or a channel's name. `kind` is in the clear, and `parts` are not. */
  name(kind: string, ...parts: (string | undefined)[]): string {
    return `${this.#prefix}:${kind}:${this.#keyring.pseudonym('redis', kind, ...parts)}`;
  }

  /** A key for what is no user's. Every node of the store makes the same from one `label`. */
  keyFor(label: string): UserKey {
    const half = (which: string): string => this.#keyring.pseudonym('redis-key', label, which);
    return new UserKey(label, Buffer.from(half('1') + half('2'), 'hex'));
  }

  /** Hears one channel, on a connection of its own. What is published during an outage is lost. */
  listen(channel: () => string, hear: (message: Buffer) => void): void {
    let listener: ReturnType<typeof listenerFor>;
    const subscribe = (): void => {
      if (this.#isClosed || this.#client.status !== 'ready') return;
      if (!listener || listener.status === 'end')
        listener = listenerFor(this.#client)?.on('messageBuffer', (_channel, message) => hear(message));
      listener?.subscribe(channel()).catch(() => {});
    };
    this.#client.on('ready', subscribe);
    // Also since a connection that only listens would never notice that its other end is gone.
    const timer = setInterval(subscribe, RESUBSCRIBE_MS).unref();
    this.#stopListening = () => (clearInterval(timer), listener?.disconnect());
  }

  /** Resolves to nothing if Redis is down, loading, full or slow. Every key that `work` writes must get a lifetime. */
  ask<T>(work: (client: Client) => Promise<T>): Promise<T | undefined> {
    const asking = this.#ask(work).finally(() => this.#underWay.delete(asking));
    this.#underWay.add(asking);
    return asking;
  }

  async #ask<T>(work: (client: Client) => Promise<T>): Promise<T | undefined> {
    if (this.#connecting) await this.#connecting;
    if (this.#client.status !== 'ready' || !this.#breaker.allows()) return undefined;
    const { timeoutMs } = this.#settings;
    try {
      const outcome = await attempt(() => work(this.#client), systemClock, timeoutMs);
      if (outcome.ended === 'threw') throw outcome.error;
      // When it is this process that stalled, timers fire before the answer that came in time is read.
      const tooLate = (): Promise<never> => afterReading().then(() => Promise.reject(`no answer in ${timeoutMs} ms`));
      const value = outcome.ended === 'returned' ? outcome.value : await Promise.race([outcome.late, tooLate()]);
      this.#breaker.succeeded();
      return value;
    } catch (error) {
      this.#breaker.failed();
      if (this.#breaker.isOpen) this.#warn(error);
      return undefined;
    }
  }

  fetch(name: string): Promise<Buffer | null | undefined> {
    return this.ask((client) => client.getBuffer(name));
  }

  /** What `keep` has sealed under this name. It may be an older value, but never a forged one. */
  async recall(name: string, key: UserKey): Promise<Buffer | undefined> {
    const sealed = await this.fetch(name);
    return sealed ? key.tryUnseal(name, sealed) : undefined;
  }

  /** Sealed with a user's key, it is unreadable once they are erased. No step should wait for this. */
  async keep(name: string, key: UserKey, content: Bytes | string, lifetimeMs: number): Promise<void> {
    await this.ask((client) => client.set(name, key.seal(name, content), 'PX', lifetimeMs));
  }

  async drop(name: string): Promise<void> {
    await this.ask((client) => client.del(name));
  }

  #warn(error: unknown): void {
    const nowMs = systemClock.nowMs();
    if (this.#isClosed || nowMs - this.#warnedAtMs < BETWEEN_WARNINGS_MS) return;
    this.#warnedAtMs = nowMs;
    const message = `Redis cannot be used (${messageOf(error)}). Until it is back, each node keeps its own limits and caches.`;
    this.#log({ level: 'warn', code: 'redis_unavailable', alert: true, message });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#stopListening?.();
    await Promise.all(this.#underWay);
    this.#client.disconnect();
  }
}
