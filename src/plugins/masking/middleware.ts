import { LRUCache } from 'lru-cache';
import { LongreinError } from '../../base/errors.ts';
import { giveWay } from '../../base/give-way.ts';
import { mapTexts, toText } from '../../base/json.ts';
import { lazily } from '../../base/lazy.ts';
import type { LogEntry } from '../../base/log.ts';
import type { AcceptedTask, CallResult, Child, Ending, JournalEvent, CallState } from '../../kernel/runtime/events.ts';
import type { Answer, Question, Admitted, PlanDraft } from '../../kernel/runtime/middleware.ts';
import type { RunScope, Middleware } from '../../kernel/runtime/scope.ts';
import type { Session } from '../../kernel/runtime/session.ts';
import type { Tool } from '../../tools/tool.ts';
import { noteArguments, noteResult } from './calls.ts';
import { type MaskedValue, type MaskingState, type MaskingEvent, maskingEvents, valuesIn } from './events.ts';
import { keep, type Masker, vaultOf } from './masker.ts';
import { isGuarded, NOT_THE_USERS, runsModelCode } from './policy.ts';
import { RequestMasking } from './requests.ts';
import { isShortForm, SHORT_FORM, swapBack } from './swap-back.ts';
import { Vault } from './vault.ts';

const MOST_RUNS_UNDER_WAY = 10_000;
/** Their placeholders alone would fill most models' windows, and a request is masked in one go. */
const MOST_VALUES_FOR_MODEL = 50_000;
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

  async input(scope: RunScope, input: unknown, { kind, parent, input: given }: AcceptedTask): Promise<unknown> {
    // What a hook has added is not the user's own.
    if (scope.session.isLarge) await this.#noteLarge(scope, given, kind === 'agent' && input === given);
    else this.#masker.noteOwn(scope, given);
    if (!parent) return input;
    const text = toText(input);
    const named = new Set(this.#masker.scanner.placeholdersIn(text));
    // A workflow is given real values, and a marked one has no form by which to find it again.
    if (kind === 'workflow') await this.#adopt(scope, parent.sessionId, ({ value }) => text.includes(value));
    else if (named.size > 0) await this.#adopt(scope, parent.sessionId, ({ placeholder }) => named.has(placeholder));
    return input;
  }

  async #noteLarge(scope: RunScope, input: unknown, isForModel: boolean): Promise<void> {
    for (const count of this.#masker.noteOwnInParts(scope, input)) {
      if (isForModel && count > MOST_VALUES_FOR_MODEL) {
        const problem = `The input holds over ${MOST_VALUES_FOR_MODEL.toLocaleString('en')} sensitive values.`;
        throw new LongreinError(
          'invalid_task',
          problem,
          'Give the data to a workflow, or let a tool read it in parts.',
        );
      }
      await giveWay();
      scope.stopping.throwIfAborted();
    }
  }

  plan(scope: RunScope, draft: PlanDraft): PlanDraft {
    for (const text of draft.staticTexts ?? []) this.#masker.notePublic(scope, text);
    return draft;
  }

  ask(scope: RunScope, question: Question, next: (question: Question) => Promise<Answer>): Promise<Answer> {
    return this.#requests.ask(scope, question, next);
  }

  arguments(scope: RunScope, call: CallState, tool: Tool, text: string): string | Promise<string | CallResult> {
    const mayHoldPlaceholder = vaultOf(scope) || text.includes('#') || text.includes('\\u0023');
    const keepsThem = tool.keepsPlaceholders || (runsModelCode(tool) && !isGuarded(tool));
    if (!mayHoldPlaceholder || keepsThem || scope.run.task.kind === 'workflow') return text;
    return loadReveal().then(({ revealArguments }) => revealArguments(this.#masker, scope, call, tool, text));
  }

  admit(scope: RunScope, call: CallState, admitted: Admitted): Admitted | Promise<Admitted | CallResult> {
    noteArguments(this.#masker, scope, call, admitted);
    if (!isGuarded(admitted.tool)) return admitted;
    return loadReveal().then(({ checkOutgoing }) => checkOutgoing(this.#masker, scope, call, admitted));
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
    // A workflow is code, and works with real values.
    if (task.kind === 'agent') task.input = this.#masker.forModel(scope, task.input);
  }

  childEnded(scope: RunScope, { sessionId }: Child): Promise<void> {
    return this.#adopt(scope, sessionId);
  }

  show<T>({ state }: Pick<Session, 'state'>, value: T, reader?: 'owner'): T {
    return this.#masker[reader ? 'forOwner' : 'forPeople'](value, maskingEvents.of(state));
  }

  restore<T>({ state }: Session, value: T, refuse?: (issue: string) => void): T {
    const values = maskingEvents.of(state);
    if (!refuse) return this.#masker.restore(value, values);
    const vault = Vault.of(values);
    // A child's output goes to its parent, and not to the user.
    const objectTo = ({ typed }: MaskedValue) => (typed || state.run?.task.parent ? undefined : NOT_THE_USERS);
    return mapTexts(value, (written, path) => {
      const { text, fault } = isShortForm(written, vault)
        ? { text: written, fault: SHORT_FORM }
        : swapBack(this.#masker.scanner, vault, written, objectTo);
      if (fault) refuse(`the placeholder${path.length > 0 ? ` in "${path.join('.')}"` : ''} ${fault}`);
      return text;
    });
  }

  ending(scope: RunScope, ending: Ending): Ending {
    const { session, run } = scope;
    if (ending.error) return { ...ending, error: this.show(session, ending.error) };
    if (ending.output === undefined || run.task.kind !== 'agent') return ending;
    const output = this.#masker.undoRestore(ending.output, run.text, maskingEvents.of(session.state));
    // A child's may hold values that its user may not see, and its schema may have spelt them another way.
    return { ...ending, output: run.task.parent ? this.#masker.forModel(scope, output, 'model') : output };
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
  async #adopt(scope: RunScope, sessionId: string, isWanted = (_: MaskedValue) => true): Promise<void> {
    const theirs = Vault.of(valuesIn(await scope.services.records.state(sessionId)))?.byPlaceholder;
    if (theirs) keep(scope, theirs.values().filter(isWanted));
  }
}
