// Documents are parsed in threads, so that a long or hostile one neither holds up other runs nor takes all the memory.
import { once } from 'node:events';
import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { codeOf, LongreinError } from '../base/errors.ts';
import { unlessAborted } from '../base/resilience/deadline.ts';
import { Broken, tooLarge, Unreadable } from './document.ts';
import type { Job, Reply } from './thread.ts';

export type Limits = { timeMs: number; memoryMb: number };

const LIMITS: Limits = { timeMs: 120_000, memoryMb: 1024 };
const MOST_THREADS = 2;
const IDLE_MS = 5000;
const MEMORY_CHECK_MS = 100;

const idle = new Map<Worker, NodeJS.Timeout>();
const underWay = new Set<Promise<unknown>>();

function takeThread(): Worker {
  for (const [thread, timer] of idle) {
    clearTimeout(timer);
    idle.delete(thread);
    return thread;
  }
  const file = new URL(`thread${extname(import.meta.filename)}`, import.meta.url);
  const resourceLimits = { maxOldGenerationSizeMb: 2 * LIMITS.memoryMb };
  const thread = new Worker(file, { execArgv: [], env: {}, resourceLimits });
  return thread.on('error', () => idle.delete(thread));
}

function keepThread(thread: Worker): void {
  thread.unref();
  idle.set(thread, setTimeout(() => idle.delete(thread) && void thread.terminate(), IDLE_MS).unref());
}

async function runInThread(job: Job, { timeMs, memoryMb }: Limits, signal?: AbortSignal): Promise<Reply> {
  const thread = takeThread();
  const overrun = new AbortController();
  const tooMuch = tooLarge(`it takes over ${memoryMb} MB of memory`);
  const timer = setTimeout(() => overrun.abort(tooLarge(`it takes over ${timeMs / 1000} seconds`)), timeMs);
  // `resourceLimits` does not count buffers, which is what a compressed stream unpacks into.
  const checkMemory = async (): Promise<void> => {
    const used = await thread.getHeapStatistics().catch(() => undefined);
    if (used && used.used_heap_size + used.external_memory > memoryMb * 2 ** 20) overrun.abort(tooMuch);
  };
  const watch = setInterval(() => void checkMemory(), MEMORY_CHECK_MS);
  try {
    thread.postMessage(job, []);
    const stop = signal ? AbortSignal.any([signal, overrun.signal]) : overrun.signal;
    const [reply] = (await unlessAborted(once(thread, 'message'), stop)) as [Reply];
    keepThread(thread);
    return reply;
  } catch (error) {
    void thread.terminate();
    if (String(codeOf(error)).endsWith('MODULE_NOT_FOUND')) {
      const hint = 'In a bundled app, keep Longrein outside the bundle: `--external:longrein`.';
      throw new LongreinError('missing_package', 'The readers of documents are not installed.', hint, { cause: error });
    }
    throw codeOf(error) === 'ERR_WORKER_OUT_OF_MEMORY' ? tooMuch : error;
  } finally {
    clearTimeout(timer);
    clearInterval(watch);
  }
}

/** Markdown, or a list of it for a format with pages. */
export async function convert(job: Job, signal?: AbortSignal, limits = LIMITS): Promise<string | string[]> {
  while (underWay.size >= MOST_THREADS) await Promise.race(underWay);
  signal?.throwIfAborted();
  const running = runInThread(job, limits, signal);
  const ended: Promise<unknown> = Promise.allSettled([running]).then(() => underWay.delete(ended));
  underWay.add(ended);
  const reply = await running;
  if ('reason' in reply) throw new (reply.isBroken ? Broken : Unreadable)(reply.reason, reply.hint);
  return reply.content;
}
