// The session's exact variables: set by tools, or pinned by the model.
import { LongreinError, ToolError } from '../../base/errors.ts';
import { toJson } from '../../base/json.ts';
import { estimateTokens } from '../../base/messages/tokens.ts';
import { section } from '../../base/sections.ts';
import { ownTool, textSpec } from '../../kernel/agents/own-tool.ts';
import { unlessDropped } from '../../kernel/runtime/call/early-read.ts';
import type { CallState } from '../../kernel/runtime/events.ts';
import { restoreValues, type RunScope } from '../../kernel/runtime/scope.ts';
import type { SessionVariables, Tool } from '../../tools/tool.ts';
import { type ContextState, contextEvents } from './events.ts';

const LONGEST_KEY = 100;
const LARGEST_STATE = 64_000;

const lineOf = (key: string, json = '(deleted)'): string => `${JSON.stringify(key)} = ${json}`;

function showLines(variables: string[], pins: string[]): string {
  const parts = [
    ...(variables.length > 0 ? ['Exact values that tools have set:', ...variables] : []),
    ...(pins.length > 0 ? ['What you have pinned:', ...pins] : []),
  ];
  return parts.length > 0 ? section('session_state', parts.join('\n')) : '';
}

/** All of it, or nothing if it is empty. */
export const showState = ({ variables, pins }: Pick<ContextState, 'variables' | 'pins'>): string =>
  showLines(
    Array.from(variables, ([key, json]) => lineOf(key, json)),
    Array.from(pins, ([key, text]) => lineOf(key, JSON.stringify(text))),
  );

/** Changes go at the end of the history, so that the request's front stays as it is. */
export function showChanges(scope: RunScope): void {
  const { unshown, variables } = contextEvents.of(scope.session.state);
  if (unshown.size === 0) return;
  const lines = Array.from(unshown, (key) => lineOf(key, variables.get(key)));
  contextEvents.append(scope, { type: 'state.shown', note: showLines(lines, []) });
}

/** `call.state`. */
export class Variables implements SessionVariables {
  readonly #scope: RunScope;
  readonly #call: CallState;
  /** What an early read has set, and the session does not have yet. */
  #unsaved: Map<string, string | undefined> | undefined;

  constructor(scope: RunScope, call: CallState) {
    this.#scope = scope;
    this.#call = call;
  }

  get #variables(): ReadonlyMap<string, string | undefined> {
    const { variables } = contextEvents.of(this.#scope.session.state);
    return this.#unsaved?.size ? new Map([...variables, ...this.#unsaved]) : variables;
  }

  get<Value = unknown>(key: string): Value | undefined {
    const json = this.#variables.get(key);
    return json === undefined ? undefined : (JSON.parse(json) as Value);
  }

  all(): Record<string, unknown> {
    return Object.fromEntries([...this.#variables].flatMap(([key, json]) => (json ? [[key, JSON.parse(json)]] : [])));
  }

  pinned(): Record<string, string> {
    const pins = Object.fromEntries(contextEvents.of(this.#scope.session.state).pins);
    return restoreValues(this.#scope, pins);
  }

  set(key: string, value: unknown): void {
    const variables = this.#variables;
    if (typeof key !== 'string' || key === '' || key.length > LONGEST_KEY) {
      const problem = `A key of the session's state is not text of 1 to ${LONGEST_KEY} characters.`;
      throw new LongreinError('invalid_state', problem, "Use a name such as 'cart'.");
    }
    const json = value === undefined ? undefined : toJson(value);
    if (json === variables.get(key)) return;
    const others = variables
      .entries()
      .reduce((sum, [name, own]) => sum + (name === key ? 0 : name.length + (own?.length ?? 0)), 0);
    if (others + key.length + (json?.length ?? 0) > LARGEST_STATE) {
      const problem = `With "${key}", the session's state would be over ${LARGEST_STATE} characters long.`;
      throw new LongreinError(
        'state_too_large',
        problem,
        'Store large values with `call.artifacts.put`, and keep their id.',
      );
    }
    (this.#unsaved ??= new Map()).set(key, json);
    unlessDropped(this.#call, () => this.#save(key, json));
  }

  #save(key: string, json: string | undefined): void {
    const { session, services, context } = this.#scope;
    this.#unsaved?.delete(key);
    if (session.isWritable && !this.#scope.hasEnded)
      return contextEvents.append(this.#scope, { type: 'state.set', key, json });
    const message = `"${key}" was set after its run had left this process, and is dropped.`;
    services.log({ level: 'warn', code: 'state_dropped', message, runId: context.id });
  }

  delete(key: string): void {
    this.set(key, undefined);
  }
}

const UNPIN = 'none';

const PIN = textSpec(
  'pin',
  'Keeps a constraint, preference or fact word for word for the rest of this conversation, whose older parts are summarised as it grows. Pin what must not be forgotten.',
  {
    key: { description: 'A short name. Pinning it again replaces the value.' },
    value: { description: `The exact text, or "${UNPIN}" to unpin.` },
  },
);

/** `mostTokens` bounds all pins together, since nothing ever shortens them. */
export function pinTool(scope: RunScope, mostTokens: number): Tool {
  const tool = ownTool<'key' | 'value'>(PIN, ({ key, value }) => {
    const text = value === UNPIN ? undefined : value;
    const pins = new Map(contextEvents.of(scope.session.state).pins).set(key, value);
    if (text !== undefined && estimateTokens(showState({ variables: new Map(), pins })) > mostTokens)
      throw new ToolError('Not pinned: there is no room. Make it shorter, or unpin what no longer holds.');
    contextEvents.append(scope, { type: 'state.pinned', key, text });
    return text === undefined ? 'Unpinned.' : 'Pinned.';
  });
  return { ...tool, keepsPlaceholders: true };
}
