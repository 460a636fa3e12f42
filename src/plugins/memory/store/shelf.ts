import type { LogHead, MemoryLog } from './log.ts';
import type { StoredMemory } from './memory.ts';
import { type Card, type Page, PAGE_RECORDS } from './page.ts';

/** A version of a memory on its shelf. Its `memory` and `vector` are fetched when they are first needed. */
export type Entry = {
  readonly card: Card;
  readonly shelf: Shelf;
  /** The events that were told together, in order, and its own place among them. */
  readonly episode: Entry[];
  readonly place: number;
  supersededBy: Entry | undefined;
  memory: StoredMemory | undefined;
  vector: Float32Array | undefined;
};

export type Opened = Entry & { memory: StoredMemory };

const EPISODE_GAP_MS = 30 * 60_000;
const LONGEST_EPISODE = 100;
const NO_EPISODE: Entry[] = [];

export const entityKey = (name: string): string => name.normalize('NFKC').toLowerCase().replaceAll(/\s+/g, ' ').trim();

/** What a process holds of one owner's memories. */
export class Shelf {
  readonly log: MemoryLog;
  /** How far the journal has been read. */
  head: LogHead;
  readonly pages: Page[] = [];
  readonly entries: Entry[] = [];
  readonly bySeq: (Entry | undefined)[] = [];
  /** Each memory's last version. */
  readonly latest = new Map<string, Entry>();
  /** The entries that have relations, and the same by the entities in them. */
  readonly linked: Entry[] = [];
  readonly entities = new Map<string, Entry[]>();
  embedding: Promise<void> | undefined;
  totalLength = 0;
  latestAtMs = -Infinity;
  /** Roughly what it takes of the process's memory. */
  bytes = 1000;
  #episode: Entry[] = [];

  constructor(log: MemoryLog, head: LogHead) {
    this.log = log;
    this.head = { ...head, seq: 0 };
  }

  add(card: Card): Entry {
    const episode = this.#episodeFor(card);
    const entry: Entry = {
      card,
      shelf: this,
      episode,
      place: episode.length,
      supersededBy: undefined,
      memory: undefined,
      vector: undefined,
    };
    const earlier = this.latest.get(card.id);
    if (earlier) earlier.supersededBy = entry;
    if (episode !== NO_EPISODE) episode.push(entry);
    this.entries.push(entry);
    this.bySeq[card.seq] = entry;
    this.latest.set(card.id, entry);
    if (card.relations?.length) {
      this.linked.push(entry);
      for (const name of new Set(card.relations.flatMap(({ from, to }) => [entityKey(from), entityKey(to)])))
        if (!this.entities.get(name)?.push(entry)) this.entities.set(name, [entry]);
    }
    this.totalLength += card.length;
    this.latestAtMs = Math.max(this.latestAtMs, card.atMs);
    this.bytes += 500 + 6 * card.length;
    return entry;
  }

  setMemory(entry: Entry, memory: StoredMemory): void {
    entry.memory = memory;
    this.bytes += 400 + 2 * memory.text.length;
  }

  setVector(entry: Entry, vector: Float32Array): void {
    entry.vector = vector;
    this.bytes += 200 + vector.byteLength;
  }

  entriesOf({ cards }: Page): Entry[] {
    return cards.map(({ seq }) => this.bySeq[seq]!);
  }

  /** Gives `visit` each entry that has the term, and how often it does. */
  eachWith(term: string, visit: (entry: Entry, count: number) => void): void {
    for (const page of this.pages) {
      const slots = page.slotsOf(term);
      for (let from = 0, to = 0; from < slots.length; from = to) {
        while (to < slots.length && slots[to] === slots[from]) to++;
        visit(this.bySeq[page.number * PAGE_RECORDS + slots[from]!]!, to - from);
      }
    }
  }

  #episodeFor({ scope, atMs }: Card): Entry[] {
    if (scope.tier !== 'event') return NO_EPISODE;
    const last = this.#episode.at(-1)?.card;
    const goesOn = last && last.scope.saidIn === scope.saidIn && Math.abs(atMs - last.atMs) <= EPISODE_GAP_MS;
    return goesOn && this.#episode.length < LONGEST_EPISODE ? this.#episode : (this.#episode = []);
  }
}
