// Where a value came from.
import { endsIn, mapFields } from '../../base/field-paths.ts';
import { parseVerbatim, toText } from '../../base/json.ts';
import { restoreValues, type RunScope } from '../../kernel/runtime/scope.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import type { Tool } from '../../tools/tool.ts';
import { contextEvents } from '../context/events.ts';
import { maskingEvents } from '../masking/events.ts';
import { withoutNotes } from '../memory/store/note.ts';
import { provenanceEvents, type Told } from './events.ts';
import type { Argument } from './identifiers.ts';
import { holds, mentions, Searchable, searchable } from './matching.ts';

/** `isInput`: it came with the task. */
export type Source = { name: string; isTrusted: boolean; isInput?: boolean };

const MEMORY_SEARCHES = new Set(['search_memory', 'search_knowledge']);
const NOTHING = new Searchable('');

/** A text that is not JSON has no fields to tell apart, so all of it is outside text. */
function withoutFields(text: string, fields: readonly string[]): string {
  const data = /^\s*[[{]/.test(text) ? parseVerbatim(text) : undefined;
  const isMarked = (path: readonly string[]): boolean => fields.some((field) => endsIn(field, path));
  return data === undefined ? '' : JSON.stringify(mapFields(data, isMarked, () => undefined));
}

const wholeOf = (told: Told): Searchable => searchable(told, () => told.text);

const parts = new WeakMap<Told, { mark: unknown; part: Searchable }>();

/** The part of a text that nobody outside has written. */
function trustedPart(tools: ToolRegistry, told: Told): Searchable {
  const cut = (mark: unknown, make: () => string): Searchable => {
    if (parts.get(told)?.mark !== mark) parts.set(told, { mark, part: new Searchable(make()) });
    return parts.get(told)!.part;
  };
  const under = (mark: Tool['untrusted']): Searchable =>
    !mark ? wholeOf(told) : mark === true ? NOTHING : cut(mark, () => withoutFields(told.text, mark));
  const recalled = (): Searchable => cut(true, () => withoutNotes(told.text));

  if (told.by === 'person') return under(told.untrusted);
  if (told.by === 'memory') return recalled();
  if (told.by !== 'tool' || !told.isOk || told.read) return NOTHING;
  const tool = tools.get(told.tool);
  if (tool && !tool.delegates) return under(tool.untrusted);
  if (told.isClean) return wholeOf(told);
  return MEMORY_SEARCHES.has(told.tool) ? recalled() : NOTHING;
}

function nameOf(told: Told, isTrusted: boolean): string {
  if (told.by === 'tool')
    return isTrusted || !told.read || told.child ? told.tool : `${told.tool}, which read ${told.read}`;
  if (told.by === 'person' && !isTrusted) return told.untrustedBy ?? told.name;
  return 'name' in told ? told.name : 'a memory';
}

const askedIn = new WeakMap<Told, Searchable>();

function argumentsIn(told: Told & { by: 'tool' }): Searchable {
  if (!askedIn.has(told)) askedIn.set(told, new Searchable(told.asked));
  return askedIn.get(told)!;
}

/** Traces the arguments of one call. */
export class Tracer {
  readonly #scope: RunScope;
  readonly #config: Searchable[];
  readonly #relatives = new Map<string, Promise<SessionState | undefined>>();

  constructor(scope: RunScope, tool: Tool) {
    const { plan } = scope.session.state;
    const { files } = contextEvents.of(scope.session.state);
    this.#scope = scope;
    this.#config = [
      plan ? searchable(plan, () => plan.instructions) : NOTHING,
      searchable(tool.spec, () => toText(tool.spec)),
      new Searchable(toText([scope.run.task.user, files.map(({ id }) => id)])),
    ];
  }

  /** A text may hold a sensitive value or its placeholder, and so may an argument. */
  #formsOf(argument: Argument): Argument[] {
    const { masked } = maskingEvents.of(this.#scope.session.state);
    if (masked.length === 0) return [argument];
    const value = restoreValues(this.#scope, argument.value);
    const placeholders = masked.filter((each) => each.value === value).map(({ placeholder }) => placeholder);
    return [...new Set([value, ...placeholders])].map((form) => ({ ...argument, value: form }));
  }

  /** Whether the model can have read the value anywhere, trusted or not. An error that repeats it does not count. */
  hasSeen(argument: Argument): boolean {
    const { state } = this.#scope.session;
    const { people, results } = provenanceEvents.of(state).shelves;
    const forms = this.#formsOf(argument);
    const isIn = (text: Searchable): boolean => forms.some((form) => mentions(text, form));
    const isInTold = (told: Told): boolean =>
      isIn(wholeOf(told)) && (told.by !== 'tool' || told.isOk || !isIn(argumentsIn(told)));
    return (
      this.#config.some(isIn) ||
      [people, results].some(({ told }) => told.findLast(isInTold)) ||
      state.history.some((message) => {
        if (message.role === 'assistant' || (message.role === 'tool' && message.isError)) return false;
        // It may have been read from an image.
        const files =
          message.role === 'user' ? [...(message.files ?? []), ...(message.attachments ?? [])] : message.files;
        if (files?.some(({ mediaType }) => /^image\/|\/pdf$/.test(mediaType))) return true;
        return isIn(searchable(message, () => message.content));
      })
    );
  }

  /** A trusted source of the value if there is one, or else the outside text that holds it. */
  async sourceOf(argument: Argument): Promise<Source | undefined> {
    const forms = this.#formsOf(argument);
    const { id, state } = this.#scope.session;
    // A number in the instructions is a limit or an example, and says nothing of this payment.
    const isConfigured =
      argument.role !== 'amount' && this.#config.some((text) => forms.some((form) => holds(text, form)));
    return isConfigured ? { name: 'the config', isTrusted: true } : this.#search(state, forms, new Set([id]));
  }

  async #search(state: SessionState, forms: Argument[], visited: Set<string>): Promise<Source | undefined> {
    const { people, results, writes } = provenanceEvents.of(state).shelves;
    const isHeld = (text: Searchable): boolean => forms.some((form) => holds(text, form));
    const isMentioned = (text: Searchable): boolean => forms.some((form) => mentions(text, form));
    // A tool that gives back what a model gave it, now or in an earlier write, does not vouch for that.
    const storedAt = writes.told.find((told) => isMentioned(wholeOf(told)))?.order ?? Infinity;
    const relatives: string[] = [];
    let outside: Source | undefined;
    for (const told of [...people.told, ...results.told]) {
      if (!isMentioned(wholeOf(told))) continue;
      const isEcho = told.by === 'tool' && (told.order > storedAt || isMentioned(argumentsIn(told)));
      const trusted = trustedPart(this.#scope.services.tools, told);
      if (!isEcho && isHeld(trusted)) return { name: nameOf(told, true), isTrusted: true };
      if (isEcho) continue;
      if (told.by === 'tool' && told.child) relatives.push(told.child);
      if (!isMentioned(trusted))
        outside ??= { name: nameOf(told, false), isTrusted: false, isInput: told.by === 'person' };
    }
    const parent = state.run?.task.parent;
    if (parent) relatives.push(parent.sessionId);
    for (const id of relatives) {
      if (visited.has(id)) continue;
      if (!this.#relatives.has(id)) this.#relatives.set(id, this.#scope.services.records.state(id));
      const relative = await this.#relatives.get(id);
      const source = relative && (await this.#search(relative, forms, visited.add(id)));
      if (source?.isTrusted) return source;
      outside = source ?? outside;
    }
    return outside;
  }
}
