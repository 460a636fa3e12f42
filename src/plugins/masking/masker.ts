import { LRUCache } from 'lru-cache';
import { digestText, mapTexts } from '../../base/json.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import { hideByField } from './by-field.ts';
import type { PiiOptions } from './detection/detect.ts';
import { escapeLookalike, placeholderFor, shortForm, shortFormOfPlaceholder } from './detection/placeholders.ts';
import { Scanner, type Swaps } from './detection/scanner.ts';
import { MaskedStream } from './detection/stream.ts';
import { type MaskingState, type MaskedValue, maskingEvents } from './events.ts';
import { identify, Vault } from './vault.ts';

/**
 * Who wrote a text decides what a placeholder in it means. In a `user`'s own words it is a lookalike, a `model`'s are
 * left as they are, and anywhere else it counts if the session has issued it.
 */
export type Author = 'user' | 'model' | 'other';

/** Gives the placeholder of a value. */
export type Issue = (kind: string, value: string) => string;

/** What a business tells its customers. A card, an id or a secret in the instructions is never meant for them. */
const PUBLIC_KINDS = new Set(['iban', 'email', 'phone']);

const CHARS_PER_PART = 2 ** 16;

export const vaultOf = ({ session }: RunScope): Vault | undefined => Vault.of(maskingEvents.of(session.state));

/** The same for one user and one value, in every session and process. */
export function placeholderOf(scope: RunScope, kind: string, value: string): string {
  const identity = identify(kind, value);
  const { tenant, id } = scope.run.task.user;
  return (
    vaultOf(scope)?.byIdentity.get(identity)?.placeholder ??
    placeholderFor(kind, value, scope.services.journal.keyring.pseudonym('pii', tenant, id, identity))
  );
}

/** Journals the values that the session does not hold yet, or did not know to be the user's own. */
export function keep(scope: RunScope, values: Iterable<MaskedValue>): void {
  const vault = vaultOf(scope);
  const news = [...values].filter(({ placeholder, typed, field, value }) => {
    const earlier = vault?.byPlaceholder.get(placeholder);
    return !earlier || (typed && !earlier.typed) || (field !== undefined && !vault?.byField.get(field)?.has(value));
  });
  // A result may come after the lease has gone. Its placeholders then stand for nothing, which is the safe side.
  if (news.length > 0 && scope.session.isWritable) maskingEvents.append(scope, { type: 'pii.masked', values: news });
}

/** Runs `work`, and journals the placeholders that it issued as one event. */
export function issuing<T>(scope: RunScope, work: (issue: Issue) => T, typed?: true): T {
  let issued: Map<string, MaskedValue> | undefined;
  const result = work((kind, value) => {
    const identity = identify(kind, value);
    const entry = issued?.get(identity) ?? { placeholder: placeholderOf(scope, kind, value), kind, value, typed };
    (issued ??= new Map()).set(identity, entry);
    return entry.placeholder;
  });
  if (issued) keep(scope, issued.values());
  return result;
}

function typedOrShort(placeholder: string, vault: Vault | undefined): string {
  const entry = vault?.byPlaceholder.get(placeholder);
  return entry?.typed ? entry.value : shortFormOfPlaceholder(placeholder);
}

/** Swaps sensitive values for what a model, or a person, may see. */
export class Masker {
  readonly scanner: Scanner;

  /** A digest of the options. What was found clean under others is scanned again. */
  readonly rules: string;

  /** The public values of each static text, which is the same for many sessions. */
  readonly #public = new LRUCache<string, [kind: string, value: string][]>({ max: 100 });

  constructor(options: PiiOptions) {
    this.rules = digestText(
      JSON.stringify(options, (_, value: unknown) => (value instanceof RegExp ? String(value) : value)),
    );
    this.scanner = new Scanner(options);
  }

  /** Text or plain data with placeholders for its values. What holds none is returned as it is. */
  forModel<T>(scope: RunScope, data: T, author: Author = 'other', typed?: true): T {
    const vault = vaultOf(scope);
    const placeholder: Swaps['placeholder'] = (found) =>
      author === 'model' || (author === 'other' && vault?.byPlaceholder.has(found))
        ? undefined
        : escapeLookalike(found);
    return issuing(scope, (value) => this.#swap(data, { value, placeholder }, vault), typed);
  }

  /** Lets the user see the values of a text that is their own, such as a file that they attached. */
  noteOwn(scope: RunScope, data: unknown): void {
    // A child's task is written by a model.
    if (!scope.run.task.parent) this.forModel(scope, data, 'user', true);
  }

  /** The same for a very large input, a part at a time. After each part it yields how many values it has met so far. */
  *noteOwnInParts(scope: RunScope, data: unknown): Generator<number> {
    if (scope.run.task.parent) return;
    const found: [kind: string, value: string][] = [];
    const swaps: Swaps = { value: (kind, value) => void found.push([kind, value]), placeholder: () => undefined };
    let [count, chars] = [0, 0];
    function endPart(): number {
      [count, chars] = [count + found.length, 0];
      issuing(scope, (issue) => found.splice(0).map(([kind, value]) => issue(kind, value)), true);
      return count;
    }
    const texts: [text: string, path: string[]][] = [];
    mapTexts(data, (text, path) => (texts.push([text, path]), text));
    const known = vaultOf(scope)?.known;
    for (const [text, path] of texts) {
      const stream = text.length > CHARS_PER_PART && new MaskedStream(this.scanner, swaps, known);
      for (let from = 0; stream && from < text.length; from += CHARS_PER_PART) {
        stream.push(text.slice(from, from + CHARS_PER_PART));
        yield endPart();
      }
      if (stream) stream.end();
      else this.scanner.swap(text, swaps, known, path);
      if ((chars += text.length + 1) >= CHARS_PER_PART) yield endPart();
    }
    yield endPart();
  }

  /** Lets the user see the contact details in a text that the business wrote for every user. */
  notePublic(scope: RunScope, text: string): void {
    const values =
      this.#public.get(text) ??
      this.scanner
        .find(text)
        .flatMap(({ kind, start, end }): [string, string][] =>
          PUBLIC_KINDS.has(kind) ? [[kind, text.slice(start, end)]] : [],
        );
    this.#public.set(text, values);
    issuing(scope, (issue) => values.map(([kind, value]) => issue(kind, value)), true);
  }

  /** With `***1234` for values and placeholders alike. Without the session's state, only what can be detected is. */
  forPeople<T>(data: T, state?: MaskingState): T {
    const vault = Vault.of(state);
    return this.#swap(hideByField(data, vault), { value: shortForm, placeholder: shortFormOfPlaceholder }, vault);
  }

  /** As for people, but what the session's user typed is whole. */
  forOwner<T>(data: T, state: MaskingState | undefined): T {
    const vault = Vault.of(state);
    const swaps: Swaps = {
      value: (kind, value) =>
        vault?.byIdentity.get(identify(kind, value))?.typed ? undefined : shortForm(kind, value),
      placeholder: (found) => typedOrShort(found, vault),
    };
    return this.#swap(hideByField(data, vault), swaps, vault);
  }

  /** Leaves raw values alone. With the session's state, what its user typed is whole. */
  showPlaceholders<T>(data: T, state?: MaskingState): T {
    return mapTexts(data, (text) =>
      this.scanner.swapPlaceholders(text, (found) => typedOrShort(found, Vault.of(state))),
    );
  }

  /** With the real values, for trusted code. */
  restore<T>(data: T, state: MaskingState): T {
    const vault = Vault.of(state);
    return mapTexts(data, (text) =>
      this.scanner.swapPlaceholders(text, (found) => vault?.byPlaceholder.get(found)?.value),
    );
  }

  /**
   * Puts back the placeholders of the `answer` from which `data` was restored. Detection would not do: a model could
   * put a digit beside a placeholder, and so have its value shown.
   */
  undoRestore<T>(data: T, answer: string, state: MaskingState): T {
    const held = Vault.of(state)?.byPlaceholder;
    const used = [...new Set(this.scanner.placeholdersIn(answer))]
      .flatMap((placeholder) => held?.get(placeholder) ?? [])
      .toSorted((a, b) => b.value.length - a.value.length);
    return mapTexts(data, (text) => {
      const inside = used.filter(({ value }) => text.includes(value));
      if (inside.length === 0 || answer.includes(JSON.stringify(text))) return text;
      const hide = (piece: string, [first, ...rest]: MaskedValue[]): string =>
        first
          ? piece
              .split(first.value)
              .map((part) => hide(part, rest))
              .join(first.placeholder)
          : piece;
      return hide(text, inside);
    });
  }

  #swap<T>(data: T, swaps: Swaps, vault?: Vault): T {
    return mapTexts(data, (text, path) => this.scanner.swap(text, swaps, vault?.known, path));
  }
}
