import { LRUCache } from 'lru-cache';
import { toText } from '../../base/json.ts';
import { lazily } from '../../base/lazy.ts';
import type { LogEntry } from '../../base/log.ts';
import type { AcceptedTask, CallResult, Child, Ending, JournalEvent, CallState } from '../../kernel/runtime/events.ts';
import type { Answer, Question, Admitted } from '../../kernel/runtime/middleware.ts';
import type { RunScope, Middleware } from '../../kernel/runtime/scope.ts';
import type { Session } from '../../kernel/runtime/session.ts';
import type { Tool } from '../../tools/tool.ts';
import { noteArguments, noteResult } from './calls.ts';
import { type MaskingState, type MaskingEvent, maskingEvents, valuesIn } from './events.ts';
import { getsMasked, keep, type Masker } from './masker.ts';
import { RequestMasking } from './requests.ts';
import { Vault } from './vault.ts';

const MOST_RUNS_UNDER_WAY = 10_000;
const DEEPEST_CAUSE = 4;

const loadReveal = lazily(() => import('./reveal.ts'));

export class MaskingMiddleware implements Middleware {
  readonly #masker: Masker;
  readonly #requests: RequestMasking;
  /** For logs and live events, which know only their run. It does not keep a session's values alive. */
  readonly #underWay = new LRUCache<string, WeakRef<MaskingState>>({
    maxSize: MOST_RUNS_UNDER_WAY,
    sizeCalculation: () => 1,
  });

  constructor(masker: Masker) {
    this.#masker = masker;
    this.#requests = new RequestMasking(masker);
  }

  stateOf(runId: string | undefined): MaskingState | undefined {
    return runId === undefined ? undefined : this.#underWay.get(runId)?.deref();
  }

  observe({ state }: Session, { type }: JournalEvent<MaskingEvent>): void {
    const [values, { run }] = [maskingEvents.of(state), state];
    if (
      values.masked.length === 0 ||
      !run ||
      (!type.startsWith('run.') && !type.startsWith('wait.') && type !== 'pii.masked')
    )
      return;
    this.#underWay.set(run.task.runId, new WeakRef(values));
  }

  async input(scope: RunScope, input: unknown): Promise<unknown> {
    const { parent, input: given } = scope.run.task;
    // What a hook has added is not the user's own.
    if (!parent) this.#masker.forModel(scope, given, 'user', true);
    else await this.#adopt(scope, parent.sessionId, toText(input));
    return input;
  }

  ask(scope: RunScope, question: Question, next: (question: Question) => Promise<Answer>): Promise<Answer> {
    return this.#requests.ask(scope, question, next);
  }

  arguments(scope: RunScope, call: CallState, tool: Tool, text: string): string | Promise<string | CallResult> {
    const mayHoldPlaceholder = text.includes('#') || text.includes('\\u0023');
    if (!mayHoldPlaceholder || tool.keepsPlaceholders || tool.delegates || scope.run.task.kind === 'workflow')
      return text;
    return loadReveal().then(({ revealArguments }) => revealArguments(this.#masker, scope, call, tool, text));
  }

  admit(scope: RunScope, call: CallState, admitted: Admitted): Admitted | Promise<Admitted | CallResult> {
    noteArguments(this.#masker, scope, call, admitted);
    if (!getsMasked(admitted.tool)) return admitted;
    return loadReveal().then(({ maskOutgoing }) => maskOutgoing(this.#masker, scope, admitted));
  }

  /** Called by the guardrails' middleware, since this one comes after a large result has been set aside. */
  noteResult(scope: RunScope, call: CallState, tools: readonly Tool[], given: CallResult): CallResult {
    const { result, isClean } = noteResult(this.#masker, scope, call, tools, given);
    if (isClean) this.#requests.noteClean(scope, result.content);
    return result;
  }

  callFields(scope: RunScope) {
    return { mask: (text: string) => this.#masker.forModel(scope, text) };
  }

  /** A child's task is stored with placeholders, whose values it takes from its parent. */
  delegate(scope: RunScope, task: AcceptedTask): void {
    task.input = this.#masker.forModel(scope, task.input);
  }

  childEnded(scope: RunScope, { sessionId }: Child): Promise<void> {
    return this.#adopt(scope, sessionId);
  }

  show<T>({ state }: Session, value: T): T {
    return this.#masker.forPeople(value, maskingEvents.of(state));
  }

  restore<T>({ state }: Session, value: T): T {
    return this.#masker.restore(value, maskingEvents.of(state));
  }

  ending({ session, run }: RunScope, ending: Ending): Ending {
    if (ending.error) return { ...ending, error: this.show(session, ending.error) };
    if (ending.output === undefined || run.task.kind !== 'agent') return ending;
    return { ...ending, output: this.#masker.undoRestore(ending.output, run.text, maskingEvents.of(session.state)) };
  }

  maskEntry(entry: LogEntry): LogEntry {
    const state = this.stateOf(entry.runId);
    const message = this.#masker.forPeople(entry.message, state);
    return { ...entry, message, ...('error' in entry && { error: this.#maskError(entry.error, state, 0) }) };
  }

  /** An error can carry anything, such as a whole request. So a log gets its name, code, message, stack and cause only. */
  #maskError(error: unknown, state: MaskingState | undefined, depth: number): unknown {
    const mask = (text: string): string => this.#masker.forPeople(text, state);
    if (!(error instanceof Error)) return error === undefined ? error : mask(String(error as string));
    const hasCause = error.cause !== undefined && depth < DEEPEST_CAUSE;
    const copy = new Error(
      mask(error.message),
      hasCause ? { cause: this.#maskError(error.cause, state, depth + 1) } : {},
    );
    Object.defineProperty(copy, 'name', { value: error.name });
    return Object.assign(copy, { stack: error.stack && mask(error.stack) }, 'code' in error && { code: error.code });
  }

  /** Takes over another session's values: those that `text` names, or else all. */
  async #adopt(scope: RunScope, sessionId: string, text?: string): Promise<void> {
    const named = text === undefined ? undefined : this.#masker.scanner.placeholdersIn(text);
    if (named?.length === 0) return;
    const theirs = Vault.of(valuesIn(await scope.services.records.state(sessionId)))?.byPlaceholder;
    if (theirs) keep(scope, named ? [...new Set(named)].flatMap((each) => theirs.get(each) ?? []) : theirs.values());
  }
}
