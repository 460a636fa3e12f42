// Drives a recorded run again, with the journal in the place of models, tools and people.
import { isDeepStrictEqual } from 'node:util';
import { toStorable } from '../../base/json.ts';
import { isProgram } from '../../kernel/runtime/call/program.ts';
import { driveRun } from '../../kernel/runtime/driver.ts';
import type { CallResult, Ending, OpenedWait, RequestChange, CallState } from '../../kernel/runtime/events.ts';
import { changeLimits } from '../../kernel/runtime/limits.ts';
import { type Answer, type Question, stack, type Admitted } from '../../kernel/runtime/middleware.ts';
import { Halt, type RunScope, type Middleware } from '../../kernel/runtime/scope.ts';
import type { Session } from '../../kernel/runtime/session.ts';
import { routeCalls } from '../toolbox/routing.ts';
import { settle } from './dry-run.ts';
import type { EvalsHost } from './host.ts';
import { withRecordedPrograms } from './recorded-program.ts';
import { type RecordedEvent, appendAgain } from './recorded.ts';
import { masked, type Recording } from './recording.ts';
import { answerSideRequest, fitting } from './side-requests.ts';
import { setStage } from './stage.ts';
import { type Difference, ENDED_FROM_OUTSIDE, Tape } from './tape.ts';

export type Replay = {
  runId: string;
  /** Nothing differs, and nothing is `unchecked`. */
  same: boolean;
  /** How many model calls were replayed. */
  steps: number;
  difference?: Difference;
  /** What the journal does not hold, and so could not be checked. */
  unchecked: string[];
};

const SAID =
  /^(task\.accepted|message\.\w+|held\.read|staff\.said|session\.(held|released)|memory\.recalled|attachments\.read)$/;

const isSame = (a: unknown, b: unknown): boolean =>
  isDeepStrictEqual(a, b) || isDeepStrictEqual(toStorable(a), toStorable(b));
const subjectOf = ({ kind, callId, reviewKey }: OpenedWait): string => `${kind}/${callId}/${reviewKey}`;
const outcomeOf = ({ status, error, text, output }: Ending) => ({ status, error: error?.code, text, output });

/** Takes the place of all that lies outside: models, tools and people. */
class Player extends Tape implements Middleware {
  #compared = this.state.history.length;
  /** A compaction replaces it. */
  #first = this.state.history[0];
  #change: RequestChange | undefined;
  /** How many of the recorded events have been looked through for what was said. */
  #heard = 0;

  input(scope: RunScope, input: unknown): unknown {
    for (const event of this.recording.events.slice(this.#heard)) {
      this.#heard++;
      if (event.type === 'run.prepared' || event.type === 'message.joined') break;
      if (event.type.startsWith('memory.')) appendAgain(scope, event);
    }
    return input;
  }

  /** What overtook it came from outside. */
  arguments(_scope: RunScope, call: CallState, _tool: unknown, text: string): string | CallResult {
    const result = this.recording.calls.get(call.id)?.state.result;
    return result?.outcome === 'dropped' ? result : text;
  }

  /** Between two steps, lets in what the user and staff said there. It is taken as it was screened. */
  hear(session: Session): void {
    const { run } = this.state;
    if (!run?.prepared || run.ending || run.calls.length > 0) return;
    const { events, steps } = this.recording;
    const until = steps[run.steps]?.at ?? 0;
    const from = Math.max(
      this.#heard,
      events.findIndex(({ type }) => type === 'run.prepared'),
    );
    const said = events.slice(from, until);
    this.#heard = Math.max(this.#heard, until);
    if (!said.some(({ type }) => type === 'message.joined' || type === 'held.read')) return;
    for (const event of said) {
      if (event.type === 'guardrail.judged' && event.stage === 'input')
        this.unchecked.add('A message that joined the run was not judged again.');
      const endsOther = event.type === 'run.ended' && event.runId !== run.task.runId;
      if (endsOther || SAID.test(event.type)) appendAgain(session, event);
    }
  }

  async ask(): Promise<Answer> {
    if (this.isOver) throw this.stop();
    const step = this.steps + 1;
    const events = this.eventsOfNextStep();
    // The original ended here and was resumed, which may have changed its limits and its history.
    const setback = this.setbackIn(events);
    if (setback) {
      if (setback.status === 'stopped' && !ENDED_FROM_OUTSIDE.test(setback.error?.code ?? ''))
        this.unchecked.add(`What stopped the run before step ${step} could not be judged again.`);
      throw new Halt(setback);
    }
    const recorded = this.recording.steps[step - 1];
    if (!recorded && !this.wasCutShort)
      throw this.stop({ kind: 'request', message: 'The model is asked again, where the recorded run ended.' }, step);
    if (recorded || events.some(({ type }) => /^model\.(failed|interrupted)$/.test(type))) this.#compare(step, events);
    // A reviewer may have edited or refused it, so a guardrail gets the answer as it held it.
    const answer = events.findLast((event) => event.type === 'guardrail.held')?.answer ?? recorded?.answer;
    if (answer) {
      const { model, text, calls = [], reasoning, cutOff, usage } = answer;
      const { blanked, providerCalls, sources, paused } = recorded?.answer ?? {};
      // Early reads that were dropped have used up their numbers.
      const first = this.recording.calls.get(recorded?.answer.calls?.[0]?.id ?? '')?.state.number;
      if (first) this.state.callsNumbered = first - 1;
      return { model, text, calls, reasoning, cutOff, blanked, providerCalls, sources, paused, usage };
    }
    if (this.recording.run.ending?.status === 'stopped' && !ENDED_FROM_OUTSIDE.test(this.#endingCode))
      this.unchecked.add(`The answer of step ${step} was refused and not kept, so it could not be judged again.`);
    throw this.stop();
  }

  get #endingCode(): string {
    return this.recording.run.ending?.error?.code ?? '';
  }

  #compare(step: number, events: readonly RecordedEvent[]): void {
    const { plan, history } = this.state;
    const recorded = this.recording.steps[step - 1];
    const planned = (recorded ?? this.recording.state).plan;
    const sent = recorded?.history ?? this.recording.state.history.slice(0, history.length);
    const from = history.length < this.#compared || history[0] !== this.#first ? 0 : this.#compared;
    const definitions = "A tool's schema or description, the model or its settings differ.";
    const parts = [
      ['instructions', 'The instructions differ.', planned?.instructions, plan?.instructions],
      ['tools', 'Other tools are offered.', planned?.tools, plan?.tools],
      ['definitions', definitions, planned?.revision, plan?.revision],
      ['messages', 'The new messages differ.', sent.slice(from), history.slice(from)],
    ] as const;
    for (const [kind, message, was, is] of parts)
      if (!isSame(was, is)) throw this.stop({ kind, message, recorded: was, replayed: is }, step);
    const [was, is] = [events.findLast((event) => event.type === 'request.changed'), this.#change];
    const message = '`beforeModelInvoke` changes the request otherwise.';
    if (was?.digest !== is?.digest)
      throw this.stop({ kind: 'request', message, recorded: was?.parts ?? {}, replayed: is?.parts ?? {} }, step);
    [this.#compared, this.#first, this.#change] = [history.length, history[0], undefined];
  }

  beforeStart(scope: RunScope, call: CallState, admitted: Admitted): undefined {
    if (this.isOver) throw this.stop();
    const { state: was, effects } = this.recording.calls.get(call.id) ?? {};
    const differs = (message: string, recorded: unknown): Halt =>
      this.stop({
        kind: 'call',
        callId: call.id,
        message: `${call.name} ${message}`,
        recorded,
        replayed: admitted.input,
      });
    const waited = this.take('wait.opened', ({ wait }) => wait.callId === call.id && wait.terms !== undefined);
    if (waited && !call.approved) throw differs('now runs without approval.', waited.wait.message);
    if (!was) throw this.wasCutShort ? this.stop() : differs('is a new call.', undefined);
    if (was.name !== call.name) throw differs(`is called in place of ${was.name}.`, was.input);
    const result = was.result;
    // A cached read is settled without a start.
    if (was.attempts === 0 && result && (result.outcome === 'refused' || result.outcome === 'invalid'))
      throw differs('now runs, and did not before.', result.content);
    if (was.attempts > 0 && !isSame(was.input, admitted.input)) throw differs('gets other arguments.', was.input);
    if (isProgram(admitted.tool)) return undefined;
    if (!result) throw this.stop();
    return settle(scope, call, admitted, { result, effects });
  }

  /** Compares what the run decides with what it decided then. */
  watch(event: RecordedEvent): void {
    if (event.type === 'request.changed') this.#change = event;
    else if (event.type === 'model.answered') {
      const { text, calls } = this.recording.steps[this.steps - 1]?.answer ?? {};
      const [recorded, replayed] = [
        { text, calls },
        { text: event.text, calls: event.calls },
      ];
      if (!isSame(recorded, replayed))
        this.stop({ kind: 'answer', message: 'A hook or a guardrail changes the answer.', recorded, replayed });
    } else if (event.type === 'tool.finished') {
      const { callId, result } = event;
      const was = this.recording.calls.get(callId)?.state;
      if (!was?.result || isSame(was.result, result)) return;
      const message = `${was.name} ends otherwise: ${result.outcome}, where it was ${was.result.outcome}.`;
      this.stop({ kind: 'call', callId, message, recorded: was.result.content, replayed: result.content });
    }
  }

  /** Closes the open waits as they were closed then. Returns whether the run can go on. */
  answerWaits(session: Session): boolean {
    const { runId } = this.recording.task;
    let goesOn = false;
    for (const wait of [...this.state.waits.values()].filter((each) => each.runId === runId && !each.background)) {
      const opened = this.take('wait.opened', (event) => subjectOf(event.wait) === subjectOf(wait));
      const closed = opened && this.take('wait.closed', ({ waitId }) => waitId === opened.wait.id);
      if (!opened) this.stop({ kind: 'wait', callId: wait.callId, message: `The run now waits: ${wait.message}` });
      // Its limits may have been raised while it waited.
      const { events } = this.recording;
      const meanwhile = opened && closed ? events.slice(events.indexOf(opened), events.indexOf(closed)) : [];
      const raised = meanwhile.findLast((event) => event.type === 'run.resumed');
      if (raised && this.state.run) this.state.run.limits = raised.limits;
      if (closed) session.append({ ...closed, waitId: wait.id });
      goesOn ||= closed !== undefined;
    }
    return goesOn;
  }

  /** A guardrail that has gone decides alike only as long as it would have allowed. */
  findSparedJudge(): void {
    const spared = this.take(
      'model.consulted',
      ({ purpose, reply }) => purpose === 'judge' && reply !== undefined && !this.sideRequests.has(reply.to),
    );
    const step = spared && this.recording.steps.filter(({ at }) => at < this.recording.events.indexOf(spared)).length;
    if (spared) this.stop({ kind: 'request', message: 'A model is no longer asked for "judge".' }, step || 1);
  }

  /** Compares the ending. Returns the event with which the original was resumed, if it was. */
  end(ending: Ending): RecordedEvent | undefined {
    const next = () => this.take('run.ended', ({ runId }) => runId === this.recording.task.runId);
    let ended = next();
    // A failure that has been mended since, or that came from outside, need not happen again.
    while (ended && this.resumeAfter(ended) && !isSame(outcomeOf(ended.ending), outcomeOf(ending))) ended = next();
    const was = ended?.ending;
    const [recorded, replayed] = [was && outcomeOf(was), outcomeOf(ending)];
    const isFromOutside = !was || was.held || ENDED_FROM_OUTSIDE.test(was.error?.code ?? '');
    const stepsLeft = this.recording.steps.length > this.steps;
    const resumed = ended && this.resumeAfter(ended);
    if ((!isFromOutside && !isSame(recorded, replayed)) || (stepsLeft && !resumed))
      this.stop(
        {
          kind: 'ending',
          message: `The run ends otherwise. ${ending.error?.message ?? ''}`.trim(),
          recorded,
          replayed,
        },
        this.steps + Number(stepsLeft),
      );
    return resumed;
  }
}

export async function replay(host: EvalsHost, recording: Recording): Promise<Replay> {
  const { runId } = recording.task;
  const state = recording.folder.stateAfter(recording.before);
  const player = new Player(recording, state);
  const { services, session, middlewareOf, close } = await setStage(host, recording.sessionId, state);
  const aside: Middleware = {
    ask: async (scope, question: Question, next) =>
      question.purpose === 'step' ? next(question) : answerSideRequest(player, scope, question),
  };
  // The plug-ins that decide. The others report, remember or pace, which a replay must not do.
  const middleware = stack([
    aside,
    ...middlewareOf(host.replayed.checks),
    { ask: routeCalls },
    ...middlewareOf(host.replayed.request),
    player,
  ]);
  const fit = middleware.fit.map((real) => fitting(player, real));
  // Which tools and models are offered follows from the state alone.
  const { routes } = services.middleware;
  const tools = [...services.middleware.tools, withRecordedPrograms(player)];
  services.middleware = { ...middleware, tools, routes, fit, beforeStart: stack([player]).beforeStart };
  services.resolveUser &&= () => player.take('user.refreshed');
  session.observers.add((event) => player.watch(event));
  session.observers.add(
    ({ type }) => /^(run\.prepared|model\.answered|tool\.finished)$/.test(type) && player.hear(session),
  );
  session.append({ type: 'run.started', runId });
  const run = state.run!;
  try {
    while (!player.isOver && !services.closing.aborted) {
      // A replay is faster than the original, and must not be slowed for it.
      run.limits = changeLimits(run.limits, { toolCallsPerMinute: Infinity });
      await driveRun(services, session, run);
      const resumed = run.ending && player.end(run.ending);
      if (resumed) appendAgain(session, resumed);
      else if (run.ending || !player.answerWaits(session)) break;
    }
    services.closing.throwIfAborted();
  } finally {
    await close();
  }
  player.findSparedJudge();
  const difference = player.difference && masked(host, recording, player.difference);
  const unchecked = [...player.unchecked];
  const same = !difference && unchecked.length === 0;
  return { runId, same, steps: run.steps, ...(difference && { difference }), unchecked };
}
