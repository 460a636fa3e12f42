import { toStorable } from '../../base/json.ts';
import { attempt } from '../../base/resilience/deadline.ts';
import { isDryRun } from './dry-runs.ts';
import type { JournalEvent } from './events.ts';
import { HOOK_TIMEOUT_MS, type HookRunner } from './hooks.ts';
import type { LiveEvent, Run } from './run.ts';
import { runContext, showTo, type Services } from './scope.ts';
import type { Session } from './session.ts';
import { isFailure, type RunState, stateWith, type WaitState } from './state.ts';
import { ReplySender } from './talk/replies.ts';
import { waitView } from './views.ts';

/**
 * Tells this process's callers and hooks what a session's events mean. It works beside the driver, so a hook may
 * itself decide a wait or send a task to the same session.
 */
export class Notifier {
  /** Hooks in progress that may still append, and so need the lease. */
  holdsLease = 0;
  readonly replies: ReplySender;
  readonly #services: Services;
  readonly #session: Session;
  readonly #pending = new Set<Promise<void>>();
  readonly #triedWaits = new Set<string>();
  /** By call id, since a settled call may have left the state. */
  readonly #toolNames = new Map<string, string>();

  constructor(services: Services, session: Session) {
    this.#services = services;
    this.#session = session;
    this.replies = new ReplySender(services, session);
    session.observers.add((event) => this.#observe(event));
  }

  /** Resolves when all outcomes so far have been told. */
  async settled(): Promise<void> {
    while (this.#pending.size > 0) await Promise.all(this.#pending);
  }

  /** Waits that no `onWait` hook has yet taken without throwing. */
  unannounced(): WaitState[] {
    if (!this.#services.hooks.has('onWait')) return [];
    return [...this.#session.state.waits.values()].filter((wait) => !wait.announced && wait.kind !== 'child');
  }

  /** Fires `onWait` for waits that an earlier owner opened and may not have announced. */
  catchUp(): void {
    const { run } = this.#session.state;
    if (run && this.unannounced().some(({ id }) => !this.#triedWaits.has(id))) this.#announce(run);
    else if (this.replies.hasWork) this.#announce(undefined);
  }

  #observe(event: JournalEvent): void {
    const { state, indexes } = this.#session;
    const { run } = state;
    this.replies.queue(event.atMs);
    if (event.type === 'run.ended' && event.ending.joinedRunId && run)
      return this.#services.watchers.join(event.runId, run.task);
    if (event.type === 'staff.said') this.#announce(undefined);
    if (event.type === 'tool.duplicated') {
      const message = `A try of ${event.tool} that was judged not to have happened has returned. It may have taken effect twice.`;
      this.#services.log({
        level: 'error',
        code: 'duplicate_write',
        subject: event.runId,
        alert: true,
        message,
        runId: event.runId,
      });
    }
    if (event.type === 'wait.escalated') {
      const message = `Nobody has decided the wait ${event.waitId} in time, so it has been escalated.`;
      const { waitId: subject, runId } = event;
      this.#services.log({ level: 'warn', code: 'wait_escalated', subject, alert: true, message, runId });
    }
    if (event.type === 'wait.reminded' || event.type === 'wait.escalated') this.#triedWaits.delete(event.waitId);
    // The callers of a run that moves to a tagged worker go on waiting for it.
    const isLeft = event.type === 'run.handedBack' && this.#services.closing.aborted;
    if (event.type === 'run.handedBack' && run && !isLeft) this.#services.watchers.onHandedBack?.(run.task.runId);
    if (event.type === 'run.ended' || event.type === 'run.paused' || isLeft) {
      const runId = event.type === 'run.ended' ? event.runId : run?.task.runId;
      const view = runId === undefined ? undefined : indexes.pendingView(runId);
      if (view) this.#announce(run?.task.runId === runId ? run : undefined, view);
    } else if (run && this.#services.watchers.isStreamed(run.task.runId)) {
      const live = this.#liveForm(run, event);
      if (live) this.#services.watchers.emit(run.task.runId, live);
    }
  }

  #liveForm(run: RunState, event: JournalEvent): LiveEvent | undefined {
    for (const call of run.calls) this.#toolNames.set(call.id, call.tool);
    const show = <T>(value: T): T => showTo(this.#services, this.#session, value);
    switch (event.type) {
      case 'run.started':
        return { type: 'run.started', runId: event.runId, session: run.task.session };
      case 'model.answered':
        return { type: 'step.finished', step: run.steps, usage: { ...event.usage } };
      case 'tool.started':
        return {
          type: 'tool.started',
          callId: event.callId,
          tool: event.tool,
          args: show(toStorable(event.input)),
        };
      case 'tool.finished': {
        const { callId, result } = event;
        const tool = this.#toolNames.get(callId) ?? '';
        this.#toolNames.delete(callId);
        return { type: 'tool.finished', callId, tool, result: show(result.content), isError: isFailure(result) };
      }
      default:
        return undefined;
    }
  }

  async #notify(...[name, subject, run]: Parameters<HookRunner['notify']>): Promise<boolean> {
    const { clock, hooks, log } = this.#services;
    const outcome = await attempt(() => hooks.notify(name, subject, run), clock, HOOK_TIMEOUT_MS);
    if (outcome.ended === 'returned') return outcome.value;
    const message = `${name} has not returned within ${HOOK_TIMEOUT_MS / 1000} s, and is no longer awaited.`;
    log({ level: 'error', code: 'hook_failed', message, runId: run.id });
    return false;
  }

  /** After the commit: the hooks, and then the callers who wait for `view`. */
  #announce(run: RunState | undefined, view?: Run): void {
    const { hooks, log, records, watchers } = this.#services;
    const session = this.#session;
    const owed = view ? watchers.owed(view.id, session.writer.taken) : [];
    const waits = this.unannounced().filter(({ id }) => !this.#triedWaits.has(id));
    for (const { id } of waits) this.#triedWaits.add(id);
    const completes = view?.endedAt !== undefined && hooks.has('onTaskComplete');
    const context = run && (completes || waits.length > 0) ? runContext(this.#services, session, run) : undefined;
    const mayAppend = context !== undefined || this.replies.hasWork;
    if (mayAppend) this.holdsLease++;

    const tell = async (): Promise<void> => {
      try {
        await session.committed();
        if (view?.status === 'failed') {
          const message = [view.error?.message, view.error?.hint].join('\nHint: ');
          log({
            level: 'error',
            code: 'run_failed',
            alert: isDryRun(view) ? undefined : true,
            message,
            runId: view.id,
          });
        }
        if (mayAppend) await this.replies.send();
        if (context) {
          for (const wait of waits) {
            const load = async (id: string) => (id === session.id ? session.state : records.state(id));
            const shown = {
              ...waitView(stateWith(session.state, wait.id), wait),
              ...(await records.contextOf(session.id, wait.id, load)),
            };
            const taken = await this.#notify('onWait', { wait: shown }, context);
            if (taken) session.append({ type: 'wait.announced', waitId: wait.id });
          }
          if (completes)
            await this.#notify(
              'onTaskComplete',
              { result: showTo(this.#services, session, structuredClone(view)) },
              context,
            );
          await session.committed();
        }
        if (view) for (const watcher of owed) watcher.outcome.resolve(view);
      } catch {
        // The lease is lost. Callers learn that from the session, and the next owner announces the waits.
      } finally {
        if (mayAppend) this.holdsLease--;
        session.wake();
      }
    };
    const telling: Promise<void> = tell().then(() => void this.#pending.delete(telling));
    this.#pending.add(telling);
  }
}
