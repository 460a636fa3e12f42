// Stands between the runtime and the user's tools: it injects one fault, and counts what each call really does.
import { messageOf, ToolError } from '../../base/errors.ts';
import type { CallState } from '../../kernel/runtime/events.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Reconciliation, Tool } from '../../tools/tool.ts';

/** `at` is a call's place, or the number of a commit. */
export type Fault =
  | { kind: 'none' | 'second-session' }
  | { kind: 'crash-before' | 'crash-after'; at: number }
  | { kind: 'lost-reply' | 'lost-request' | 'late' | 'refusal'; at: string };

/** What became of one call, over all its tries. */
export type Observed = {
  /** The tool, or the key of a function's step. */
  name: string;
  effect: Tool['effect'];
  hasOnce: boolean;
  /** The key of the workflow's step. */
  step?: string;
  isCompensation: boolean;
  isUndoable: boolean;
  /** By how much its tries have changed the count of effects. */
  changes: number;
  returned?: { value: unknown };
  /** Why its latest try threw. */
  error?: string;
  actedAndDeniedIt?: true;
  /** What `reconcile` said, and whether a try had landed by then. */
  checks: { said: boolean | string; hadLanded: boolean; changes: number }[];
};

export const hasLanded = ({ returned, changes }: Observed): boolean => returned !== undefined || changes !== 0;

export class Probe {
  /** By place: the same call has the same one in every trial. */
  readonly calls = new Map<string, Observed>();
  /** By run and call id, for the waits that name them. */
  readonly byId = new Map<string, Observed>();
  latestDeadlineMs = 0;
  readonly #count: () => Promise<number>;
  readonly #fault: Fault;
  #hasStruck = false;
  #turn: Promise<unknown> = Promise.resolve();
  #stillOnItsWay: (() => Promise<unknown>) | undefined;

  constructor(count: () => Promise<number>, fault: Fault) {
    this.#count = count;
    this.#fault = fault;
  }

  wrap(scope: RunScope, call: CallState, tool: Tool, mayAct: () => boolean): Tool {
    if (tool.delegates || (tool.effect === 'read' && this.#fault.kind !== 'none')) return tool;
    const { run, session } = scope;
    const isStep = run.task.kind === 'workflow';
    const place = [run.task.parent?.callId, isStep ? call.name : call.ordinal, tool.name].join('/');
    const seen = (): Observed => {
      const { unwinding, steps, undoable } = session.state.flow;
      const observed = this.calls.get(place) ?? {
        name: tool.name,
        effect: tool.effect,
        hasOnce: Boolean(tool.once?.length),
        step: isStep ? call.name : undefined,
        isCompensation: isStep && unwinding !== undefined && !steps.has(call.name),
        isUndoable: undoable?.includes(call.name) ?? false,
        changes: 0,
        checks: [],
      };
      this.calls.set(place, observed);
      this.byId.set(`${run.task.runId}/${call.id}`, observed);
      return observed;
    };
    const { reconcile } = tool;
    return {
      ...tool,
      retry: { ...tool.retry, delayMs: 0 },
      execute: async (args, context) => {
        const [observed, fault] = [seen(), this.#faultAt(place)];
        this.latestDeadlineMs = Math.max(this.latestDeadlineMs, context.deadlineMs);
        if (!mayAct()) throw new Error('The process has died.');
        if (fault === 'refusal') throw new ToolError('The drill has refused this call.');
        if (fault === 'late') {
          // It has left, so its signal no longer stops it. A receiver can still see that its deadline has passed.
          const past = { deadlineMs: { value: Date.now() - 1 }, signal: { value: new AbortController().signal } };
          const late = new Proxy(context, {
            get: (own, key) => Reflect.get(past, key)?.value ?? Reflect.get(own, key),
          });
          this.#stillOnItsWay = () => this.#try(observed, () => tool.execute(args, late));
        }
        if (fault === 'late' || fault === 'lost-request') throw new Error('The drill has held this request back.');
        const value = await this.#try(observed, () => tool.execute(args, context));
        if (fault === 'lost-reply') throw new Error('The drill has dropped the reply.');
        return value;
      },
      reconcile: reconcile && ((args, context) => this.#check(seen(), async () => reconcile(args, context))),
    };
  }

  /** Lets the calls in flight end, and then the late one arrive. */
  async settle(): Promise<void> {
    await this.idle();
    await this.#stillOnItsWay?.().catch(() => {});
  }

  async idle(): Promise<void> {
    await this.#turn;
  }

  /** A refusal meets every try, and any other fault only the first. */
  #faultAt(place: string): Fault['kind'] | undefined {
    const fault = this.#fault;
    if (!('at' in fault) || fault.at !== place || (this.#hasStruck && fault.kind !== 'refusal')) return undefined;
    this.#hasStruck = true;
    return fault.kind;
  }

  /** One at a time, so that a change of the count has one cause. */
  #measure<T>(work: () => T, note: (changes: number) => void): Promise<Awaited<T>> {
    const measured = this.#turn.then(async (): Promise<Awaited<T>> => {
      const before = await this.#count();
      try {
        return await work();
      } finally {
        note((await this.#count()) - before);
      }
    });
    this.#turn = measured.catch(() => {});
    return measured;
  }

  async #try(observed: Observed, execute: () => unknown): Promise<unknown> {
    const before = observed.changes;
    try {
      const value = await this.#measure(execute, (changes) => (observed.changes += changes));
      [observed.returned, observed.error] = [{ value }, undefined];
      return value;
    } catch (error) {
      observed.error = messageOf(error);
      if (error instanceof ToolError && observed.changes !== before) observed.actedAndDeniedIt = true;
      throw error;
    }
  }

  async #check(observed: Observed, reconcile: () => Promise<Reconciliation>): Promise<Reconciliation> {
    await this.idle();
    const check: Observed['checks'][number] = { said: '', hadLanded: hasLanded(observed), changes: 0 };
    observed.checks.push(check);
    try {
      const answer = await this.#measure(reconcile, (changes) => (check.changes = changes));
      check.said = typeof answer?.happened === 'boolean' ? answer.happened : 'it gave no { happened: true or false }';
      return answer;
    } catch (error) {
      check.said = messageOf(error);
      throw error;
    }
  }
}
