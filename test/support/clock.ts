import { setImmediate } from 'node:timers/promises';

/** A repeatable stream of numbers from 0 up to 1. */
export function seededRandom(seed: number) {
  let state = seed;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    const again = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((again ^ (again >>> 15)) >>> 0) / 2 ** 32;
  };
}

/** Much of Longrein is imported on first use, which takes real time. `vi.dynamicImportSettled` would sleep at every tick. */
function isImporting() {
  const worker = globalThis.__vitest_worker__;
  if (!worker) return false;
  return (
    worker.resolvingModules.size > 0 ||
    worker.evaluatedModules.idToModuleMap.values().some((module) => module.promise && !module.evaluated)
  );
}

/** Time that moves only when a test moves it. Use it with SQLite, which does its work without waiting. */
export class TestClock {
  #nowMs = Date.UTC(2030, 0, 1);
  #timers: { atMs: number; fire: () => void }[] = [];
  #activity = 0;
  random = seededRandom(1);

  nowMs() {
    this.#activity++;
    return this.#nowMs;
  }

  after(delayMs: number, fire: () => void) {
    const timer = { atMs: this.nowMs() + Math.max(0, delayMs), fire };
    this.#timers.splice(this.#timers.findLastIndex((each) => each.atMs <= timer.atMs) + 1, 0, timer);
    return () => void (this.#timers = this.#timers.filter((each) => each !== timer));
  }

  sleep(delayMs: number) {
    return new Promise<void>((resolve) => this.after(delayMs, resolve));
  }

  /** Lets all work that needs no time come to rest. */
  async settle() {
    for (let quietTurns = 0; quietTurns < 3;) {
      const before = this.#activity;
      await setImmediate();
      quietTurns = this.#activity === before && !isImporting() ? quietTurns + 1 : 0;
    }
  }

  async advance(byMs: number) {
    await this.until(this.sleep(byMs));
    await this.settle();
  }

  /** Moves from timer to timer until `work` settles. */
  async until<T>(work: Promise<T>, withinMs = Infinity): Promise<T> {
    const limitMs = this.#nowMs + withinMs;
    let done = false;
    void work.catch(() => {}).then(() => (done = true));
    for (await this.settle(); !done; await this.settle()) {
      const timer = this.#timers.shift();
      if (!timer) continue;
      if (timer.atMs > limitMs) throw new Error(`Still not done after ${withinMs} ms.`);
      this.#nowMs = timer.atMs;
      timer.fire();
    }
    return work;
  }
}
