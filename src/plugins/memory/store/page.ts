// The search index of a thousand records. A full one is stored, sealed, so that no process need read the texts again.
import type { Version } from './log.ts';
import { type Memory, type Relation, wordingOf } from './memory.ts';
import { tellsWhen } from './periods.ts';
import { lettersInWords, memoryTerms, shortNumbers } from './terms.ts';
import type { Codes } from './vectors.ts';

export const PAGE_RECORDS = 1000;
/** Change it with `Card`, `Words`, `Codes` or `memoryTerms`, and the stored pages are made anew. */
export const PAGE_FORMAT = 3;

export const pageNumberOf = (seq: number): number => Math.floor((seq - 1) / PAGE_RECORDS);

/** Who may see a memory, and where it came from. Many cards share one. */
type Scope = Pick<Memory, 'tier' | 'field' | 'roles' | 'session' | 'agent'> & {
  saidIn?: string;
  file?: string;
  isMessage: boolean;
};

/** What filtering and ranking need of a version: all but its text. */
export type Card = {
  readonly seq: number;
  readonly id: string;
  readonly scope: Scope;
  readonly relations: Relation[] | undefined;
  readonly atMs: number;
  readonly untilMs: number;
  readonly recordedAtMs: number;
  readonly expiresAtMs: number;
  readonly length: number;
  /** Who or what it is about, if it begins as `Ann: …` does. */
  readonly subject: string | undefined;
  readonly isQuestion: boolean;
  readonly tellsWhen: boolean;
};

/** `terms` is sorted, and the slots of each end at its place in `ends`. */
type Postings = { terms: string[]; ends: Uint32Array; slots: Uint16Array };

export type Words = Postings & { cards: Card[] };

export class Page {
  readonly number: number;
  readonly cards: Card[];
  codes: Codes | undefined;
  /** Whether the present embedder has given all of its versions a vector. */
  isEmbedded = false;
  isInPgvector = false;
  #postings: Postings | Map<string, number[]>;
  readonly #scopes = new Map<string, Scope>();

  constructor(number: number, stored?: Words) {
    this.number = number;
    this.cards = stored?.cards ?? [];
    this.#postings = stored ?? new Map();
  }

  get isFull(): boolean {
    return !(this.#postings instanceof Map);
  }

  add({ seq, memory }: Version): Card {
    const { id, tier, field, roles, session, agent, source, text, relations } = memory;
    const postings = this.#postings as Map<string, number[]>;
    const terms = memoryTerms(wordingOf(memory));
    const slot = seq - this.number * PAGE_RECORDS;
    for (const term of [...terms, ...lettersInWords(wordingOf(memory), terms), ...shortNumbers(wordingOf(memory))])
      if (!postings.get(term)?.push(slot)) postings.set(term, [slot]);
    const scope = {
      tier,
      field,
      roles,
      session,
      agent,
      saidIn: source.session,
      file: source.file,
      isMessage: source.by === 'conversation',
    };
    const scopeKey = JSON.stringify(scope);
    if (!this.#scopes.has(scopeKey)) this.#scopes.set(scopeKey, scope);
    this.isEmbedded = false;
    this.cards.push({
      seq,
      id,
      scope: this.#scopes.get(scopeKey)!,
      relations,
      atMs: Date.parse(memory.at),
      untilMs: Date.parse(memory.until ?? memory.at),
      recordedAtMs: Date.parse(memory.recordedAt),
      expiresAtMs: memory.expiresAt ? Date.parse(memory.expiresAt) : Infinity,
      length: terms.length,
      subject: /^[\p{L} .'-]{1,30}[:：]/u.test(text) && !field ? terms[0] : undefined,
      isQuestion: /[?？]\s*$/.test(text),
      tellsWhen: tellsWhen(text),
    });
    return this.cards.at(-1)!;
  }

  /** After this it takes no more. */
  pack(): Words {
    const postings = this.#postings as Map<string, number[]>;
    const terms = [...postings.keys()].sort();
    let end = 0;
    const ends = Uint32Array.from(terms, (term) => (end += postings.get(term)!.length));
    const slots = new Uint16Array(end);
    for (const [place, term] of terms.entries()) slots.set(postings.get(term)!, ends[place - 1]);
    this.#scopes.clear();
    this.isEmbedded = false;
    return { ...(this.#postings = { terms, ends, slots }), cards: this.cards };
  }

  /** In order, and once for each time that a version has the term. A slot counts from the page's start. */
  slotsOf(term: string): ArrayLike<number> {
    if (this.#postings instanceof Map) return this.#postings.get(term) ?? [];
    const { terms, ends, slots } = this.#postings;
    let low = 0;
    for (let high = terms.length; low < high;) {
      const middle = (low + high) >> 1;
      if (terms[middle]! < term) low = middle + 1;
      else high = middle;
    }
    return terms[low] === term ? slots.subarray(ends[low - 1] ?? 0, ends[low]) : [];
  }
}
