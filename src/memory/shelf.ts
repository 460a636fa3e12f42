import { type StoredMemory, wordingOf } from './memory.ts';
import { tellsWhen } from './periods.ts';
import { memoryTerms } from './terms.ts';
import { VectorIndex } from './vectors.ts';

/** A version of a memory, with what ranking needs of it. */
export type Entry = {
  readonly seq: number;
  readonly memory: StoredMemory;
  readonly atMs: number;
  readonly recordedAtMs: number;
  readonly expiresAtMs: number;
  supersededAtMs: number;
  readonly length: number;
  /** Who or what it is about, if it begins as `Ann: …` does. */
  readonly subject: string | undefined;
  readonly isQuestion: boolean;
  readonly tellsWhen: boolean;
  /** The events that were told together, in order, and its own place among them. */
  readonly episode: Entry[];
  readonly place: number;
  vector?: Float32Array;
};

const EPISODE_GAP_MS = 30 * 60_000;
const LONGEST_EPISODE = 100;

export const entityKey = (name: string): string => name.normalize('NFKC').toLowerCase().replaceAll(/\s+/g, ' ').trim();

function addTo<Value>(lists: Map<string, Value[]>, key: string, value: Value): void {
  if (!lists.get(key)?.push(value)) lists.set(key, [value]);
}

/** One owner's memories and their indexes. The indexes exist in this process only, so the store reveals no word. */
export class Shelf {
  readonly entries: Entry[] = [];
  /** Each memory's versions, oldest first. */
  readonly versions = new Map<string, Entry[]>();
  /** An entry is listed once for each time that it has the term. */
  readonly postings = new Map<string, Entry[]>();
  readonly entities = new Map<string, Entry[]>();
  readonly vectors = new VectorIndex<Entry>();
  /** The entries that have no vector from the present embedder. */
  readonly unembedded = new Set<Entry>();
  embedding: Promise<void> | undefined;
  totalLength = 0;
  latestAtMs = -Infinity;
  /** Roughly what it takes of the process's memory. */
  bytes = 1000;
  /** How far the store has been read. */
  seq = 0;
  token = '';
  readonly owner: string;
  readonly epoch: string;
  #episode: Entry[] = [];

  constructor(owner: string, epoch: string) {
    this.owner = owner;
    this.epoch = epoch;
  }

  latest(id: string): Entry | undefined {
    return this.versions.get(id)?.at(-1);
  }

  add(seq: number, memory: StoredMemory, vector: Float32Array | undefined): void {
    const terms = memoryTerms(wordingOf(memory));
    const atMs = Date.parse(memory.at);
    const episode = this.#episodeFor(memory, atMs);
    const entry: Entry = {
      seq,
      memory,
      atMs,
      recordedAtMs: Date.parse(memory.recordedAt),
      expiresAtMs: memory.expiresAt ? Date.parse(memory.expiresAt) : Infinity,
      supersededAtMs: Infinity,
      length: terms.length,
      subject: /^[\p{L} .'-]{1,30}[:：]/u.test(memory.text) && !memory.field ? terms[0] : undefined,
      isQuestion: /[?？]\s*$/.test(memory.text),
      tellsWhen: tellsWhen(memory.text),
      episode,
      place: episode.length,
    };
    const earlier = this.latest(memory.id);
    if (earlier) earlier.supersededAtMs = entry.recordedAtMs;
    episode.push(entry);
    this.entries.push(entry);
    addTo(this.versions, memory.id, entry);
    for (const term of terms) addTo(this.postings, term, entry);
    for (const name of new Set(memory.relations?.flatMap(({ from, to }) => [entityKey(from), entityKey(to)])))
      addTo(this.entities, name, entry);
    this.totalLength += terms.length;
    this.latestAtMs = Math.max(this.latestAtMs, atMs);
    this.bytes += 800 + 4 * memory.text.length;
    if (vector) this.setVector(entry, vector);
    else this.unembedded.add(entry);
  }

  setVector(entry: Entry, vector: Float32Array): void {
    this.vectors.add(entry, (entry.vector = vector));
    this.unembedded.delete(entry);
    this.bytes += vector.byteLength;
  }

  #episodeFor({ tier, source }: StoredMemory, atMs: number): Entry[] {
    if (tier !== 'event') return [];
    const last = this.#episode.at(-1);
    const goesOn =
      last && last.memory.source.session === source.session && Math.abs(atMs - last.atMs) <= EPISODE_GAP_MS;
    return goesOn && this.#episode.length < LONGEST_EPISODE ? this.#episode : (this.#episode = []);
  }
}

/** What a reader may be given. */
export type Sight = {
  nowMs: number;
  /** The moment whose versions count. By default the latest do. */
  asOfMs?: number;
  roles: readonly string[];
  sinceMs?: number;
  untilMs?: number;
  tier?: string;
  field?: string;
  /** Whether memories that are bound to this session or agent, or to none, are all that count. */
  within?: { session?: string; agent?: string };
};

export function isInSight(sight: Sight, entry: Entry): boolean {
  const { nowMs, asOfMs, roles, sinceMs = -Infinity, untilMs = Infinity, tier, field, within } = sight;
  const { memory } = entry;
  const isCurrent =
    asOfMs === undefined
      ? entry.supersededAtMs === Infinity
      : entry.recordedAtMs <= asOfMs && asOfMs < entry.supersededAtMs;
  return (
    isCurrent &&
    nowMs < entry.expiresAtMs &&
    (!memory.roles || memory.roles.some((role) => roles.includes(role))) &&
    (tier === undefined || tier === memory.tier) &&
    (field === undefined || field === memory.field) &&
    (memory.session === undefined || !within || memory.session === within.session) &&
    (memory.agent === undefined || !within || memory.agent === within.agent) &&
    entry.atMs <= untilMs &&
    (memory.until ? Date.parse(memory.until) : entry.atMs) >= sinceMs
  );
}
