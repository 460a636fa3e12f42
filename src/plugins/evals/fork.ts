// Goes on from a recorded step, as a real run in a session of its own.
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { suggest } from '../../base/spelling.ts';
import { randomHex } from '../../kernel/runtime/addresses.ts';
import { DRY_RUN_SESSION } from '../../kernel/runtime/dry-runs.ts';
import type { CallResult } from '../../kernel/runtime/events.ts';
import { Watcher } from '../../kernel/runtime/watchers.ts';
import type { PromptedTask } from '../prompts/events.ts';
import type { DryRunTask } from './dry-run-task.ts';
import { agentPoint, workflowPoint } from './fork-points.ts';
import type { EvalsHost } from './host.ts';
import { appendAgain } from './recorded.ts';
import type { Recording } from './recording.ts';

export type ForkOptions = {
  /** The first step that is taken again: 1 by default. A workflow's may be a key, and is by default the one after the first changed result. */
  at?: number | string;
  /** In place of the agent's `instructions` and `prompt`, or those of a workflow's agents. */
  instructions?: string;
  /** The name of a model in the config. */
  model?: string;
  /** By call id, other results for calls that were made before `at`. In a workflow, by step key. */
  results?: Record<string, unknown>;
  /** Lets writes that the original did not make really run. */
  writes?: boolean;
};

const optionsSchema = z.strictObject({
  at: field
    .oneOf([field.count, field.name], (value) => (typeof value === 'string' ? field.name : field.count))
    .optional(),
  instructions: field.text.optional(),
  model: field.name.optional(),
  results: z.record(z.string(), z.unknown()).optional(),
  writes: field.flag.optional(),
});

const UNSETTLED: CallResult = {
  outcome: 'failed',
  content: 'The outcome of this call is not known yet. Do not repeat it.',
};

/** Returns the new run's id once it has ended or waits. `announce` is called when the fork is sure to start. */
export async function fork(
  host: EvalsHost,
  recording: Recording,
  given: ForkOptions,
  announce: () => Promise<void>,
): Promise<string> {
  const { at, results = {}, ...changes } = check(optionsSchema, given, objectSource('fork'), 'invalid_task');
  const { addresses, leases, outboxSender, services } = host.runtime;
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
  const point =
    recording.task.kind === 'agent'
      ? agentPoint(recording, results, at)
      : workflowPoint(recording, results, at, changes.writes);

  // A write of the original's must not happen twice.
  const recorded = [...recording.calls.values()].flatMap(({ state, effects }) => {
    const { fingerprint, effect, result = effect === 'read' ? undefined : UNSETTLED } = state;
    if (!fingerprint || !result || (effect === 'read' && !point.reuses(state))) return [];
    const own = effects.filter(({ type }) => type !== 'child.ended');
    return [{ fingerprint, result: point.borrow?.(state.id, result) ?? result, effects: own }];
  });
  const { kind, name, version, input, user, limits, scenario, guardedBy, memoryScope, untrusted, untrustedBy } =
    point.task;
  const runId = addresses.run(user, undefined);
  const task: PromptedTask & DryRunTask = {
    ...(guardedBy && { guardedBy }),
    ...(memoryScope && { memoryScope }),
    ...(untrusted && { untrusted, untrustedBy }),
    runId,
    session: runId.replace('run_', DRY_RUN_SESSION),
    kind,
    name,
    version,
    input,
    user,
    limits,
    scenario,
    traceId: randomHex(16),
    createdAtMs: services.clock.nowMs(),
    rehearsal: { ...changes, recorded, steps: point.steps },
  };
  const events = point.opening(task);
  await announce();

  const { seed } = await addresses.seed(user, task.session);
  const watcher = new Watcher(undefined);
  const unwatch = services.watchers.add(runId, watcher);
  try {
    const lease = await leases.hold(seed, (session) => {
      session.indexes.expectNew(runId);
      for (const event of events) appendAgain(session, event);
    });
    return (await outboxSender.follow(seed.id, runId, watcher, lease)).id;
  } finally {
    unwatch();
  }
}
