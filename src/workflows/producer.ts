import { LongreinError, messageOf } from '../errors.ts';
import { toStorable } from '../json.ts';
import type { RetryPolicy } from '../resilience/retry.ts';
import { valueOf } from '../runtime/call/result.ts';
import { type Command, isHeld, MODEL, PAUSE, WAIT_FOR_WORK } from '../runtime/commands.ts';
import type { CallResult, Ending } from '../runtime/events.ts';
import { Halt, type RunScope, unlessRefused } from '../runtime/scope.ts';
import type { Producer } from '../runtime/services.ts';
import { callIdOf, type CallState, isFailure } from '../runtime/state.ts';
import type { CallContext, Tool } from '../tools/tool.ts';
import { invalidStep, stepAsTool } from './step.ts';
import type { Flow, StepOptions, WorkflowDefinition } from './workflow.ts';

/** Turns a workflow's code into commands. The code runs from the top, and finished steps answer from the journal. */
export class WorkflowProducer implements Producer {
  readonly #scope: RunScope;
  readonly #workflow: WorkflowDefinition;
  readonly #retry: RetryPolicy;
  readonly #usedKeys = new Set<string>();
  /** The steps that the code awaits, by key. */
  readonly #awaited = new Map<string, { tool: Tool; settle(result: CallResult): void }>();
  #started = false;
  #ending: Ending | undefined;
  /** Whether the code has had a turn of the event loop since it last asked for a step or got a result. */
  #quiet: 'no' | 'checking' | 'yes' = 'no';

  constructor(scope: RunScope, workflow: WorkflowDefinition, retry: RetryPolicy) {
    this.#scope = scope;
    this.#workflow = workflow;
    this.#retry = retry;
  }

  async prepare(): Promise<void> {}

  next(busy: ReadonlySet<string>): Command {
    const { session, run } = this.#scope;
    if (!this.#started) return MODEL;
    let held = false;
    for (const call of run.calls) {
      const step = this.#awaited.get(call.name);
      if (!step || busy.has(call.id)) continue;
      if (!isHeld(session.state, call, step.tool.effect)) return { type: 'call', call };
      held = true;
    }
    this.#handOverResults();
    if (busy.size > 0) return WAIT_FOR_WORK;
    if (this.#ending) return { type: 'finish', ending: this.#ending };
    return held && this.#isQuiet() ? PAUSE : WAIT_FOR_WORK;
  }

  /** Starts the code and leaves it running beside the driver. */
  async think(): Promise<void> {
    this.#started = true;
    void this.#runCode().then((ending) => {
      this.#ending = ending;
      this.#scope.session.wake();
    });
  }

  toolFor(call: CallState): Tool | CallResult {
    return this.#awaited.get(call.name)?.tool ?? { outcome: 'invalid', content: 'The code no longer has this step.' };
  }

  async #runCode(): Promise<Ending> {
    const { context, run, services, stopping } = this.#scope;
    const flow = { run: context, step: (key, work, options) => this.#step(key, work, options) } as Flow;
    try {
      const value = await this.#workflow.run(flow, structuredClone(run.input) as never);
      const subject = { text: typeof value === 'string' ? value : '', output: toStorable(value), final: true };
      const shown = unlessRefused(await services.hooks.guard('beforeResponseRender', subject, context, stopping));
      // Text is the output, so a hook that masks the one must not leave the other in the clear.
      const output = typeof value === 'string' && shown.output === value ? shown.text : toStorable(shown.output);
      return { status: 'completed', text: shown.text, output };
    } catch (error) {
      if (error instanceof Halt) return error.ending;
      const {
        code = 'workflow_failed',
        hint = 'Mend the cause, then resume the run: finished steps do not run again.',
      } = error instanceof LongreinError ? error : {};
      return { status: 'failed', error: { code, message: messageOf(error), hint } };
    }
  }

  async #step(key: string, work: (call: CallContext) => unknown, options: StepOptions = {}): Promise<unknown> {
    const { run, session } = this.#scope;
    const tool = stepAsTool(key, work, options, this.#retry);
    if (this.#usedKeys.has(key))
      throw invalidStep(key, 'is used twice', 'Give each step its own key; in a loop, add the index.');
    this.#usedKeys.add(key);

    // A run that pauses leaves this promise pending for good. Waiting is a state in the journal, never an exception.
    const result =
      run.stepResults.get(key) ??
      (await new Promise<CallResult>((settle) => {
        if (this.#scope.hasEnded || !session.isWritable) return;
        this.#awaited.set(key, { tool, settle });
        this.#quiet = 'no';
        if (run.calls.some((call) => call.name === key)) session.wake();
        else
          this.#scope.append({
            type: 'step.proposed',
            callId: callIdOf(session.state.callsNumbered + 1),
            key,
            effect: tool.effect,
          });
      }));
    if (!isFailure(result)) return valueOf(result);
    throw new LongreinError(
      'step_failed',
      result.content,
      `Catch the error of step "${key}" in the workflow, or start a new run.`,
    );
  }

  #handOverResults(): void {
    for (const [key, step] of this.#awaited) {
      const result = this.#scope.run.stepResults.get(key);
      if (!result) continue;
      this.#awaited.delete(key);
      this.#quiet = 'no';
      step.settle(result);
    }
  }

  #isQuiet(): boolean {
    if (this.#quiet === 'no') {
      this.#quiet = 'checking';
      setImmediate(() => {
        if (this.#quiet === 'checking') this.#quiet = 'yes';
        this.#scope.session.wake();
      });
    }
    return this.#quiet === 'yes';
  }
}
