// Goes on from a recorded step, as a real run in a session of its own.
import * as z from 'zod';
import { check } from '../config/check.ts';
import * as field from '../config/fields.ts';
import { objectSource } from '../config/source.ts';
import { LongreinError } from '../errors.ts';
import { REHEARSAL_SESSION } from '../features/evals.ts';
import type { Host } from '../features/feature.ts';
import { toText } from '../json.ts';
import type { Message } from '../messages/message.ts';
import { randomHex } from '../runtime/addresses.ts';
import type { AcceptedTask, CallResult, JournalEvent, NewEvent } from '../runtime/events.ts';
import { changesViewOnly } from '../runtime/fold/context.ts';
import { Watcher } from '../runtime/watchers.ts';
import { suggest } from '../spelling.ts';
import { eventsUpTo, type Recording, stateAfter } from './recording.ts';

export type ForkOptions = {
  /** The first step that the model is asked for again. 1 by default. */
  at?: number;
  /** In place of the agent's `instructions`. */
  instructions?: string;
  /** The name of a model in the config. */
  model?: string;
  /** By call id, other results for calls that were made before `at`. */
  results?: Record<string, unknown>;
  /** Lets writes that the original did not make really run. */
  writes?: boolean;
};

const optionsSchema = z.strictObject({
  at: field.count.optional(),
  instructions: field.text.optional(),
  model: field.name.optional(),
  results: z.record(z.string(), z.unknown()).optional(),
  writes: field.flag.optional(),
});

/** What a session knows besides its messages. Waits stay with the original, where they can be decided once. */
const CARRIED = /^(pii\.|state\.(set|pinned)|untrusted\.|stage\.)/;

const UNSETTLED: CallResult = {
  outcome: 'failed',
  content: 'The outcome of this call is not known yet. Do not repeat it.',
};

function withResults(history: Message[], results: Record<string, unknown>, at: number): Message[] {
  const ids = history.flatMap((message) => (message.role === 'tool' ? [message.callId] : []));
  const stray = Object.keys(results).find((id) => !ids.includes(id));
  if (stray)
    throw new LongreinError('invalid_task', `No call ${stray} was made before step ${at}.`, suggest(stray, ids));
  return history.map((message) =>
    message.role === 'tool' && Object.hasOwn(results, message.callId)
      ? { ...message, content: toText(results[message.callId]), isError: undefined }
      : message,
  );
}

function openingEvents(
  task: AcceptedTask,
  past: JournalEvent[],
  results: Record<string, unknown>,
  at: number,
): NewEvent[] {
  const whole = past.filter((event) => !changesViewOnly(event));
  const { history, run, context } = stateAfter(whole);
  const prepared = stateAfter(whole.slice(0, whole.findLastIndex(({ type }) => type === 'run.prepared') + 1));
  const inputAt = prepared.history.findLastIndex((message) => message.role === 'user' && !message.note);
  const messages = withResults(history, results, at);
  const { roles, claims } = run?.task.user ?? task.user;
  return [
    { type: 'messages.imported', messages: messages.slice(0, inputAt) },
    { type: 'task.accepted', task: { ...task, sessionPrompt: context.sessionPrompt || undefined } },
    { type: 'run.started', runId: task.runId },
    ...past.filter(({ type }) => CARRIED.test(type)).map((event) => ({ ...event })),
    { type: 'prompts.chosen', versions: {}, global: context.globalPrompt },
    { type: 'run.prepared', input: run?.input },
    { type: 'messages.imported', messages: messages.slice(inputAt + 1) },
    // Makes the agent plan anew, under today's config.
    { type: 'user.refreshed', roles, claims },
  ];
}

/** Returns the new run's id once it has ended or waits. `announce` is called when the fork is sure to start. */
export async function fork(
  host: Host,
  recording: Recording,
  given: ForkOptions,
  announce: () => Promise<void>,
): Promise<string> {
  const { at = 1, results = {}, ...changes } = check(optionsSchema, given, objectSource('fork'), 'invalid_task');
  const { addresses, leases, courier, services } = host.runtime;
  const { routes } = host.deployment;
  if (changes.model !== undefined && !routes.has(changes.model))
    throw new LongreinError(
      'invalid_task',
      `There is no model "${changes.model}".`,
      suggest(changes.model, routes.keys()),
    );
  if (recording.task.followUp)
    throw new LongreinError(
      'invalid_task',
      'This run only takes up a background call.',
      'Fork the run that made the call.',
    );
  const past = eventsUpTo(recording, at);
  const original = stateAfter(past).run ?? recording.run;

  // A read from before the fork may be out of date. A write from before it must not happen twice.
  const recorded = [...recording.calls.values()].flatMap(({ state, effects }) => {
    const { fingerprint, effect, ordinal, result = effect === 'read' ? undefined : UNSETTLED } = state;
    if (!fingerprint || !result || (effect === 'read' && ordinal <= original.callsMade)) return [];
    return [{ fingerprint, result, effects: effects.filter(({ type }) => type !== 'child.ended') }];
  });
  const { kind, name, input, user, limits, scenario } = original.task;
  const runId = addresses.run(user, undefined);
  const task: AcceptedTask = {
    runId,
    session: runId.replace('run_', REHEARSAL_SESSION),
    kind,
    name,
    input,
    user,
    limits,
    scenario,
    traceId: randomHex(16),
    createdAtMs: services.clock.nowMs(),
    rehearsal: { ...changes, recorded },
  };
  const events = openingEvents(task, past, results, at);
  await announce();

  const { seed } = await addresses.seed(user, task.session);
  const watcher = new Watcher(undefined);
  const unwatch = services.watchers.add(runId, watcher);
  try {
    const lease = await leases.hold(seed, (session) => {
      session.indexes.expectNew(runId);
      for (const event of events) session.append(event);
    });
    return (await courier.follow(seed.id, runId, watcher, lease)).id;
  } finally {
    unwatch();
  }
}
