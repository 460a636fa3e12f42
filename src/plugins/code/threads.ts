// Programs run in a few threads, so that one that computes holds up no run. One that awaits a tool takes only memory.
import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { codeOf, messageOf } from '../../base/errors.ts';
import type { Input, Output } from './machine.ts';

const MOST_THREADS = 4;
const IDLE_MS = 60_000;
/** A thread that has not answered for this long may be computing, so a new program prefers another. */
const SLOW_MS = 50;
/** The engine cannot interrupt a built-in function, such as a long search in a string. */
const STUCK_MS = 5000;

export type Listener = {
  heard(output: Output): void;
  /** Another program has taken the thread down. This one must run again from the top. */
  lost(): void;
};

export type Connection = { send(input: Input): void; close(): void };

const threads = new Set<Thread>();
let programsStarted = 0;

class Thread {
  readonly #worker: Worker;
  readonly #listeners = new Map<number, Listener>();
  /** The programs whose requests are unanswered, oldest first. */
  readonly #asked: number[] = [];
  #askedAtMs = 0;
  #isReady = false;
  readonly #watchdog = setInterval(() => this.#watch(), 1000).unref();

  constructor() {
    const file = new URL(`thread${extname(import.meta.filename)}`, import.meta.url);
    this.#worker = new Worker(file, { execArgv: [], env: {} })
      .on('message', (output: Output | 'ready') => this.#hear(output))
      .on('error', (error) => this.#fail(error));
    this.#worker.unref();
    threads.add(this);
  }

  /** How long the oldest request has had the thread. */
  get stalledMs(): number {
    return this.#isReady && this.#asked.length > 0 ? performance.now() - this.#askedAtMs : 0;
  }

  connect(listener: Listener): Connection {
    const id = ++programsStarted;
    this.#listeners.set(id, listener);
    return {
      send: (input) => {
        if (!this.#listeners.has(id)) return;
        if (this.#asked.push(id) === 1) {
          this.#askedAtMs = performance.now();
          this.#worker.ref();
        }
        this.#worker.postMessage({ id, input }, []);
      },
      close: () => {
        if (this.#listeners.delete(id)) this.#worker.postMessage({ id }, []);
      },
    };
  }

  #hear(output: Output | 'ready'): void {
    this.#askedAtMs = performance.now();
    this.#isReady = true;
    if (output === 'ready') return;
    const listener = this.#listeners.get(this.#asked.shift() ?? 0);
    if (this.#asked.length === 0) this.#worker.unref();
    listener?.heard(output);
  }

  #watch(): void {
    const askedAtMs = this.#askedAtMs;
    // If it was this process that stood still, the answer is waiting to be read.
    if (this.stalledMs > STUCK_MS)
      setImmediate(
        () => askedAtMs === this.#askedAtMs && this.#end('It computed for too long. Look for an endless loop.'),
      );
    else if (this.#isReady && this.#listeners.size === 0 && performance.now() - askedAtMs > IDLE_MS) this.#end('');
  }

  #fail(error: unknown): void {
    const hint = String(codeOf(error)).endsWith('MODULE_NOT_FOUND')
      ? ' In a bundled app, keep Longrein outside the bundle: `--external:longrein`.'
      : '';
    this.#end(`The engine failed, so call the tools yourself: ${messageOf(error)}${hint}`);
  }

  /** The program that had the thread fails with `message`. If the engine never loaded, all do. */
  #end(message: string): void {
    clearInterval(this.#watchdog);
    threads.delete(this);
    void this.#worker.terminate();
    const listeners = [...this.#listeners];
    this.#listeners.clear();
    for (const [id, listener] of listeners) {
      if (id === this.#asked[0] || !this.#isReady) listener.heard({ calls: [], log: '', error: { message } });
      else listener.lost();
    }
  }
}

function pickThread(): Thread {
  const [best] = [...threads].toSorted((a, b) => a.stalledMs - b.stalledMs);
  return best && (best.stalledMs < SLOW_MS || threads.size >= MOST_THREADS) ? best : new Thread();
}

export const warmUp = (): void => void pickThread();

export const connect = (listener: Listener): Connection => pickThread().connect(listener);
