// Runs the plug-ins' periodic jobs beside a worker.
import { type Clock, sleep, steadyMs } from '../../base/clock.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import type { KernelApi } from '../api/harness.ts';

export type JobContext = {
  harness: KernelApi;
  /** Aborts when the worker stops. */
  signal: AbortSignal;
  /** `'idle'` when the worker only does what is due and then returns. */
  until?: 'idle';
};

export type Job = {
  /** Says what it does, such as `retention`. */
  name: string;
  /** The pause between the end of one run and the start of the next. */
  everyMs: number;
  /** If it throws, that raises an alert and the job runs again after its pause. */
  run(context: JobContext): unknown;
  /** Its failure also fails `work({ until: 'idle' })`, whose caller would otherwise take the work as done. */
  required?: boolean;
  /** For a job with times of its own: the first after this one. A test clock stops there. */
  nextDueMs?(afterMs: number): number;
};

type Given = {
  clock: Clock;
  log: Log;
  closing: AbortSignal;
  harness(): KernelApi;
  operate(work: () => Promise<unknown>): Promise<unknown>;
};

export class Supervisor {
  readonly #given: Given;
  readonly #jobs: Job[] = [];
  readonly #startedAtMs = new Map<Job, number>();
  /** The loops are started once, however often `work` is called. */
  #loops: { signal: AbortSignal; ended: Promise<unknown> } | undefined;

  constructor(given: Given) {
    this.#given = given;
  }

  add(jobs: readonly Job[]): void {
    this.#jobs.push(...jobs);
  }

  nextDueMs(afterMs: number): number {
    return Math.min(...this.#jobs.map((job) => job.nextDueMs?.(afterMs) ?? Infinity));
  }

  /** Runs each job once, in order, since one may leave work for the next. */
  async runOnce(signal: AbortSignal): Promise<void> {
    for (const job of this.#jobs) if (!signal.aborted) await this.#run(job, { signal, until: 'idle' });
  }

  /** Resolves once the signal has aborted and the jobs in progress have ended. */
  async keepRunning(signal: AbortSignal): Promise<void> {
    if (!this.#loops || this.#loops.signal.aborted)
      this.#loops = { signal, ended: Promise.all(this.#jobs.map((job) => this.#loop(job, signal))) };
    await this.#loops.ended;
  }

  /** For a job that a process must do while it is in use, even if it is no worker. */
  async runIfDue(job: Job): Promise<void> {
    const { clock, closing } = this.#given;
    const isDue = steadyMs(clock) - (this.#startedAtMs.get(job) ?? -Infinity) >= job.everyMs;
    if (isDue) await this.#run(job, { signal: closing });
  }

  async #loop(job: Job, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#run(job, { signal });
      await sleep(this.#given.clock, job.everyMs, signal);
    }
  }

  async #run(job: Job, context: Omit<JobContext, 'harness'>): Promise<void> {
    const { clock, log } = this.#given;
    if (clock.fault?.()) return;
    this.#startedAtMs.set(job, steadyMs(clock));
    try {
      await this.#given.operate(async () => job.run({ ...context, harness: this.#given.harness() }));
    } catch (error) {
      if (codeOf(error) === 'harness_closed') return;
      if (job.required && context.until) throw error;
      const message = `The job "${job.name}" failed, and runs again later: ${messageOf(error)}`;
      log({ level: 'error', code: 'upkeep_failed', alert: true, message });
    }
  }
}
