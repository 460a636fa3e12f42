import { problemOf } from '../../base/errors.ts';
import type { CallResult, Ending } from '../runtime/events.ts';
import { Halt, type RunScope } from '../runtime/scope.ts';
import { callIdOf, innerCallIdOf, isFailure } from '../runtime/state.ts';
import { misuse, type Step } from './step.ts';

type Awaited<Asked> = { key: string; step: Asked; settle(result: CallResult): void };

/** What the journal has of the code's steps. */
export type StepLog = {
  /** The call of the program that takes them. Without one, they are the run's own. */
  parent?: string;
  /** By key, what each step is. */
  proposed: Iterable<readonly [string, string]>;
  /** In the order in which they finished. It is the same map each time, and it only grows. */
  results(): ReadonlyMap<string, CallResult>;
};

// The driver looks through all open calls for each command, so further steps wait for a free place.
const MOST_OPEN_STEPS = 500;

const changed = (problem: string): Halt =>
  new Halt({
    status: 'stopped',
    error: {
      code: 'workflow_changed',
      message: `The workflow's code no longer matches this run's journal: ${problem}.`,
      hint:
        'Restore the code and resume the run. Give changed code a new `version` beside the old one, ' +
        'and get all that varies, such as the time, from a step.',
    },
  });

/** Without the digest of its arguments. */
const kindOf = (what: string): string => what.split('\n', 1)[0] ?? '';

/**
 * Matches the steps that the code asks for with the journal's, by key. Results are handed over one at a time and in
 * the journal's order, each once the code has come to rest, so that a `Promise.race` has the same winner every time.
 */
export class WorkflowReplay<Asked extends Omit<Step, 'toolFor'> = Step> {
  /** Why the code may not go on. */
  fault: Ending | undefined;
  readonly #scope: RunScope;
  readonly #log: StepLog;
  readonly #usedKeys = new Set<string>();
  readonly #awaited = new Map<string, Awaited<Asked>>();
  /** Steps that the journal does not have yet. */
  readonly #fresh = new Set<Awaited<Asked>>();
  /** The journal's steps that the code has not yet asked for. */
  readonly #unclaimed: Map<string, string>;
  /** Keys in the order in which their steps finished. All before `#handedOver` have reached the code. */
  readonly #finished: string[] = [];
  #handedOver = 0;
  readonly #finishing: Iterator<string>;
  #hasTurnPending = false;

  constructor(
    scope: RunScope,
    log: StepLog = { proposed: scope.session.state.flow.steps, results: () => scope.run.stepResults },
  ) {
    this.#scope = scope;
    this.#log = log;
    this.#unclaimed = new Map(log.proposed);
    this.#finishing = log.results().keys();
  }

  /** Whether the code has had all results so far, and its new steps have been proposed. */
  get isAtRest(): boolean {
    if (this.#finished.length < this.#log.results().size) this.#takeTurnSoon();
    return !this.#hasTurnPending;
  }

  stepAt(key: string): Asked | undefined {
    return this.#awaited.get(key)?.step;
  }

  has(key: string): boolean {
    return (
      this.#log.results().has(key) || this.#scope.run.calls.some((call) => (call.parent?.key ?? call.name) === key)
    );
  }

  /** A run that pauses leaves this promise pending for good. Waiting is a state in the journal, never an exception. */
  ask(key: string, step: Asked): Promise<CallResult> {
    if (this.#usedKeys.has(key))
      throw misuse(key, 'is used twice', 'Give each step its own key; in a loop, add the index.');
    const was = this.#unclaimed.get(key);
    if (was !== undefined && was !== step.what && !step.alsoKnownAs?.includes(was)) {
      const [before, now] = [kindOf(was), kindOf(step.what)];
      const change = before === now ? 'now has other arguments' : `was ${before}, and is now ${now}`;
      throw changed(`the step "${key}" ${change}`);
    }
    this.#usedKeys.add(key);
    return new Promise((settle) => {
      const awaited = { key, step, settle };
      this.#awaited.set(key, awaited);
      if (!this.#unclaimed.delete(key) && !this.has(key)) this.#fresh.add(awaited);
      this.#takeTurnSoon();
    });
  }

  /** Steps that have not been proposed never will be. */
  dropFresh(): void {
    this.#fresh.clear();
  }

  stop(ending: Ending): void {
    this.fault ??= ending;
    this.#scope.session.wake();
  }

  /** The fault of code that has ended or waits, and has left out a step of the journal. */
  findMissingStep(): Ending | undefined {
    const [missing] = this.#unclaimed.keys();
    if (missing === undefined) return undefined;
    const [instead] = this.#fresh;
    const further = instead ? `, and asks for the new step "${instead.key}"` : '';
    return changed(`it does not reach the step "${missing}"${further}`).ending;
  }

  #takeTurnSoon(): void {
    if (this.#hasTurnPending) return;
    this.#hasTurnPending = true;
    // A tick that is queued from a microtask comes after all microtasks, and still before the next commit.
    queueMicrotask(() => process.nextTick(this.#takeTurn));
  }

  readonly #takeTurn = (): void => {
    const { session, hasEnded } = this.#scope;
    this.#hasTurnPending = false;
    if (hasEnded || !session.isWritable) return;
    if (this.#collectFinished().some(isFailure)) return this.#takeTurnOnceCommitted();
    if (!this.fault && this.#handOverNext()) return this.#takeTurnSoon();
    try {
      if (!this.fault) this.#proposeFresh();
    } catch (error) {
      this.stop(error instanceof Halt ? error.ending : { status: 'failed', error: problemOf(error) });
    }
    session.wake();
  };

  /** Returns the results that have come since the last turn. */
  #collectFinished(): CallResult[] {
    const stepResults = this.#log.results();
    const known = this.#finished.length;
    // The iterator is never run to its end, so it sees what is added later.
    while (this.#finished.length < stepResults.size) this.#finished.push(this.#finishing.next().value as string);
    return this.#finished.slice(known).map((key) => stepResults.get(key)!);
  }

  /** The code must not hear that a step did not happen while a crash could still let the next owner run it. */
  #takeTurnOnceCommitted(): void {
    this.#hasTurnPending = true;
    const goOn = (): void => {
      this.#hasTurnPending = false;
      this.#takeTurnSoon();
    };
    // A commit that fails ends the driver.
    this.#scope.session.committed().then(goOn, () => {});
  }

  #handOverNext(): boolean {
    const stepResults = this.#log.results();
    for (let at = this.#handedOver; at < this.#finished.length; at++) {
      const key = this.#finished[at]!;
      const awaited = this.#awaited.get(key);
      if (at === this.#handedOver && this.#usedKeys.has(key)) this.#handedOver++;
      // A program runs in another thread, so its request for this step may be on its way, and no later result may pass.
      if (!awaited && this.#log.parent && !this.#usedKeys.has(key)) return false;
      if (!awaited) continue;
      this.#awaited.delete(key);
      awaited.settle(stepResults.get(key)!);
      return true;
    }
    return false;
  }

  #proposeFresh(): void {
    const { session, run } = this.#scope;
    if (run.halt) return;
    for (const awaited of this.#fresh) {
      if (run.calls.length >= MOST_OPEN_STEPS && this.#unclaimed.size === 0) return;
      const { key, step } = awaited;
      const proposal = step.propose();
      // It may be a finished write under a new name.
      const missing = proposal.effect === 'read' ? undefined : this.findMissingStep();
      if (missing) return this.stop(missing);
      this.#fresh.delete(awaited);
      const { parent } = this.#log;
      const callId = parent ? innerCallIdOf(parent, key) : callIdOf(session.state.callsNumbered + 1);
      session.append({
        type: 'step.proposed',
        callId,
        key,
        what: step.what,
        undoable: step.undoable,
        parent,
        ...proposal,
      });
    }
  }
}
