import { LongreinError, messageOf, type Problem } from '../../base/errors.ts';
import { copyData, toStorable } from '../../base/json.ts';
import { findExcess } from '../../base/size.ts';
import type { Effect, Tool } from '../../tools/tool.ts';
import { isOutcomeUnknown } from '../runtime/call/unknown-outcome.ts';
import { type Command, isHeld, MODEL, PAUSE, WAIT_FOR_WORK } from '../runtime/commands.ts';
import type { AcceptedTask, CallResult, Ending, CallState } from '../runtime/events.ts';
import { Halt, type RunScope, unlessRefused, type Producer } from '../runtime/scope.ts';
import { DIRECT_CALL } from './direct-call.ts';
import { Steps } from './flow.ts';
import { readInput } from './guards.ts';
import { WorkflowReplay } from './replay.ts';
import { type Deployed, isSameVersion, type WorkflowVersion } from './workflow.ts';

/** Waits behind which nothing has happened yet. */
const WITHDRAWABLE = new Set(['approval', 'review', 'escalation', 'timer', 'authorization', 'input']);

const CALLED_OFF: CallResult = { outcome: 'refused', content: 'Not run: the run was cancelled first.' };

const finish = (ending: Ending): Command => ({ type: 'finish', ending });

/** A child may write, and a call with no tool is only refused. */
const effectOf = (tool: Tool | CallResult): Effect =>
  'outcome' in tool ? 'read' : tool.delegates ? 'write' : tool.effect;

function definitionFor({ name, version }: AcceptedTask, { workflows }: Deployed): WorkflowVersion {
  if (name === DIRECT_CALL.name) return DIRECT_CALL;
  const definition = workflows.get(name)?.versions.find((each) => isSameVersion(each.version, version));
  if (definition) return definition;
  const which = version === undefined ? 'without a version' : `in version ${version}`;
  throw new Halt({
    status: 'stopped',
    error: {
      code: 'workflow_missing',
      message: `This run follows the workflow "${name}" ${which}, which is not in this config.`,
      hint: 'List it under `workflows`, beside any newer version, and resume the run.',
    },
  });
}

function problemOf(error: unknown): Problem {
  const { code = 'workflow_failed', hint = 'Mend the cause, then resume the run: finished steps do not run again.' } =
    error instanceof LongreinError ? error : {};
  return { code, message: messageOf(error), hint };
}

/** Turns a workflow's code into commands. The code runs from the top, and finished steps answer from the journal. */
export class WorkflowProducer implements Producer {
  readonly #scope: RunScope;
  readonly #workflow: WorkflowVersion;
  readonly #replay: WorkflowReplay;
  readonly #steps: Steps;
  #started = false;
  #thrown: Problem | undefined;
  #ending: Ending | undefined;
  #isUndoing = false;

  constructor(scope: RunScope, deployed: Deployed) {
    this.#scope = scope;
    this.#workflow = definitionFor(scope.run.task, deployed);
    this.#replay = new WorkflowReplay(scope);
    this.#steps = new Steps(scope, this.#replay, deployed);
  }

  async prepare(): Promise<void> {}

  readInput(input: unknown): Promise<unknown> {
    return readInput(this.#workflow, input);
  }

  next(busy: ReadonlySet<string>): Command {
    const { session, run } = this.#scope;
    const replay = this.#replay;
    if (!this.#started) return MODEL;
    if (replay.fault) return busy.size > 0 ? WAIT_FOR_WORK : finish(replay.fault);
    let held = false;
    for (const call of run.calls) {
      const step = busy.has(call.id) ? undefined : replay.stepAt(call.name);
      if (!step) continue;
      if (this.#isCalledOff(call)) {
        this.#scope.append({ type: 'tool.finished', callId: call.id, result: CALLED_OFF });
        return this.next(busy);
      }
      if (call.phase !== 'held' && !isHeld(session.state, call, effectOf(step.toolFor(call))))
        return { type: 'call', call };
      held = true;
    }
    if (!replay.isAtRest || busy.size > 0) return WAIT_FOR_WORK;
    return this.#nextAtRest(held);
  }

  /** After a cancellation, a step is taken further only to learn whether it has happened. */
  #isCalledOff(call: CallState): boolean {
    const { session, run } = this.#scope;
    if (!session.state.flow.calledOff?.has(call.name) || run.children.has(call.id)) return false;
    return call.phase === 'proposed' || (call.phase === 'ready' && !isOutcomeUnknown(call));
  }

  /** Nothing is in flight, and the code has had every result. */
  #nextAtRest(held: boolean): Command {
    const { flow } = this.#scope.session.state;
    const missing = this.#replay.findMissingStep();
    if (this.#thrown && !flow.unwinding) {
      if (missing || !this.#steps.hasWorkToUndo) return finish({ status: 'failed', error: this.#thrown });
      this.#scope.append({ type: 'workflow.unwinding', error: this.#thrown });
    }
    if (missing) return held || this.#steps.isClosed ? finish(missing) : WAIT_FOR_WORK;
    if (flow.unwinding && !this.#isUndoing) return this.#compensate(flow.unwinding);
    if (this.#ending) return finish(this.#ending);
    return held && (this.#isUndoing || !this.#steps.isClosed) ? PAUSE : WAIT_FOR_WORK;
  }

  /** The code's open steps are withdrawn or seen to their end first, since they too may need undoing. */
  #compensate(error: Problem): Command {
    const { session, run } = this.#scope;
    const open = run.calls.filter((call) => session.state.flow.steps.has(call.name));
    const needless = [...session.state.waits.values()].filter(({ kind, callId }) =>
      open.some(
        ({ id, effect }) => id === callId && (WITHDRAWABLE.has(kind) || (kind === 'callback' && effect === 'read')),
      ),
    );
    for (const { id: waitId, runId } of needless)
      session.append({ type: 'wait.closed', runId, waitId, verdict: { action: 'expire', by: 'clock' } });
    if (needless.length > 0) return this.next(new Set());
    if (open.length > 0) return PAUSE;

    this.#isUndoing = true;
    this.#ending = undefined;
    void this.#steps.undo().then(({ undone, kept }) => {
      const told = [error.message];
      if (undone.length > 0) told.push(`Undone: ${undone.join(', ')}.`);
      if (kept.length > 0) told.push(`Not undone: ${kept.join(', ')}.`);
      const problem = { code: error.code, message: told.join(' ') };
      const hint = 'This run has been compensated and cannot go on. Mend the cause and start a new one.';
      this.#ending = session.state.flow.calledOff
        ? { status: 'cancelled', error: problem }
        : { status: 'failed', error: { ...problem, hint } };
      session.wake();
    });
    return WAIT_FOR_WORK;
  }

  /** Starts the code and leaves it running beside the driver. */
  async think(): Promise<void> {
    this.#started = true;
    void this.#runCode().then(() => this.#scope.session.wake());
  }

  toolFor(call: CallState): Tool | CallResult {
    const step = this.#replay.stepAt(call.name);
    return step?.toolFor(call) ?? { outcome: 'invalid', content: 'The code no longer has this step.' };
  }

  async #runCode(): Promise<void> {
    const { run, session } = this.#scope;
    let value: unknown;
    try {
      value = await this.#workflow.run(this.#steps.flow, copyData(run.input) as never);
    } catch (error) {
      this.#thrown = problemOf(error);
      this.#replay.dropFresh();
    }
    this.#steps.isClosed = true;
    if (this.#thrown || session.state.flow.unwinding) return;
    this.#ending = await this.#render(value).catch((error: unknown): Ending =>
      error instanceof Halt ? error.ending : { status: 'failed', error: problemOf(error) },
    );
  }

  async #render(value: unknown): Promise<Ending> {
    const { context, services, stopping } = this.#scope;
    const excess = findExcess(value);
    if (excess) throw new Error(`What the workflow returns is ${excess}.`);
    const subject = { text: typeof value === 'string' ? value : '', output: toStorable(value), final: true };
    const shown = unlessRefused(await services.hooks.guard('beforeResponseRender', subject, context, stopping));
    // Text is the output, so a hook that masks the one must not leave the other in the clear.
    const output = typeof value === 'string' && shown.output === value ? shown.text : toStorable(shown.output);
    return { status: 'completed', text: shown.text, output };
  }
}
