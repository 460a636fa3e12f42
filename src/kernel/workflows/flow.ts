import { AsyncLocalStorage } from 'node:async_hooks';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { suggest } from '../../base/spelling.ts';
import type { OnceRule } from '../../tools/once.ts';
import type { CallContext } from '../../tools/tool.ts';
import type { CallResult } from '../runtime/events.ts';
import { Halt, type RunScope } from '../runtime/scope.ts';
import { isFailure, valueOf } from '../runtime/state.ts';
import { onceOfStep, withOnce } from './once.ts';
import { askStep, childStep, receiveStep, sleepStep } from './parking-steps.ts';
import type { WorkflowReplay } from './replay.ts';
import { codeStep, misuse, type Step, toolStep } from './step.ts';
import type { Action, Compensation, Deployed, Flow, Recovery, Reply, StepSpec, Work } from './workflow.ts';

const LONGEST_KEY = 256;
const RECOVERY = ['check', 'retry', 'fallback', 'compensate', 'escalate'];
const KEYS_BY_KIND = {
  run: ['run', 'effect', 'once', 'timeout', 'reconcile', ...RECOVERY],
  tool: ['tool', 'args', 'once', 'timeout', 'reconcile', ...RECOVERY],
  agent: ['agent', 'input', ...RECOVERY],
  ask: ['ask', 'by', 'expires', 'self', 'confirm', 'count', 'remind', 'escalate'],
  sleep: ['sleep'],
  workflow: ['workflow', 'input', ...RECOVERY],
  receive: ['receive', 'within'],
};
const KINDS = Object.keys(KEYS_BY_KIND) as (keyof typeof KEYS_BY_KIND)[];

const insideStep = new AsyncLocalStorage<{ steps: Steps; key: string }>();

const never = (): Promise<never> => new Promise(() => {});

/** A step that fails before the code awaits it would otherwise end the process, and again at every recovery. */
function heeded<T>(step: Promise<T>): Promise<T> {
  step.catch(() => {});
  return step;
}

/** What a workflow's code gets when a step has failed for good. */
export class StepFailed extends LongreinError {
  readonly step: string;
  readonly outcome: CallResult['outcome'];
  /** If the step was refused over its `once` key, why. */
  readonly onceKey: CallResult['onceKey'];

  constructor(step: string, { outcome, content, onceKey }: CallResult) {
    super('step_failed', content, `Catch the error of step "${step}" in the workflow, or start a new run.`);
    this.step = step;
    this.outcome = outcome;
    this.onceKey = onceKey;
  }
}

/** A misspelt option must not pass as an absent one: it may be the check, or the effect. */
function specOf(key: string, action: Action | StepSpec): StepSpec {
  if (typeof action === 'function') return { run: action };
  const kind = isRecord(action) ? KINDS.find((each) => each in action) : undefined;
  if (!kind) throw misuse(key, 'does not say what to do', `Give a function, or one of: ${KINDS.join(', ')}.`);
  const stray = Object.keys(action).find((name) => !KEYS_BY_KIND[kind].includes(name));
  if (stray) throw misuse(key, `has the unknown option "${stray}"`, suggest(stray, KEYS_BY_KIND[kind]));
  if ('run' in action && typeof action.run !== 'function')
    throw misuse(key, 'has no function', "Write flow.step('charge', () => …).");
  return action;
}

/** The action and its fallbacks, in the order in which they are tried. */
function chainOf(key: string, action: Action | StepSpec): StepSpec[] {
  const spec = specOf(key, action);
  const fallbacks = [(spec as Recovery).fallback ?? []].flat();
  if (
    fallbacks.some(
      (fallback) => isRecord(fallback) && ('ask' in fallback || 'sleep' in fallback || 'receive' in fallback),
    )
  )
    throw misuse(key, 'falls back to a wait', 'Leave it out: a person is asked when the last fallback has failed.');
  return [spec, ...fallbacks.flatMap((fallback) => chainOf(key, fallback))];
}

function undoing(compensation: Compensation, result: unknown): Action {
  if (typeof compensation === 'function') return (call) => compensation(result, call);
  if ('run' in compensation) return { ...compensation, run: (call) => compensation.run(result, call) };
  const { args } = compensation;
  return { ...compensation, args: typeof args === 'function' ? args(result) : args };
}

function replyOf({ action, result, note, by }: Omit<Reply, 'approved' | 'by'> & { by: Reply['by'] | 'clock' }): Reply {
  return { approved: action === 'approve', action, result, note, by: by === 'clock' ? undefined : by };
}

/** The `flow` of one stretch of a run: each step with its fallbacks, and the compensations that it has earned. */
export class Steps {
  readonly flow: Flow;
  /** The code has returned or thrown, so branches that it left behind go no further. */
  isClosed = false;
  readonly #scope: RunScope;
  readonly #replay: WorkflowReplay;
  readonly #deployed: Deployed;
  /** Steps with a compensation that have happened, or may yet. */
  readonly #undoable = new Set<string>();
  readonly #earned: { key: string; compensation: Compensation; result: unknown }[] = [];

  constructor(scope: RunScope, replay: WorkflowReplay, deployed: Deployed) {
    this.#scope = scope;
    this.#replay = replay;
    this.#deployed = deployed;
    const take = (key: string, spec: object) => heeded(this.#take(key, spec as StepSpec)) as Promise<never>;
    this.flow = {
      get run() {
        return scope.context;
      },
      step: (key, run, options) => take(key, { ...options, run }),
      tool: (key, tool, args, options) => take(key, { ...options, tool, args }),
      agent: (key, agent, input, options) => take(key, { ...options, agent, input }),
      workflow: (key, workflow, input, options) => take(key, { ...options, workflow, input }),
      receive: (key: string, receive: string, options?: object) => take(key, { ...options, receive }),
      sleep: (key, sleep) => take(key, { sleep }),
      ask: (key, ask, options) => heeded(take(key, { ...options, ask }).then(replyOf)),
    };
  }

  get hasWorkToUndo(): boolean {
    return this.#undoable.size > 0;
  }

  /** Runs the compensations, last first. One that fails for good does not stop the rest. */
  async undo(): Promise<{ undone: string[]; kept: string[] }> {
    const [undone, kept]: [string[], string[]] = [[], []];
    for (const { key, compensation, result } of this.#earned.toReversed()) {
      try {
        await this.#unlessMisused(() => this.#retryOrFallBack(`${key}/undo`, undoing(compensation, result), true));
        undone.push(`"${key}"`);
      } catch (error) {
        kept.push(`"${key}" (${messageOf(error)})`);
      }
    }
    return { undone, kept };
  }

  #take(key: string, spec: StepSpec): Promise<unknown> {
    return this.#unlessMisused(() => {
      if (typeof key !== 'string' || key === '' || key.length > LONGEST_KEY)
        throw misuse(key, `needs a key of 1 to ${LONGEST_KEY} characters`, "Write flow.step('charge', () => …).");
      return this.#retryOrFallBack(key, spec, false);
    });
  }

  /** A mistake ends the run without passing through the workflow's code, where a `catch` could swallow it. */
  async #unlessMisused(work: () => Promise<unknown>): Promise<unknown> {
    const outer = insideStep.getStore();
    if (outer?.steps === this) {
      const halt = misuse(outer.key, 'takes another step inside its function', "Move that to the workflow's body.");
      this.#replay.stop(halt.ending);
      throw halt;
    }
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Halt)) throw error;
      this.#replay.stop(error.ending);
      return never();
    }
  }

  async #retryOrFallBack(key: string, action: Action | StepSpec, isUndo: boolean): Promise<unknown> {
    const chain = chainOf(key, action);
    const { escalate } = chain[0] as Recovery;
    // A fallback does the same piece of business, so it holds the keys of the steps before it.
    const once: OnceRule<CallContext>[] = [];
    for (let place = 0; ; place++) {
      const isLast = place === chain.length - 1;
      const ownKey = place === 0 ? key : `${key}/fallback-${place}`;
      // A question's `escalate` is its own.
      const spec = { escalate, ...chain[place]!, ...(!isLast && { escalate: false }) } as StepSpec & Recovery;
      const [inherited, { stated, ofTool }] = [[...once], onceOfStep(this.#scope, ownKey, spec)];
      once.push(...stated, ...ofTool);
      const result = await this.#attempt(ownKey, spec, isUndo, [...stated, ...inherited]);
      // A sleep that a cancellation cut short must not look to the code as if it were over.
      if ((this.isClosed && !isUndo) || this.#scope.session.state.flow.calledOff?.has(ownKey)) return never();
      if (!isFailure(result)) return valueOf(result);
      // A person's "no", or a missing permission, is not to be got round.
      if (isLast || result.outcome !== 'failed') throw new StepFailed(key, result);
    }
  }

  async #attempt(
    key: string,
    spec: StepSpec & Recovery,
    isUndo: boolean,
    once: OnceRule<CallContext>[],
  ): Promise<CallResult> {
    const isOver = this.isClosed || this.#scope.session.state.flow.unwinding;
    if (isOver && !isUndo && !this.#replay.has(key)) return never();
    const step = withOnce(this.#stepFor(key, spec), once);
    const compensation = spec.compensate;
    if (!compensation || isUndo) return this.#replay.ask(key, step);
    const asked = this.#replay.ask(key, { ...step, undoable: true });

    this.#undoable.add(key);
    const result = await asked;
    // A duplicate's effect is another run's, and not this one's to undo.
    if (result.outcome === 'duplicate') this.#undoable.delete(key);
    else if (!isFailure(result)) this.#earned.push({ key, compensation, result: valueOf(result) });
    else if (result.outcome === 'unrecordable') this.#earned.push({ key, compensation, result: undefined });
    else this.#undoable.delete(key);
    return result;
  }

  #stepFor(key: string, spec: StepSpec): Step {
    const [scope, { retry }] = [this.#scope, this.#deployed];
    if ('tool' in spec) return toolStep(key, spec.tool, spec.args, spec, scope.services.tools);
    if ('agent' in spec || 'workflow' in spec) return childStep(scope, key, spec, this.#deployed);
    if ('receive' in spec) return receiveStep(scope, key, spec.receive, spec, retry);
    if ('ask' in spec) return askStep(scope, key, spec.ask, spec, retry);
    if ('sleep' in spec) return sleepStep(scope, key, spec.sleep, retry);
    const work: Work = (call) => insideStep.run({ steps: this, key }, spec.run, call);
    return codeStep(key, work, spec, retry);
  }
}
