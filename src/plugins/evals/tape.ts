// A recording while it is being replayed: what has been taken from it, and how the replay has ended.
import type { Ending } from '../../kernel/runtime/events.ts';
import { Halt } from '../../kernel/runtime/scope.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import type { RecordedEvent } from './recorded.ts';
import type { Recording } from './recording.ts';

export type Difference = {
  /** The model call, counted from 1, whose request or whose calls differ. In a workflow, the steps that have ended. */
  step: number;
  kind: 'instructions' | 'tools' | 'definitions' | 'messages' | 'request' | 'answer' | 'call' | 'wait' | 'ending';
  message: string;
  callId?: string;
  recorded?: unknown;
  replayed?: unknown;
};

export const ENDED_FROM_OUTSIDE = /^(cancelled|replaced|time_limit|cost_limit|tokens_limit|.*budget.*)$/;

export class Tape {
  difference: Difference | undefined;
  isOver = false;
  readonly unchecked = new Set<string>();
  /** The digests of those that the replay has made. */
  readonly sideRequests = new Set<string>();
  readonly recording: Recording;
  /** The replay's own. */
  readonly state: SessionState;
  readonly #untaken: Map<string, RecordedEvent[]>;

  constructor(recording: Recording, state: SessionState) {
    this.recording = recording;
    this.state = state;
    this.#untaken = Map.groupBy(recording.events, ({ type }) => type);
  }

  get steps(): number {
    return this.state.run?.steps ?? 0;
  }

  /** The original went on from its last step, and got no answer that was kept. */
  get wasCutShort(): boolean {
    const { run, events, steps } = this.recording;
    if (!run.ending || run.ending.held || ENDED_FROM_OUTSIDE.test(run.ending.error?.code ?? '')) return true;
    return events
      .slice(steps.at(-1)?.at ?? 0)
      .some(({ type }) => type === 'model.failed' || type === 'model.interrupted');
  }

  /** From the last answer to the next. */
  eventsOfNextStep(): RecordedEvent[] {
    const { steps, events } = this.recording;
    return events.slice(steps[this.steps - 1]?.at ?? 0, steps[this.steps]?.at);
  }

  /** The first event of this type that fits and has not been taken. */
  take<Type extends RecordedEvent['type']>(
    type: Type,
    fits: (event: Extract<RecordedEvent, { type: Type }>) => boolean = () => true,
  ) {
    const events = (this.#untaken.get(type) ?? []) as Extract<RecordedEvent, { type: Type }>[];
    const at = events.findIndex(fits);
    return at < 0 ? undefined : events.splice(at, 1)[0];
  }

  /** The event with which the run went on after this ending, if it did. */
  resumeAfter(ended: RecordedEvent): RecordedEvent | undefined {
    const { events } = this.recording;
    return events.slice(events.indexOf(ended)).find(({ type }) => type === 'run.resumed');
  }

  /** An ending among these events that the original was resumed from, and that the replay has not come to. */
  setbackIn(events: readonly RecordedEvent[]): Ending | undefined {
    const untaken = this.#untaken.get('run.ended') ?? [];
    for (const event of events)
      if (event.type === 'run.ended' && event.runId === this.recording.task.runId)
        if (untaken.includes(event) && this.resumeAfter(event)) return event.ending;
    return undefined;
  }

  /** Ends the replay: at a difference, or where the recording ends. */
  stop(difference?: Omit<Difference, 'step'>, step = this.steps): Halt {
    if (!this.isOver && difference) this.difference = { step, ...difference };
    this.isOver = true;
    return new Halt({ status: 'cancelled' });
  }
}
