// Drives a recorded run again, with the journal in the place of models, tools and people.
import { isDeepStrictEqual } from 'node:util';
import type { Host } from '../features/feature.ts';
import { toStorable } from '../json.ts';
import { NO_USAGE } from '../models/model.ts';
import type { Admitted } from '../runtime/call/admit.ts';
import { driveRun } from '../runtime/driver.ts';
import type { Ending, EventOf, JournalEvent, NewEvent, OpenedWait } from '../runtime/events.ts';
import type { Answer, Layer, Question } from '../runtime/layers.ts';
import { changeLimits } from '../runtime/limits.ts';
import { Halt, type RunScope } from '../runtime/scope.ts';
import type { Session } from '../runtime/session.ts';
import type { CallState, SessionState } from '../runtime/state.ts';
import { masked, type Recording, stateAfter } from './recording.ts';
import { settle } from './rehearsal.ts';
import { setStage } from './stage.ts';

export type Difference = {
  /** The model call, counted from 1, whose request or whose calls differ. 0 in a workflow. */
  step: number;
  kind: 'instructions' | 'tools' | 'definitions' | 'messages' | 'request' | 'answer' | 'call' | 'wait' | 'ending';
  message: string;
  callId?: string;
  recorded?: unknown;
  replayed?: unknown;
};

export type Replay = {
  runId: string;
  same: boolean;
  /** How many model calls were replayed. */
  steps: number;
  difference?: Difference;
  /** What the journal does not hold, and so could not be checked. */
  assumed: string[];
};

const OVER: Ending = { status: 'cancelled' };
const SHORTENS_HISTORY = /^(context\.(compacted|replaced|capped)|state\.shown)$/;
const ENDED_FROM_OUTSIDE = /^(cancelled|replaced|time_limit|cost_limit|tokens_limit|.*budget.*)$/;
const JUDGE_ALLOWS = { model: 'replay', text: '{"allowed":true}', calls: [], usage: NO_USAGE };

const isSame = (a: unknown, b: unknown): boolean =>
  isDeepStrictEqual(a, b) || isDeepStrictEqual(toStorable(a), toStorable(b));
const subjectOf = ({ kind, callId, reviewKey }: OpenedWait): string => `${kind}/${callId}/${reviewKey}`;
const outcomeOf = ({ status, error, text, output }: Ending) => ({ status, error: error?.code, text, output });

class Player implements Layer {
  difference: Difference | undefined;
  isOver = false;
  readonly assumed = new Set<string>();
  readonly #recording: Recording;
  readonly #state: SessionState;
  readonly #used = new Set<JournalEvent>();
  #compared: number;

  constructor(recording: Recording, state: SessionState) {
    this.#recording = recording;
    this.#state = state;
    this.#compared = state.history.length;
  }

  get #steps(): number {
    return this.#state.run?.steps ?? 0;
  }

  /** The first event of this type that fits and has not been taken. */
  take<Type extends JournalEvent['type']>(type: Type, fits: (event: EventOf<Type>) => boolean = () => true) {
    const found = this.#recording.events.find(
      (event) => event.type === type && !this.#used.has(event) && fits(event as EventOf<Type>),
    );
    if (found) this.#used.add(found);
    return found as EventOf<Type> | undefined;
  }

  /** Ends the replay: at a difference, or where the recording ends. */
  #stop(difference?: Omit<Difference, 'step'>, step = this.#steps): Halt {
    if (!this.isOver && difference) this.difference = { step, ...difference };
    this.isOver = true;
    return new Halt(OVER);
  }

  input(scope: RunScope, input: unknown): unknown {
    for (const event of this.#recording.events) if (event.type.startsWith('memory.')) scope.append({ ...event });
    return input;
  }

  fit(scope: RunScope): void {
    const { steps, events } = this.#recording;
    for (const event of events.slice(steps[this.#steps - 1]?.at ?? 0, steps[this.#steps]?.at))
      if (SHORTENS_HISTORY.test(event.type)) scope.append({ ...event });
  }

  /** The original asked too, and got no answer that was kept. */
  #wasCutShort(): boolean {
    const { run, events, steps } = this.#recording;
    if (!run.ending || ENDED_FROM_OUTSIDE.test(run.ending.error?.code ?? '')) return true;
    return events
      .slice(steps.at(-1)?.at ?? 0)
      .some(({ type }) => type === 'model.failed' || type === 'model.interrupted');
  }

  async ask(_: RunScope, { purpose }: Question): Promise<Answer> {
    if (this.isOver) throw this.#stop();
    const step = this.#steps + 1;
    if (purpose === 'judge') {
      this.assumed.add('Guardrails that ask a model were taken to allow.');
      return JUDGE_ALLOWS;
    }
    if (purpose !== 'step') {
      const wasAsked = this.take('model.consulted', (event) => event.purpose === purpose);
      if (wasAsked)
        this.assumed.add(`The replay ended early: the journal does not hold a model's answer for "${purpose}".`);
      throw this.#stop(
        wasAsked ? undefined : { kind: 'request', message: `A model is now asked for "${purpose}".` },
        step,
      );
    }
    const recorded = this.#recording.steps[step - 1];
    if (!recorded) {
      const message = 'The model is asked again, where the recorded run ended.';
      throw this.#stop(this.#wasCutShort() ? undefined : { kind: 'request', message }, step);
    }
    const { plan, history } = this.#state;
    const from = history.length < this.#compared ? 0 : this.#compared;
    const parts = [
      ['instructions', 'The instructions differ.', recorded.plan?.instructions, plan?.instructions],
      ['tools', 'Other tools are offered.', recorded.plan?.tools, plan?.tools],
      [
        'definitions',
        "A tool's schema or description, the model or its settings differ.",
        recorded.plan?.revision,
        plan?.revision,
      ],
      ['messages', 'The new messages differ.', recorded.history.slice(from), history.slice(from)],
    ] as const;
    for (const [kind, message, was, is] of parts)
      if (!isSame(was, is)) throw this.#stop({ kind, message, recorded: was, replayed: is }, step);
    this.#compared = history.length;
    const { model, text, calls = [], reasoning, cutOff, usage } = recorded.answer;
    return { model, text, calls, reasoning, cutOff, usage };
  }

  beforeStart(scope: RunScope, call: CallState, admitted: Admitted): undefined {
    if (this.isOver) throw this.#stop();
    const { state: was, effects } = this.#recording.calls.get(call.id) ?? {};
    const differs = (message: string, recorded: unknown): Halt =>
      this.#stop({
        kind: 'call',
        callId: call.id,
        message: `${call.name} ${message}`,
        recorded,
        replayed: admitted.input,
      });
    const waited = this.take('wait.opened', ({ wait }) => wait.callId === call.id && wait.terms !== undefined);
    if (waited && !call.approved) throw differs('now runs without approval.', waited.wait.message);
    if (!was) throw this.#wasCutShort() ? this.#stop() : differs('is a new call.', undefined);
    if (was.name !== call.name) throw differs(`is called in place of ${was.name}.`, was.input);
    const result = was.result;
    // A cached read is settled without a start.
    if (was.attempts === 0 && result && (result.outcome === 'refused' || result.outcome === 'invalid'))
      throw differs('now runs, and did not before.', result.content);
    if (was.attempts > 0 && !isSame(was.input, admitted.input)) throw differs('gets other arguments.', was.input);
    if (!result) throw this.#stop();
    return settle(scope, call, admitted, { result, effects });
  }

  /** Compares what the run decides with what it decided then. */
  watch(event: JournalEvent): void {
    if (event.type === 'model.answered') {
      const { text, calls } = this.#recording.steps[this.#steps - 1]?.answer ?? {};
      const [recorded, replayed] = [
        { text, calls },
        { text: event.text, calls: event.calls },
      ];
      if (!isSame(recorded, replayed))
        this.#stop({ kind: 'answer', message: 'A hook or a guardrail changes the answer.', recorded, replayed });
    } else if (event.type === 'tool.finished') {
      const { callId, result } = event;
      const was = this.#recording.calls.get(callId)?.state;
      if (!was?.result || isSame(was.result, result)) return;
      const message = `${was.name} ends otherwise: ${result.outcome}, where it was ${was.result.outcome}.`;
      this.#stop({ kind: 'call', callId, message, recorded: was.result.content, replayed: result.content });
    }
  }

  /** Closes the open waits as they were closed then. Returns whether the run can go on. */
  answerWaits(session: Session): boolean {
    const { runId } = this.#recording.task;
    let goesOn = false;
    for (const wait of [...this.#state.waits.values()].filter((each) => each.runId === runId && !each.background)) {
      const opened = this.take('wait.opened', (event) => subjectOf(event.wait) === subjectOf(wait));
      const closed = opened && this.take('wait.closed', ({ waitId }) => waitId === opened.wait.id);
      if (!opened) this.#stop({ kind: 'wait', callId: wait.callId, message: `The run now waits: ${wait.message}` });
      if (closed) session.append({ ...closed, waitId: wait.id });
      goesOn ||= closed !== undefined;
    }
    return goesOn;
  }

  /** Compares the ending. Returns the event with which the original was resumed, if it was. */
  end(ending: Ending): NewEvent | undefined {
    const was = this.take('run.ended', ({ runId }) => runId === this.#recording.task.runId)?.ending;
    const [recorded, replayed] = [was && outcomeOf(was), outcomeOf(ending)];
    const isFromOutside = !was || ENDED_FROM_OUTSIDE.test(was.error?.code ?? '');
    const stepsLeft = this.#recording.steps.length > this.#steps;
    const resumed = this.take('run.resumed');
    if ((!isFromOutside && !isSame(recorded, replayed)) || (stepsLeft && !resumed))
      this.#stop(
        {
          kind: 'ending',
          message: `The run ends otherwise. ${ending.error?.message ?? ''}`.trim(),
          recorded,
          replayed,
        },
        this.#steps + Number(stepsLeft),
      );
    return resumed && { ...resumed };
  }
}

export async function replay(host: Host, recording: Recording): Promise<Replay> {
  const { runId } = recording.task;
  const state = stateAfter(recording.before);
  const player = new Player(recording, state);
  const { services, session, close } = setStage(host, recording.sessionId, state, player, () =>
    player.take('user.refreshed'),
  );
  session.observers.add((event) => player.watch(event));
  session.append({ type: 'run.started', runId });
  const run = state.run!;
  try {
    while (!player.isOver && !services.closing.aborted) {
      // A replay is faster than the original, and must not be slowed for it.
      run.limits = changeLimits(run.limits, { toolCallsPerMinute: Infinity });
      await driveRun(services, session, run);
      const resumed = run.ending && player.end(run.ending);
      if (resumed) session.append(resumed);
      else if (run.ending || !player.answerWaits(session)) break;
    }
    services.closing.throwIfAborted();
  } finally {
    await close();
  }
  const difference = player.difference && masked(host, recording, player.difference);
  return {
    runId,
    same: !difference,
    steps: run.steps,
    ...(difference && { difference }),
    assumed: [...player.assumed],
  };
}
