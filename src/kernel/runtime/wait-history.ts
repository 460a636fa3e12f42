// How a wait ended and what became of its call, as the journal tells it.
import type { CallResult, JournalEvent, Verdict } from './events.ts';
import type { Wait } from './run.ts';
import { isoTime } from './views.ts';

const OUTCOMES = {
  ok: 'succeeded',
  unrecordable: 'succeeded',
  duplicate: 'not-run',
  invalid: 'not-run',
  dropped: 'not-run',
  refused: 'not-run',
  failed: 'failed',
  pending: 'pending',
} as const satisfies Record<CallResult['outcome'], string>;

export const closureOf = ({ action, by, note }: Verdict, atMs: number): NonNullable<Wait['closed']> => ({
  action,
  by,
  at: isoTime(atMs),
  ...(note !== undefined && { note }),
});

/** Takes the session's events in order, from the start of the wait's run. */
export class WaitHistory {
  closed: Wait['closed'];
  outcome: Wait['outcome'];
  readonly #wait: Wait;
  /** The run that the call is in. */
  #runId: string;
  /** The call's wait that is open now: this one, or a later one. */
  #open: { id: string; kind: string } | undefined;
  #isOpened = false;
  #outlivesRun = false;
  #haltedBy: Verdict['by'] | undefined;

  constructor(wait: Wait) {
    this.#wait = wait;
    this.#runId = wait.runId;
  }

  #note(status: NonNullable<Wait['outcome']>['status']): void {
    if (this.#wait.callId !== undefined) this.outcome = { status, runId: this.#runId };
  }

  #noteVerdict({ action, result }: Verdict, kind: string): void {
    if (result) this.#note(OUTCOMES[result.outcome]);
    else if (action === 'approve' || action === 'retry') this.#note('pending');
    else this.#note(kind === 'callback' ? 'unknown' : 'not-run');
  }

  take(event: JournalEvent): void {
    const { id, callId } = this.#wait;
    if (event.type === 'wait.opened' && event.wait.id === id) this.#isOpened = true;
    if (!this.#isOpened) return;
    switch (event.type) {
      case 'wait.opened':
        if (event.wait.callId !== callId || (callId === undefined && event.wait.id !== id)) return;
        this.#open = { id: event.wait.id, kind: event.wait.kind };
        this.#outlivesRun = event.wait.background === true || event.wait.kind === 'unknown-outcome';
        return this.#note(event.wait.kind === 'unknown-outcome' ? 'unknown' : 'pending');
      case 'wait.detached':
        if (event.waitId === this.#open?.id) this.#outlivesRun = true;
        return;
      case 'wait.closed':
        if (event.waitId !== this.#open?.id) return;
        if (event.waitId === id) this.closed = closureOf(event.verdict, event.atMs);
        this.#noteVerdict(event.verdict, this.#open.kind);
        this.#open = undefined;
        this.#outlivesRun = false;
        return;
      case 'task.accepted':
        if (callId === undefined || event.task.followUp?.call.id !== callId) return;
        this.#runId = event.task.runId;
        return this.#note(this.outcome?.status ?? 'pending');
      case 'tool.finished':
        if (event.callId === callId) this.#note(OUTCOMES[event.result.outcome]);
        return;
      case 'run.halted':
        this.#haltedBy = event.by;
        return;
      case 'run.ended':
        if (event.runId !== this.#runId || this.#outlivesRun) return;
        this.closed ??= closureOf({ action: 'withdraw', by: this.#haltedBy ?? 'run' }, event.atMs);
        if (this.outcome?.status === 'pending') this.#note('not-run');
    }
  }
}
