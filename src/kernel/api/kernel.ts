// The kernel's members of the harness.
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { findExcess } from '../../base/size.ts';
import type { Deployment } from '../deployment.ts';
import { causeOf } from '../runtime/call/failure.ts';
import { resultOf } from '../runtime/call/result.ts';
import type { AcceptedTask } from '../runtime/events.ts';
import type { Order } from '../runtime/intake.ts';
import type { Task } from '../runtime/run.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { RunStream } from '../runtime/stream.ts';
import { deciderOf } from '../runtime/verdicts.ts';
import type { WorkOptions } from '../runtime/worker.ts';
import { readInput } from '../workflows/guards.ts';
import type { KernelApi } from './harness.ts';
import { runsApi, sessionsApi, waitsApi } from './lists.ts';
import { recordingRefusal } from './refusals.ts';
import { checkKeys, checkName, findWorkflow, limitsToResumeWith, orderFor, signalOf } from './tasks.ts';

const DECISION_KEYS = ['action', 'user', 'operator', 'note', 'drive', 'args', 'result', 'version'];

const workOptions = z.strictObject({
  until: z.literal('idle').optional(),
  signal: z.instanceof(AbortSignal).optional(),
  concurrency: field
    .readAs('a whole number above 0', (value) => (Number.isInteger(value) && Number(value) > 0 ? value : undefined))
    .optional(),
  tags: z
    .array(z.string().regex(/^[\w.-]{1,64}$/, 'A tag is up to 64 letters, digits, dots, dashes or underscores.'))
    .optional(),
});

export const checkWorkOptions = (options: WorkOptions): unknown =>
  check(workOptions, options, objectSource('options'), 'invalid_options');

type Given = {
  deployment: Deployment;
  runtime: Runtime;
  jobs: { runOnce(signal?: AbortSignal): Promise<unknown>; keepRunning(signal?: AbortSignal): Promise<unknown> };
  /** Of the plug-ins, only their share in a task matters here. */
  declared: readonly { taskKeys?: z.ZodRawShape }[];
  started: readonly { accept?(given: Record<string, unknown>, task: AcceptedTask): unknown }[];
};

export function kernelApi({ deployment, runtime, jobs, declared, started }: Given) {
  const { intake, runControl, worker } = runtime;
  const taskKeys = Object.assign({}, ...declared.map((plugin) => plugin.taskKeys)) as z.ZodRawShape;
  const [pluginKeys, pluginFields] = [Object.keys(taskKeys), z.strictObject(taskKeys)];

  /** Checks the task at once. The function that it returns lets the plug-ins take their part of it. */
  function order(task: Task): { runId: string; accept: () => Promise<Order> } {
    const checked = orderFor(task, deployment, runtime, pluginKeys);
    if (deployment.revision) checked.task.revision = deployment.revision;
    const own = Object.entries(task).filter(([key]) => pluginKeys.includes(key));
    const given =
      own.length > 0 ? check(pluginFields, Object.fromEntries(own), objectSource('task'), 'invalid_task') : {};
    async function accept(): Promise<Order> {
      const { kind, name, input } = checked.task;
      if (kind === 'workflow') await readInput(findWorkflow(deployment, name), input);
      for (const plugin of started) if (plugin.accept) await plugin.accept(given, checked.task);
      return checked;
    }
    return { runId: checked.task.runId, accept };
  }

  async function work(options: WorkOptions): Promise<void> {
    // Before anything starts, since the jobs would go on after a refusal.
    checkWorkOptions(options);
    const { until } = options;
    const signal = AbortSignal.any([runtime.services.closing, options.signal ?? []].flat());
    if (until === 'idle') await jobs.runOnce(signal);
    await Promise.all([!until && jobs.keepRunning(signal), worker.work(options)]);
  }

  return {
    execute: (task) => runtime.operate(async () => intake.execute(await order(task).accept())) as Promise<never>,
    stream(task) {
      const { runId, accept } = order(task);
      return new RunStream(runId, (onEvent) => runtime.operate(async () => intake.execute(await accept(), onEvent)));
    },
    submit: (task) => runtime.operate(async () => intake.submit(await order(task).accept())) as Promise<never>,
    resume: (runId, options = {}) =>
      runtime.operate(() =>
        runControl.resume(checkName(runId, 'runId'), limitsToResumeWith(options), undefined, options.onEvent),
      ),
    decide: (waitId, decision, { onEvent } = {}) =>
      runtime.operate(() => {
        if (!isRecord(decision)) {
          throw new LongreinError('invalid_decision', 'The decision is missing.', "Pass { action: 'approve', user }.");
        }
        checkKeys(decision, DECISION_KEYS, 'The decision', 'invalid_decision');
        const decide = () => runControl.decide(checkName(waitId, 'waitId'), decision, onEvent);
        return recordingRefusal(runtime.services, deciderOf(decision) ?? 'operator', 'wait.decide', waitId, decide);
      }),
    callback: (token, outcome) =>
      runtime.operate(async () => {
        // An `error` that is only declared says nothing, least of all that a write did not happen.
        const { error, result: value }: { error?: unknown; result?: unknown } = isRecord(outcome) ? outcome : {};
        const hasFailed = error !== undefined && error !== null;
        if (hasFailed ? value !== undefined : !(isRecord(outcome) && 'result' in outcome)) {
          throw new LongreinError(
            'invalid_callback',
            'A callback needs a `result` or an `error`.',
            'Pass exactly one of them.',
          );
        }
        const excess = findExcess(value);
        if (excess)
          throw new LongreinError('invalid_callback', `The \`result\` is ${excess}.`, 'Send less, as plain data.');
        const result = hasFailed ? ({ outcome: 'failed', content: causeOf(error) } as const) : resultOf(value);
        if (result.outcome === 'unrecordable')
          throw new LongreinError('invalid_callback', result.content, 'Send a smaller, plain result.');
        const settle = () => runControl.callback(checkName(token, 'token'), result, outcome.drive !== false);
        const run = await recordingRefusal(runtime.services, 'operator', 'call.callback', 'a token', settle);
        return run ? { accepted: true, run } : { accepted: false };
      }),
    signal: (...given) => runtime.operate(() => runControl.signal(signalOf(...given))),
    cancel: (runId) => runtime.operate(() => runControl.cancel(checkName(runId, 'runId'))),
    work: (options = {}) => runtime.operate(() => work(options)),
    runs: runsApi(runtime),
    waits: waitsApi(runtime),
    sessions: sessionsApi(runtime),
  } satisfies Partial<KernelApi>;
}
