import { sleep } from '../clock.ts';
import { codeOf, messageOf } from '../errors.ts';
import { isGone } from '../journal/holder.ts';
import type { Leases } from './leases.ts';
import type { Services } from './services.ts';

export type WorkOptions = {
  /** Returns once nothing is due and this process drives nothing. Without it, works until `close`. */
  until?: 'idle';
  /** How many sessions to drive at once. 64 by default. */
  concurrency?: number;
};

const POLL_MS = 200;
const OUTAGE_PAUSE_MS = 2000;
const SWEEP_EVERY_MS = 1000;

/** Claims the sessions that are due: queued work, decided waits, expired leases and timers. */
export class Worker {
  readonly #services: Services;
  readonly #leases: Leases;
  /** Each sleeping loop's way to be woken. */
  readonly #naps = new Set<AbortController>();
  #nudges = 0;

  constructor(services: Services, leases: Leases) {
    this.#services = services;
    this.#leases = leases;
    services.closing.addEventListener('abort', () => this.nudge());
  }

  /** Something may have become due, or room has become free. */
  nudge(): void {
    this.#nudges++;
    for (const nap of this.#naps) nap.abort();
  }

  async work({ until, concurrency = 64 }: WorkOptions): Promise<void> {
    const { clock, closing, log } = this.#services;
    let sweptAtMs = -Infinity;
    while (!closing.aborted) {
      const nudges = this.#nudges;
      let pauseMs = POLL_MS;
      try {
        if (clock.nowMs() - sweptAtMs >= SWEEP_EVERY_MS) {
          sweptAtMs = clock.nowMs();
          await this.#expireGoneHolders();
        }
        const wasIdle = this.#leases.size === 0;
        const found = await this.#claimDue(concurrency - this.#leases.size);
        if (until === 'idle' && wasIdle && found === 0) return;
      } catch (error) {
        if (until === 'idle') throw error;
        log({ level: 'error', code: 'worker_stalled', message: messageOf(error), error });
        pauseMs = OUTAGE_PAUSE_MS;
      }
      if (nudges === this.#nudges) await this.#nap(pauseMs);
    }
  }

  async #nap(pauseMs: number): Promise<void> {
    const nap = new AbortController();
    this.#naps.add(nap);
    await sleep(this.#services.clock, pauseMs, nap.signal);
    this.#naps.delete(nap);
  }

  async #expireGoneHolders(): Promise<void> {
    const { store } = this.#services.journal;
    for (const holder of await store.holders()) if (isGone(holder)) await store.expire(holder);
  }

  async #claimDue(room: number): Promise<number> {
    const ids = room > 0 ? await this.#services.journal.store.due(room) : [];
    await Promise.all(ids.filter((id) => !this.#leases.find(id)).map((id) => this.#claim(id)));
    return ids.length;
  }

  async #claim(id: string): Promise<void> {
    try {
      const lease = await this.#leases.hold(id);
      // Another worker was quicker, so there is still room for the next in the queue.
      if (!lease) this.nudge();
      void lease?.told.then(() => this.nudge());
    } catch (error) {
      if (codeOf(error) === 'store_unavailable') throw error;
      // One damaged session must not stop the others. It keeps its lease, and is tried again when that ends.
      this.#services.log({ level: 'error', code: 'session_unreadable', message: messageOf(error), error });
    }
  }
}
