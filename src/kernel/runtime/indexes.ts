import type { UserKey } from '../journal/keyring.ts';
import type { Append, RunRow } from '../journal/store.ts';
import type { AcceptedTask, JournalEvent } from './events.ts';
import type { SessionFolder } from './fold/folder.ts';
import type { Run, Wait } from './run.ts';
import { asTakenUp, type SessionState, type WaitState } from './state.ts';
import { runView, unstartedView, waitView } from './views.ts';

export const runPlace = (id: string): string => `run/${id}`;
export const waitPlace = (id: string): string => `wait/${id}`;

export function runRow(key: UserKey, task: AcceptedTask, view: Run): RunRow {
  const { runId: id, name, createdAtMs } = task;
  return { id, name, createdAtMs, status: view.status, view: key.seal(runPlace(id), JSON.stringify(view)) };
}

/** Collects the rows of `runs` and `waits` that events have changed, for the commit that holds those events. */
export class IndexChanges {
  readonly #runs = new Map<string, { task: AcceptedTask; view: Run }>();
  readonly #waits = new Map<string, { createdAtMs: number; view: Wait; open: boolean }>();
  readonly #folder: SessionFolder;
  #newRunId: string | undefined;

  constructor(folder: SessionFolder) {
    this.#folder = folder;
  }

  /** The run's row is to be created with the next commit, which fails if it exists. */
  expectNew(runId: string): void {
    this.#newRunId = runId;
  }

  /** Folds the event, and notes what that changed. */
  track(state: SessionState, event: JournalEvent): void {
    const { type } = event;
    const touchesWaits = type === 'wait.opened' || type === 'wait.closed' || type === 'run.ended';
    const waitsBefore = touchesWaits ? new Set(state.waits.values()) : undefined;
    const changed = 'waitId' in event && type !== 'wait.announced' ? event.waitId : undefined;
    const statusBefore = state.run?.status;
    const queued = type === 'run.ended' ? state.queue.find((task) => task.runId === event.runId) : undefined;
    this.#folder.fold(state, event);

    const { run } = state;
    if (type === 'task.accepted' || type === 'task.delayed')
      this.#runs.set(event.task.runId, { task: event.task, view: unstartedView(event.task) });
    if (type === 'run.ended' && queued)
      this.#runs.set(queued.runId, { task: queued, view: unstartedView(queued, event) });
    if (
      run &&
      (type === 'run.started' || type === 'stage.entered' || run.status !== statusBefore || (touchesWaits && !queued))
    ) {
      this.#runs.set(run.task.runId, { task: run.task, view: this.#folder.runView(state, run) });
    }
    if (type === 'run.recalled' && state.aside) {
      const { run: recalled } = state.aside;
      const view = runView(asTakenUp(state, state.aside), recalled);
      this.#runs.set(event.runId, { task: recalled.task, view });
    }
    const stillOpen = state.waits.get(changed ?? '');
    if (stillOpen) this.#noteWait(state, stillOpen);
    if (!waitsBefore) return;
    // The view of an unknown outcome changes with its run.
    for (const wait of state.waits.values()) if (!waitsBefore.delete(wait) || wait.call) this.#noteWait(state, wait);
    for (const wait of waitsBefore) this.#noteWait(state, wait);
  }

  #noteWait(state: SessionState, wait: WaitState): void {
    if (wait.kind === 'child') return;
    this.#waits.set(wait.id, {
      createdAtMs: wait.createdAtMs,
      view: waitView(state, wait),
      open: state.waits.has(wait.id),
    });
  }

  /** The run as the latest event left it, until the commit takes it. */
  pendingView(runId: string): Run | undefined {
    return this.#runs.get(runId)?.view;
  }

  take(key: UserKey): Pick<Append, 'newRun' | 'runs' | 'waits'> {
    const rows: Pick<Append, 'newRun' | 'runs' | 'waits'> = {};
    for (const { task, view } of this.#runs.values()) {
      const row = runRow(key, task, view);
      if (row.id === this.#newRunId) rows.newRun = row;
      else (rows.runs ??= []).push(row);
    }
    for (const [id, { createdAtMs, view, open }] of this.#waits) {
      const sealed = key.seal(waitPlace(id), JSON.stringify(view));
      (rows.waits ??= []).push({ id, runId: view.runId, kind: view.kind, open, createdAtMs, view: sealed });
    }
    this.#runs.clear();
    this.#waits.clear();
    this.#newRunId = undefined;
    return rows;
  }
}
