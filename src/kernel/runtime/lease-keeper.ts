// A tool that computes without yielding stops the timers that renew leases. A second thread then renews them, until
// the tool's deadline. A process that is dead or frozen has no such thread either, so it still loses its leases.
import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { type Clock, systemClock } from '../../base/clock.ts';
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';

const BEAT_MS = 1000;

// The thread loads nothing, and opens no connection, until it sees the event loop stand still.
const WATCH = `
const { workerData: { times, renewer, ...terms }, parentPort } = require('node:worker_threads');
async function look() {
  const [beatAtMs, untilMs] = [0, 1].map((at) => Number(Atomics.load(times, at)));
  if (Date.now() - beatAtMs > ${2 * BEAT_MS} && Date.now() < untilMs)
    await import(renewer).then((it) => it.renewLeases(terms)).catch((error) => parentPort.postMessage(String(error)));
  setTimeout(look, ${BEAT_MS});
}
look();`;

export class LeaseKeeper {
  readonly #location: string;
  readonly #isNeeded: boolean;
  readonly #log: Log;
  /** When the event loop was last seen to turn, and the latest deadline of the calls in flight. */
  readonly #times = new BigInt64Array(new SharedArrayBuffer(16));
  readonly #calls = new Set<{ deadlineMs: number }>();
  #terms: { holder: string; leaseMs: number } | undefined;
  #thread: Worker | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(location: string, clock: Clock, log: Log) {
    this.#location = location;
    this.#isNeeded = location !== ':memory:' && clock === systemClock;
    this.#log = log;
  }

  keepFor(holder: string, leaseMs: number): void {
    this.#terms = { holder, leaseMs };
  }

  /** Keeps this process's leases while `work` blocks the event loop, but not past the deadline. */
  async during<T>(deadlineMs: number, work: () => Promise<T>): Promise<T> {
    if (!this.#isNeeded) return work();
    const call = { deadlineMs };
    this.#calls.add(call);
    this.#publish(Math.max(deadlineMs, Number(this.#times[1])));
    if (!this.#timer) this.#start();
    try {
      return await work();
    } finally {
      this.#calls.delete(call);
    }
  }

  #publish(untilMs: number): void {
    Atomics.store(this.#times, 0, BigInt(Date.now()));
    Atomics.store(this.#times, 1, BigInt(Math.ceil(Math.min(untilMs, Number.MAX_SAFE_INTEGER))));
  }

  #start(): void {
    const latest = (): number => this.#calls.values().reduce((so, { deadlineMs }) => Math.max(so, deadlineMs), 0);
    this.#timer = setInterval(() => this.#publish(latest()), BEAT_MS).unref();
    const warn = (error: unknown): void => {
      const message = `Leases are not renewed while a tool blocks the event loop: ${messageOf(error)}`;
      this.#log({ level: 'warn', code: 'lease_keeper_failed', message });
    };
    try {
      const renewer = new URL(`../stores/renewal${extname(import.meta.url)}`, import.meta.url).href;
      const workerData = { times: this.#times, renewer, location: this.#location, ...this.#terms };
      this.#thread = new Worker(WATCH, { eval: true, workerData, execArgv: [] }).on('message', warn).on('error', warn);
      this.#thread.unref();
    } catch (error) {
      warn(error);
    }
  }

  close(): void {
    clearInterval(this.#timer);
    void this.#thread?.terminate();
  }
}
