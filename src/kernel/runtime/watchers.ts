import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import type { LiveEvent, Run } from './run.ts';

/** A caller in this process who waits for a run to end or pause. */
export class Watcher {
  /** The inbox position of the caller's own message. A pause from before it was read is not the caller's outcome. */
  position = 0;
  /** The run that it waits for, which changes if its message joins another. */
  runId = '';
  /** An outcome is on its way: it is being committed, or its hooks are running. */
  answered = false;
  readonly outcome = Promise.withResolvers<Run>();
  onEvent: ((event: LiveEvent) => void) | undefined;

  constructor(onEvent?: (event: LiveEvent) => void) {
    this.onEvent = onEvent;
  }
}

export class Watchers {
  /** Hears that a run has gone back to the queue, to go on at a tagged worker. */
  onHandedBack: ((runId: string) => void) | undefined;
  readonly #byRun = new Map<string, Set<Watcher>>();
  readonly #log: Log;

  constructor(log: Log) {
    this.#log = log;
  }

  /** Returns a function that removes the watcher. */
  add(runId: string, watcher: Watcher): () => void {
    this.#remove(watcher);
    watcher.runId = runId;
    this.#byRun.set(runId, (this.#byRun.get(runId) ?? new Set<Watcher>()).add(watcher));
    return () => this.#remove(watcher);
  }

  #remove(watcher: Watcher): void {
    const watchers = this.#byRun.get(watcher.runId);
    if (watchers?.delete(watcher) && watchers.size === 0) this.#byRun.delete(watcher.runId);
  }

  /** Those who wait for a message's own run now wait for the one that it has joined. */
  join(runId: string, host: { runId: string; session: string }): void {
    this.emit(runId, { type: 'run.started', runId: host.runId, session: host.session });
    for (const watcher of this.#byRun.get(runId) ?? []) this.add(host.runId, watcher);
  }

  isStreamed(runId: string): boolean {
    for (const watcher of this.#byRun.get(runId) ?? []) if (watcher.onEvent) return true;
    return false;
  }

  /** Events are told from inside the run, so a listener that throws is dropped and the run goes on. */
  emit(runId: string, event: LiveEvent): void {
    for (const watcher of this.#byRun.get(runId) ?? []) {
      try {
        watcher.onEvent?.(event);
      } catch (error) {
        watcher.onEvent = undefined;
        const message = `onEvent threw, and hears no more of this run: ${messageOf(error)}`;
        this.#log({ level: 'error', code: 'listener_failed', message, runId, error });
      }
    }
  }

  /** Those who are owed the outcome that a run has reached with its inbox read up to `taken`. */
  owed(runId: string, taken: number): Watcher[] {
    const owed = [...(this.#byRun.get(runId) ?? [])].filter((watcher) => watcher.position <= taken);
    for (const watcher of owed) watcher.answered = true;
    return owed;
  }
}
