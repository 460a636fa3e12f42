// One run as the journal holds it: what came before it, and its steps and calls.
import { LongreinError } from '../../base/errors.ts';
import type { Message } from '../../base/messages/message.ts';
import type { StoredRun } from '../../kernel/journal/store.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { AcceptedTask, CallResult, EventOf, Plan, CallState } from '../../kernel/runtime/events.ts';
import type { SessionFolder } from '../../kernel/runtime/fold/folder.ts';
import { runNotFound } from '../../kernel/runtime/records.ts';
import type { RunState, SessionState } from '../../kernel/runtime/state.ts';
import type { Usage } from '../../models/model.ts';
import { variablesOf, contextEvents } from '../context/events.ts';
import { maskingEvents } from '../masking/events.ts';
import type { EvalsHost } from './host.ts';
import type { RecordedEvent } from './recorded.ts';

/** `at` is the place of its answer among the run's events. */
export type RecordedStep = { at: number; plan?: Plan; history: Message[]; answer: EventOf<'model.answered'> };

/** `effects` are what the call itself put into the journal, such as a variable that it set. */
export type RecordedCall = { state: CallState; effects: RecordedEvent[] };

export type Recording = {
  sessionId: string;
  folder: SessionFolder;
  task: AcceptedTask;
  before: RecordedEvent[];
  /** From its `run.started` to the next run's. */
  events: RecordedEvent[];
  steps: RecordedStep[];
  calls: Map<string, RecordedCall>;
  /** A workflow's, by key, in the order in which its steps ended. */
  stepResults: Map<string, CallResult>;
  run: RunState;
  state: SessionState;
};

/** The driver's and the kernel's events. Whatever else comes while a call runs is that call's doing. */
const KERNEL_EVENT =
  /^(task|run|tool|wait|model|step|child|letter|plan|user|note|messages?|session|held|staff|reply)\./;

/** Finds where another run's events begin. A run that is set aside goes on after those of the run that passes it. */
export function runBoundaries(): (event: RecordedEvent) => boolean {
  let isAside = false;
  return ({ type }) => {
    const isBoundary = !isAside && (type === 'run.started' || type === 'run.takenUp');
    if (type === 'run.setAside' || type === 'run.takenUp') isAside = type === 'run.setAside';
    return isBoundary;
  };
}

export async function readRecording({ journal, runtime }: Host, row: StoredRun): Promise<Recording> {
  const { folder } = runtime.services;
  const session = await journal.store.readSession(row.session);
  if (!session) throw runNotFound(row.id);
  const [before, events]: [RecordedEvent[], RecordedEvent[]] = [[], []];
  const isBoundary = runBoundaries();
  await journal.read<RecordedEvent>(session, 0, (batch) => {
    for (const event of batch) {
      if (events.length > 0 && isBoundary(event)) return false;
      (events.length > 0 || (event.type === 'run.started' && event.runId === row.id) ? events : before).push(event);
    }
    return true;
  });
  const recording = foldRun(folder, folder.stateAfter(before), row.id, events);
  if (recording) return { ...recording, sessionId: row.session, folder, before };
  throw new LongreinError('invalid_task', `The run ${row.id} has not started.`, 'Choose one that has.');
}

export type FoldedRun = Omit<Recording, 'sessionId' | 'folder' | 'before'>;

/** Folds a run's events into the state that came before them. */
export function foldRun(
  folder: SessionFolder,
  state: SessionState,
  id: string,
  events: RecordedEvent[],
): FoldedRun | undefined {
  const task = state.queue.find(({ runId }) => runId === id);
  const steps: RecordedStep[] = [];
  const calls = new Map<string, RecordedCall>();
  let stepResults: Recording['stepResults'] | undefined;
  for (const [at, event] of events.entries()) {
    if (state.aside?.run.task.runId === id) {
      folder.fold(state, event);
      continue;
    }
    if (event.type === 'model.answered')
      steps.push({ at, plan: state.plan, history: [...state.history], answer: event });
    if (!KERNEL_EVENT.test(event.type) || event.type === 'child.ended') {
      const running = state.run?.calls.find(({ phase }) => phase === 'started' || phase === 'answered');
      calls.get(('callId' in event && event.callId) || (running?.id ?? ''))?.effects.push(event);
    }
    // A run that is over lets go of them.
    if (event.type === 'run.ended' && event.runId === id) stepResults = new Map(state.run?.stepResults);
    else if (event.type === 'run.resumed') stepResults = undefined;
    folder.fold(state, event);
    for (const call of state.run?.calls ?? [])
      if (!calls.has(call.id)) calls.set(call.id, { state: call, effects: [] });
  }
  const run = state.aside?.run.task.runId === id ? state.aside.run : state.run;
  return task && run && { task, events, steps, calls, run, state, stepResults: stepResults ?? run.stepResults };
}

/** The session's events up to the moment when the model was asked for this step. */
export function eventsUpTo({ steps, before, events, task }: Recording, step: number | string): RecordedEvent[] {
  const places = steps.map(({ at }) => at);
  const unanswered = events.findIndex(
    (event, at) =>
      at > (places.at(-1) ?? 0) &&
      (event.type === 'model.interrupted' || (event.type === 'model.failed' && !event.purpose)),
  );
  if (unanswered >= 0) places.push(unanswered);
  const place = typeof step === 'number' ? places[step - 1] : undefined;
  if (place !== undefined) return [...before, ...events.slice(0, place)];
  const hint = places.length > 0 ? `Choose one from 1 to ${places.length}.` : 'No model was asked in it.';
  throw new LongreinError('invalid_task', `The run ${task.runId} has no step ${step}.`, hint);
}

/** What may be shown of a value from the recording. */
export const masked = <T>({ masker }: EvalsHost, { state }: Pick<Recording, 'state'>, value: T): T =>
  masker?.forPeople(value, maskingEvents.of(state)) ?? value;

export type StepState = {
  step: number;
  steps: number;
  instructions: string;
  tools: string[];
  messages: Message[];
  variables: Record<string, unknown>;
  stage?: string;
  usage?: Usage;
};

export function stateAt(host: EvalsHost, recording: Recording, step: number): StepState {
  const state = recording.folder.stateAfter(eventsUpTo(recording, step));
  const { plan, history, run } = state;
  return masked(host, recording, {
    step,
    steps: recording.steps.length,
    instructions: plan?.instructions ?? '',
    tools: plan?.tools ?? [],
    messages: history,
    variables: variablesOf(contextEvents.of(state)),
    stage: run?.stage,
    usage: run?.usage,
  });
}
