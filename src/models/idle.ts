import { type Endpoint, originOf } from './endpoint.ts';
import { ModelError } from './model.ts';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Enforces `idleTimeout` on one request. Until the answer begins, any sign of life counts, since providers keep a
 * queued request alive. After that only content does, or keep-alives could hold a stalled answer open for ever.
 */
export class IdleWatch {
  #timer: NodeJS.Timeout | undefined;
  #hasBegun = false;

  constructor(endpoint: Endpoint, onStall: (error: ModelError) => void) {
    const { idleTimeoutMs } = endpoint;
    if (!idleTimeoutMs || idleTimeoutMs > LONGEST_TIMER_MS) return;
    this.#timer = setTimeout(() => {
      this.stop();
      const what = this.#hasBegun ? 'added nothing to its answer' : 'was silent';
      const problem = `${originOf(endpoint)} ${what} for ${idleTimeoutMs / 1000} s.`;
      const hint = 'If the model is only slow, raise its `idleTimeout`, or use a smaller model or a shorter request.';
      onStall(new ModelError('model_unreachable', problem, hint));
    }, idleTimeoutMs);
  }

  heard(isContent: boolean): void {
    if (isContent || !this.#hasBegun) this.#timer?.refresh();
    this.#hasBegun ||= isContent;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}

/** Runs a request whose reply comes whole. Rejects with the reason of `signal`, or of the silence. */
export async function withinIdleTimeout<T>(
  endpoint: Endpoint,
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal) => PromiseLike<T>,
): Promise<T> {
  const stall = new AbortController();
  const watch = new IdleWatch(endpoint, (error) => stall.abort(error));
  const either = signal ? AbortSignal.any([signal, stall.signal]) : stall.signal;
  try {
    return await work(either);
  } catch (error) {
    either.throwIfAborted();
    throw error;
  } finally {
    watch.stop();
  }
}
