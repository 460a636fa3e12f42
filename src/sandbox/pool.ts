// One tool's warm workers. A worker serves one call at a time, and only ever one user.
import { type Hosted, Worker } from './worker.ts';

const IDLE_MS = 60_000;
const CHECK_MS = 2000;
/** An idle worker that uses more of its quota than this is running something that a call left behind. */
const IDLE_CPU_SHARE = 0.25;
const MOST_IDLE = 32;

type Idle = { pool: Pool; owner: string; worker: Worker; timer: NodeJS.Timeout };

/** Of all pools, oldest first. */
const idle = new Set<Idle>();

function wake(entry: Idle): Worker {
  idle.delete(entry);
  clearInterval(entry.timer);
  entry.worker.confined.keepsUsAlive(true);
  return entry.worker;
}

export class Pool {
  readonly #describe: () => Hosted;
  readonly #stopping = new Set<Promise<void>>();
  #isClosed = false;

  constructor(describe: () => Hosted) {
    this.#describe = describe;
  }

  /** A warm worker of this owner, or else a new one. */
  async take(owner: string): Promise<Worker> {
    const entry = [...idle].findLast((each) => each.pool === this && each.owner === owner && each.worker.isFit);
    return entry ? wake(entry) : Worker.start(this.#describe());
  }

  /** Starts a worker ahead of need, unless one is waiting. */
  async warmUp(owner: string): Promise<void> {
    if (!this.#isClosed) this.giveBack(owner, await this.take(owner));
  }

  giveBack(owner: string, worker: Worker): void {
    if (this.#isClosed || !worker.isFit) return this.discard(worker);
    const { confined, policy } = worker;
    let [idleMs, lastCpuMs] = [0, Infinity];
    const check = (): void => {
      const cpuMs = confined.started.cpuMs?.() ?? 0;
      const isBusy = cpuMs - lastCpuMs > IDLE_CPU_SHARE * Math.min(policy.cores, 1) * CHECK_MS;
      [idleMs, lastCpuMs] = [idleMs + CHECK_MS, cpuMs];
      if (isBusy || idleMs >= IDLE_MS || !worker.isFit) this.discard(wake(entry));
    };
    const entry = { pool: this, owner, worker, timer: setInterval(check, CHECK_MS).unref() };
    confined.keepsUsAlive(false);
    idle.add(entry);
    const [oldest] = idle;
    if (oldest && idle.size > MOST_IDLE) oldest.pool.discard(wake(oldest));
  }

  discard(worker: Worker): void {
    const stopped = worker.stop().finally(() => this.#stopping.delete(stopped));
    this.#stopping.add(stopped);
  }

  /** Workers that are in a call end with it. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const entry of idle) if (entry.pool === this) this.discard(wake(entry));
    await Promise.all(this.#stopping);
  }
}
