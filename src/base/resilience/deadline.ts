import type { Clock } from '../clock.ts';

export type Attempt<T> =
  | { ended: 'returned'; value: T }
  | { ended: 'threw'; error: unknown }
  /** We stopped waiting, but the work may go on: `late` settles if it ever ends. */
  | { ended: 'abandoned'; timedOut: boolean; late: Promise<T> };

/** Runs `work` until it ends, `timeoutMs` passes or `interrupt` aborts. Never rejects. */
export function attempt<T>(
  work: (controller: { readonly signal: AbortSignal }) => T | PromiseLike<T>,
  clock: Clock,
  timeoutMs: number,
  interrupt?: AbortSignal,
): Promise<Attempt<T>> {
  return new Promise((resolve) => {
    // Node makes a controller's signal on first use, and most tools never ask for it.
    const controller = new AbortController();
    const cancelTimer = clock.after(timeoutMs, () => abandon(true));
    const onInterrupt = (): void => abandon(false);
    // Made first, since `work` itself may abort `interrupt`.
    const { promise: running, resolve: start } = Promise.withResolvers<T>();
    interrupt?.addEventListener('abort', onInterrupt);
    start((async () => work(controller))());
    running.then(
      (value) => end({ ended: 'returned', value }),
      (error: unknown) => end({ ended: 'threw', error }),
    );

    function end(outcome: Attempt<T>): void {
      cancelTimer();
      interrupt?.removeEventListener('abort', onInterrupt);
      resolve(outcome);
    }
    function abandon(timedOut: boolean): void {
      end({ ended: 'abandoned', timedOut, late: running });
      controller.abort(timedOut ? new DOMException('The call ran past its deadline.', 'TimeoutError') : undefined);
    }
  });
}

/** Stops waiting for `work` when `signal` aborts, and then rejects with its reason. */
export function unlessAborted<T>(work: T | PromiseLike<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    else signal.addEventListener('abort', onAbort);
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', onAbort));
  });
}
