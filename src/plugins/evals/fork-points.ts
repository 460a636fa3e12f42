// What a fork takes over from its original, for an agent and for a workflow.
import { LongreinError } from '../../base/errors.ts';
import { toText } from '../../base/json.ts';
import type { Message } from '../../base/messages/message.ts';
import { suggest } from '../../base/spelling.ts';
import { resultOf } from '../../kernel/runtime/call/result.ts';
import type { CallResult, CallState } from '../../kernel/runtime/events.ts';
import { callIdOf } from '../../kernel/runtime/state.ts';
import { promptEvents, type PromptedTask } from '../prompts/events.ts';
import type { DryRun } from './dry-run-task.ts';
import type { RecordedEvent, NewRecordedEvent } from './recorded.ts';
import { eventsUpTo, type Recording } from './recording.ts';

type At = number | string;
type Results = Record<string, unknown>;

export type ForkPoint = {
  /** As it stood at the fork. */
  task: PromptedTask;
  /** Whether a read's recorded result still holds for the fork. */
  reuses(read: CallState): boolean;
  /** What the fork gets for a call of the original's that it does not make itself. */
  borrow?(callId: string, result: CallResult): CallResult;
  steps?: DryRun['steps'];
  opening(task: PromptedTask): NewRecordedEvent[];
};

/** What a session knows besides its messages. Waits stay with the original, where they can be decided once. */
const CARRIED = /^(pii\.|state\.(set|pinned)|untrusted\.|stage\.)/;

const carried = (past: RecordedEvent[]): NewRecordedEvent[] =>
  past.filter(({ type }) => CARRIED.test(type)).map((event) => ({ ...event }));

function requireKnown(results: Results, known: string[], problem: (stray: string) => string): void {
  const stray = Object.keys(results).find((name) => !known.includes(name));
  if (stray) throw new LongreinError('invalid_task', problem(stray), suggest(stray, known));
}

function withResults(history: Message[], results: Results, at: At): Message[] {
  const ids = history.flatMap((message) => (message.role === 'tool' ? [message.callId] : []));
  requireKnown(results, ids, (stray) => `No call ${stray} was made before step ${at}.`);
  return history.map((message) =>
    message.role === 'tool' && Object.hasOwn(results, message.callId)
      ? { ...message, content: toText(results[message.callId]), isError: undefined }
      : message,
  );
}

export function agentPoint(recording: Recording, results: Results, at: At = 1): ForkPoint {
  const { folder } = recording;
  const past = eventsUpTo(recording, at);
  const whole = past.filter((event) => !folder.isModelOnly(event));
  const state = folder.stateAfter(whole);
  const { history, run = recording.run } = state;
  const { sessionPrompt, globalPrompt } = promptEvents.of(state);
  const prepared = folder.stateAfter(whole.slice(0, whole.findLastIndex(({ type }) => type === 'run.prepared') + 1));
  const inputAt = prepared.history.findLastIndex((message) => message.role === 'user' && !message.note);
  const messages = withResults(history, results, at);
  const { roles, claims } = run.task.user;
  return {
    task: run.task,
    // One from before the fork may be out of date.
    reuses: ({ ordinal }) => ordinal > run.callsMade,
    opening: (task) => [
      { type: 'messages.imported', messages: messages.slice(0, inputAt) },
      { type: 'task.accepted', task: Object.assign({ ...task }, { sessionPrompt: sessionPrompt || undefined }) },
      { type: 'run.started', runId: task.runId },
      ...carried(past),
      { type: 'prompts.chosen', versions: {}, global: globalPrompt },
      { type: 'run.prepared', input: run.input },
      { type: 'messages.imported', messages: messages.slice(inputAt + 1) },
      // Makes the agent plan anew, under today's config.
      { type: 'user.refreshed', roles, claims },
    ],
  };
}

/** Steps count in the order in which they ended, so no step that is kept can have needed one that is not. */
export function workflowPoint(
  { before, events, run, calls, stepResults }: Recording,
  results: Results,
  given?: At,
  writes = false,
): ForkPoint {
  const undoneFrom = events.findIndex(({ type }) => type === 'workflow.unwinding');
  const forward = undoneFrom < 0 ? events : events.slice(0, undoneFrom);
  const proposals = new Map(
    forward.flatMap((event) => (event.type === 'step.proposed' ? [[event.callId, event]] : [])),
  );
  const byKey = new Map(proposals.values().map((proposal) => [proposal.key, proposal]));
  const keys = [...stepResults.keys()].filter((key) => byKey.has(key));
  requireKnown(
    { ...results, ...(typeof given === 'string' && { [given]: true }) },
    [...byKey.keys()],
    (stray) => `The run has no step "${stray}".`,
  );
  // What follows a changed result may go another way.
  const changedAt = keys.findIndex((key) => Object.hasOwn(results, key));
  const at = typeof given === 'string' ? [...keys, given].indexOf(given) + 1 : (given ?? changedAt + 2);
  if (at > keys.length + 1)
    throw new LongreinError('invalid_task', `The run has no step ${at}.`, `Choose one from 1 to ${keys.length + 1}.`);
  const kept = keys.slice(0, Math.min(at - 1, changedAt < 0 ? Infinity : changedAt + 1));

  // A duplicate is not compensated, and a fork must not really undo what it did not do.
  const borrow = (callId: string, result: CallResult): CallResult =>
    writes && result.outcome === 'ok' && proposals.get(callId)?.undoable ? { ...result, outcome: 'duplicate' } : result;
  const steps = Object.fromEntries(
    Object.entries(results).map(([key, value]) => [key, borrow(byKey.get(key)!.callId, resultOf(value))]),
  );
  // Nobody wants to wait three days for a try.
  for (const { key, what } of proposals.values()) if (what === 'a sleep') steps[key] ??= resultOf(undefined);
  const replayed = kept.flatMap((key, index): NewRecordedEvent[] => {
    const [proposal, callId] = [byKey.get(key)!, callIdOf(index + 1)];
    const effects = calls.get(proposal.callId)?.effects ?? [];
    const result = Object.hasOwn(results, key) ? steps[key]! : borrow(proposal.callId, stepResults.get(key)!);
    return [{ ...proposal, callId }, ...carried(effects), { type: 'tool.finished', callId, result }];
  });
  return {
    task: run.task,
    // Only a tool's arguments are on record. A function, an agent or a question may now be given something else.
    reuses: ({ id }) => proposals.get(id)?.tool !== undefined,
    borrow,
    steps,
    opening: (task) => [
      { type: 'task.accepted', task },
      { type: 'run.started', runId: task.runId },
      ...carried([...before, ...events.filter(({ type }) => type === 'pii.masked' || type === 'untrusted.entered')]),
      { type: 'run.prepared', input: run.input },
      ...replayed,
    ],
  };
}
