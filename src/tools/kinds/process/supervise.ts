// What every call to another process shares: its turn, its deadline, and the truth about how it failed.
import { availableParallelism } from 'node:os';
import { systemClock } from '../../../base/clock.ts';
import { LongreinError, messageOf, ToolError } from '../../../base/errors.ts';
import { Limiter } from '../../../base/resilience/limiter.ts';
import { isSealed, type Policy, policyOf, SANDBOX_TIMEOUT_MS, type Settings } from '../../../sandbox/policy.ts';
import { Stopped } from '../../../sandbox/worker.ts';
import type { CallContext } from '../../tool.ts';
import type { Declared, KindContext } from '../kind.ts';

export type ConfinedTool = Declared & { sandbox?: Settings | boolean; timeout?: number };

/** `stop` makes `done` reject with `Stopped` and this fault, once the whole tree has ended. */
export type Job = { done: Promise<unknown>; stop(fault: string): void };

// Killed this much before the deadline, a call ends with a known cause and is not merely given up.
const KILL_AHEAD_MS = 250;

/** For all confined tools of this process, so that a burst of calls cannot use up the machine. */
const places = new Limiter({ concurrency: Math.max(16, 4 * availableParallelism()) }, systemClock);

export const ownerOf = ({ user }: CallContext): string => JSON.stringify([user.tenant, user.id]);

export class Supervisor {
  /** Absent for trusted code. */
  readonly policy: Policy | undefined;
  readonly timeoutMs: number;
  readonly #name: string;
  readonly #context: KindContext;

  constructor({ name, sandbox = true, timeout = SANDBOX_TIMEOUT_MS }: ConfinedTool, context: KindContext) {
    this.policy = sandbox ? policyOf(sandbox === true ? {} : sandbox, context.folder) : undefined;
    this.timeoutMs = timeout;
    this.#name = name;
    this.#context = context;
  }

  async run(call: CallContext, start: () => Promise<Job>): Promise<unknown> {
    const { clock } = this.#context;
    const late = new AbortController();
    const leftMs = call.deadlineMs - clock.nowMs() - Math.min(KILL_AHEAD_MS, this.timeoutMs / 4);
    const cancelTimer = clock.after(Math.max(leftMs, 0), () => late.abort());
    const abort = (): void => late.abort();
    call.signal.addEventListener('abort', abort);
    try {
      await places.enter(ownerOf(call), late.signal).catch(() => {
        throw new ToolError(`${this.#name} was not started: too many confined calls are running.`, { retryable: true });
      });
      return await this.#watch(start, late.signal).finally(() => places.leave());
    } finally {
      cancelTimer();
      call.signal.removeEventListener('abort', abort);
    }
  }

  async #watch(start: () => Promise<Job>, late: AbortSignal): Promise<unknown> {
    const job = await start().catch((error: unknown) => {
      throw this.#notStarted(error);
    });
    const stop = (): void => job.stop(`was stopped at its time limit of ${this.timeoutMs / 1000} s.`);
    if (late.aborted) stop();
    else late.addEventListener('abort', stop);
    try {
      return await job.done;
    } catch (error) {
      if (error instanceof ToolError) throw error;
      const message = error instanceof Stopped ? `${this.#name} ${error.message}` : messageOf(error);
      throw this.policy && isSealed(this.policy) ? new ToolError(message) : new Error(message);
    }
  }

  #notStarted(error: unknown): Error {
    if (error instanceof ToolError) return error;
    const message = `${this.#name} was not run. ${error instanceof Error ? error.message : String(error)}`;
    // Only an operator can mend these, and a model may not pass the word on.
    if (error instanceof LongreinError) this.#context.log({ level: 'error', code: error.code, message });
    return new ToolError(message, { cause: error });
  }
}
