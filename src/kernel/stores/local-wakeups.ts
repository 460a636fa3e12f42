import type { Clock } from '../../base/clock.ts';
import type { Wakeup, Wakeups } from '../journal/wakeups.ts';

type Listener = { wake: (subject: string) => void | Promise<void>; owed: Set<string>; isBusy: boolean };

/** Wake-ups inside one process. Other processes on the same SQLite file find their work by sweeping, which is cheap there. */
export class LocalWakeups implements Wakeups {
  readonly sweepMs = 200;
  readonly #clock: Clock;
  readonly #listeners = new Map<string, Listener>();
  readonly #timers = new Set<() => void>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  send({ lane, subject, atMs }: Wakeup): void {
    const listener = this.#listeners.get(lane);
    if (!listener) return;
    if (atMs === undefined) return void this.#deliver(listener, subject);
    const cancel = this.#clock.after(atMs - this.#clock.nowMs(), () => {
      this.#timers.delete(cancel);
      void this.#deliver(listener, subject);
    });
    this.#timers.add(cancel);
  }

  listen(lane: string, wake: Listener['wake'], until: AbortSignal): void {
    this.#listeners.set(lane, { wake, owed: new Set(), isBusy: false });
    until.addEventListener('abort', () => this.#listeners.delete(lane));
  }

  async #deliver(listener: Listener, subject: string): Promise<void> {
    listener.owed.add(subject);
    if (listener.isBusy) return;
    listener.isBusy = true;
    for (const each of listener.owed) {
      await listener.wake(each);
      listener.owed.delete(each);
    }
    listener.isBusy = false;
  }

  async close(): Promise<void> {
    for (const cancel of this.#timers) cancel();
  }
}
