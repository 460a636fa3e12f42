// The health of the process itself: its event loop, and its memory.
import { createWriteStream } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { pipeline } from 'node:stream/promises';
import { getHeapSnapshot, getHeapStatistics } from 'node:v8';
import { type Clock, sleep } from '../../base/clock.ts';
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';

const CHECK_EVERY_MS = 10_000;
const LOOP_RESOLUTION_MS = 20;
const PROFILE_EVERY_MS = 3_600_000;
const SAMPLE_FOR_MS = 10_000;
const MOST_NAMED = 20;

export function memoryUse() {
  const { used_heap_size: heapUsedBytes, heap_size_limit: heapLimitBytes } = getHeapStatistics();
  return { heapUsedBytes, heapLimitBytes, rssBytes: process.memoryUsage.rss() };
}

/** It holds every string of the process, keys included, so only its owner may read it. */
export const writeHeapSnapshot = (path: string): Promise<void> =>
  pipeline(getHeapSnapshot(), createWriteStream(path, { flags: 'wx', mode: 0o600 }));

type Given = {
  clock: Clock;
  log: Log;
  /** The share of the heap's or the container's limit that counts as pressure. */
  pressure: number;
  folder: string;
  activity(): { runs: string[]; tools: string[] };
};

export class Vitals {
  loopDelayMs = 0;
  readonly #given: Given;
  readonly #loop = monitorEventLoopDelay({ resolution: LOOP_RESOLUTION_MS });
  readonly #closing = new AbortController();
  // Not the clock's timer, which would keep the process alive.
  readonly #timer = setInterval(() => this.#check(), CHECK_EVERY_MS).unref();
  #profiledAtMs = -Infinity;
  #profiling: Promise<void> | undefined;

  constructor(given: Given) {
    this.#given = given;
    this.#loop.enable();
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#loop.disable();
    this.#closing.abort();
    await this.#profiling;
  }

  #check(): void {
    const { clock, log, pressure, folder } = this.#given;
    this.loopDelayMs = Math.max(0, this.#loop.percentile(99) / 1e6 - LOOP_RESOLUTION_MS);
    this.#loop.reset();
    const { runs, tools } = this.#given.activity();
    const use = memoryUse();
    const share = Math.max(
      use.heapUsedBytes / use.heapLimitBytes,
      use.rssBytes / (process.constrainedMemory() || Infinity),
    );
    if (share < pressure || clock.nowMs() - this.#profiledAtMs < PROFILE_EVERY_MS) return;
    this.#profiledAtMs = clock.nowMs();

    // Told first, since the process may not live to write the file.
    const file = join(folder, `${Math.floor(clock.nowMs())}-${process.pid}.heapprofile`);
    const message = `Memory is ${Math.round(share * 100)}% full, with ${runs.length} runs active. A heap profile goes to ${file}.`;
    const named = { runs: runs.slice(0, MOST_NAMED).join(' '), tools: tools.slice(0, MOST_NAMED).join(' ') };
    log({ level: 'error', code: 'memory_pressure', alert: true, message, report: { ...use, ...named, file } });
    this.#profiling = this.#profile(file).catch((error: unknown) =>
      log({ level: 'warn', code: 'heap_profile_failed', message: messageOf(error) }),
    );
  }

  /** A sampling profile names the functions that allocate, and holds no value. */
  async #profile(file: string): Promise<void> {
    const inspector = new (await import('node:inspector/promises')).Session();
    inspector.connect();
    try {
      await inspector.post('HeapProfiler.startSampling');
      await sleep(this.#given.clock, SAMPLE_FOR_MS, this.#closing.signal);
      const { profile } = await inspector.post('HeapProfiler.stopSampling');
      await mkdir(this.#given.folder, { recursive: true });
      await writeFile(file, JSON.stringify(profile), { mode: 0o600 });
    } finally {
      inspector.disconnect();
    }
  }
}
