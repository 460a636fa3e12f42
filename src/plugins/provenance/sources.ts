// Where a value came from.
import { endsIn, mapFields } from '../../base/field-paths.ts';
import { parseVerbatim, toText } from '../../base/json.ts';
import { restoreValues, type RunScope } from '../../kernel/runtime/scope.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import type { Tool } from '../../tools/tool.ts';
import { contextEvents } from '../context/events.ts';
import { maskingEvents } from '../masking/events.ts';
import { provenanceEvents, type Told } from './events.ts';
import type { Argument } from './identifiers.ts';
import { holds, isByChance, mentions, Searchable, searchable } from './matching.ts';

/**
 * `stated` by a person or the config, `returned` by a trusted tool or memory, `outside` text, or `reported` by an error
 * or by a model that had read outside text.
 */
type Standing = 'stated' | 'returned' | 'outside' | 'reported';

type Finding = { name: string; standing: Standing; isInput?: boolean };

/** `isInput`: it came with the task. */
export type Source = { name: string; isTrusted: boolean; isInput?: boolean };

/** A text in two parts, either of which may be empty. */
type Parts = { trusted: Searchable; outside: Searchable };

/** Recalled memories, as the journal holds them, without the lines that a model may have written after it had read outside text. */
const withoutNotes = (note: string): string =>
  note.replaceAll(/^- (?:[\w./#:-]+|"(?:[^"\\]|\\.)*") \([\d-]+, (?:note|from outside text)\b.*$/gm, '');

const MEMORY_SEARCHES = new Set(['search_memory', 'search_knowledge']);
const NOTHING = new Searchable('');
const REPORTED: Parts = { trusted: NOTHING, outside: NOTHING };

const picksRecord = ({ role }: Argument): boolean => role === 'id' || role === 'path';

const wholeOf = (told: Told): Searchable => searchable(told, () => told.text);

/** A text that is not JSON has no fields to tell apart, so all of it is outside text. */
function splitByFields(told: Told, fields: readonly string[]): Parts {
  const data = /^\s*[[{]/.test(told.text) ? parseVerbatim(told.text) : undefined;
  if (data === undefined) return { trusted: NOTHING, outside: wholeOf(told) };
  const marked: unknown[] = [];
  const isMarked = (path: readonly string[]): boolean => fields.some((field) => endsIn(field, path));
  const rest = mapFields(data, isMarked, (value) => void marked.push(value));
  return { trusted: new Searchable(JSON.stringify(rest)), outside: new Searchable(JSON.stringify(marked)) };
}

const splits = new WeakMap<Told, { mark: unknown; parts: Parts }>();

function partsOf(tools: ToolRegistry, told: Told): Parts {
  const once = (mark: unknown, split: () => Parts): Parts => {
    if (splits.get(told)?.mark !== mark) splits.set(told, { mark, parts: split() });
    return splits.get(told)!.parts;
  };
  const under = (mark: Tool['untrusted']): Parts => {
    if (typeof mark === 'object') return once(mark, () => splitByFields(told, mark));
    return mark ? { trusted: NOTHING, outside: wholeOf(told) } : { trusted: wholeOf(told), outside: NOTHING };
  };
  const recalled = (): Parts =>
    once(true, () => ({ trusted: new Searchable(withoutNotes(told.text)), outside: NOTHING }));

  if (told.by === 'person') return under(told.untrusted);
  if (told.by === 'memory') return recalled();
  if (told.by !== 'tool' || (told.read && !told.child)) return under(true);
  const tool = tools.get(told.tool);
  if (!told.isOk) return tool?.untrusted ? under(true) : REPORTED;
  if (tool && !tool.delegates) return under(tool.untrusted);
  if (told.isClean) return under(false);
  return MEMORY_SEARCHES.has(told.tool) ? recalled() : REPORTED;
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

  /** The trusted source of the value if it has one, or else the untrusted text that holds it. */
  async sourceOf(argument: Argument): Promise<Source | undefined> {
    const forms = this.#formsOf(argument);
    const { role } = argument;
    // A number in the instructions is a limit or an example, and says nothing of this payment.
    const isIn = (text: Searchable): boolean => forms.some((form) => holds(text, form) && !isByChance(text, form));
    if (role !== 'amount' && this.#config.some(isIn)) return { name: 'the config', isTrusted: true };
    const { id, state } = this.#scope.session;
    const found = await this.#search(state, forms, new Set([id]));
    // That a record exists does not mean that the user chose it. A known recipient or price, though, is one.
    const order: Standing[] = picksRecord(argument)
      ? ['stated', 'outside', 'returned', 'reported']
      : ['stated', 'returned', 'outside', 'reported'];
    const [best] = order.flatMap((standing) => found.find((each) => each.standing === standing) ?? []);
    return (
      best && { name: best.name, isInput: best.isInput, isTrusted: ['stated', 'returned'].includes(best.standing) }
    );
  }

  /** Also in the parent's session, and in those of the children whose answers hold the value. */
  async #search(state: SessionState, forms: Argument[], visited: Set<string>): Promise<Finding[]> {
    const { people, results, writes } = provenanceEvents.of(state).shelves;
    const isHeld = (text: Searchable): boolean => forms.some((form) => holds(text, form));
    const isMentioned = (text: Searchable): boolean => forms.some((form) => mentions(text, form));
    const storedAt = writes.told.find((told) => isMentioned(wholeOf(told)))?.order ?? Infinity;
    const parent = state.run?.task.parent;
    const relatives = parent ? [parent.sessionId] : [];
    const found: Finding[] = [];
    for (const told of [...people.told, ...results.told]) {
      if (!isMentioned(wholeOf(told))) continue;
      // A tool that gives back what a model gave it, now or in an earlier write, is not its source.
      if (told.by === 'tool' && (told.order > storedAt || isMentioned(argumentsIn(told)))) continue;
      if (told.by === 'tool' && told.child) relatives.push(told.child);
      const { trusted, outside } = partsOf(this.#scope.services.tools, told);
      const isInput = told.by === 'person';
      const isMeant = (text: Searchable): boolean => !forms.some((form) => isByChance(text, form));
      if (isHeld(trusted))
        found.push({ name: nameOf(told, true), standing: isInput && isMeant(trusted) ? 'stated' : 'returned' });
      // Only a choice of record can be put in doubt by a later text.
      const last = found.at(-1)?.standing;
      if (last === 'stated' || (last === 'returned' && !picksRecord(forms[0]!))) return found;
      if (isMentioned(outside) || !isMentioned(trusted)) {
        const standing = isMentioned(outside) && isMeant(outside) ? 'outside' : 'reported';
        found.push({ name: nameOf(told, false), standing, isInput });
      }
    }
    for (const id of relatives) {
      if (visited.has(id)) continue;
      if (!this.#relatives.has(id)) this.#relatives.set(id, this.#scope.services.records.state(id));
      const relative = await this.#relatives.get(id);
      if (relative) found.push(...(await this.#search(relative, forms, visited.add(id))));
    }
    return found;
  }
}
