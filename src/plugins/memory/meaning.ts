// Memories by their meaning: making their vectors, and finding the nearest.
import type { Embedder } from '../../models/embedder.ts';
import { cosine } from '../../models/embedders/vectors.ts';
import type { MemorySettings } from './config.ts';
import type { MemoryHost } from './host.ts';
import { isShared, wordingOf } from './store/memory.ts';
import type { Page } from './store/page.ts';
import { VectorSpace } from './store/pgvector.ts';
import type { Entry, Shelf } from './store/shelf.ts';
import type { Allows } from './store/sight.ts';
import type { MemoryStore } from './store/store.ts';
import { codesOf, shortlist } from './store/vectors.ts';

/** What is used here of the library that holds this. */
type Library = {
  host: MemoryHost;
  store: MemoryStore;
  settings: MemorySettings;
  forOutsiders(text: string): string;
  degrade(part: string, error: unknown): void;
};

const EMBEDDED_AT_ONCE = 100;
const NEAREST = 50;
/** How many are then compared exactly. */
export const SHORTLIST = 400;
const FROM_PGVECTOR = 200;

export class Meaning {
  readonly embedder: Embedder;
  readonly #library: Library;
  readonly #spaces = new WeakMap<Shelf, VectorSpace>();
  #hasPgvector: boolean | undefined;

  constructor(library: Library, embedder: Embedder) {
    this.#library = library;
    this.embedder = embedder;
    if (library.settings.pgvector === false) this.#hasPgvector = false;
  }

  /** Gives vectors to the memories that have none from this embedder. Never rejects: words still find them. */
  embed(shelf: Shelf): Promise<void> {
    const embedAll = async (): Promise<void> => {
      for (let page; (page = shelf.pages.find(({ isEmbedded }) => !isEmbedded));) await this.#embedPage(shelf, page);
      await this.#fillPgvector(shelf).catch((error: unknown) => this.#library.degrade('pgvector index', error));
    };
    return (shelf.embedding ??= embedAll()
      .catch((error: unknown) => this.#library.degrade('embedder', error))
      .finally(() => (shelf.embedding = undefined)));
  }

  /** Those that it `allows` and that are at least this similar. */
  async nearest(shelf: Shelf, query: Float32Array, least: number, allows: Allows): Promise<Entry[]> {
    const coded = shelf.pages.flatMap(({ codes }) => codes ?? []);
    const isAllowed = (seq: number): boolean => shelf.bySeq[seq] !== undefined && allows(shelf.bySeq[seq]);
    const indexed = (await this.#askPgvector(shelf, query)).filter(isAllowed);
    // Roles are sealed, so pgvector cannot filter. A reader who may see few of what it found is served by the codes.
    const seqs = indexed.length >= NEAREST ? indexed : shortlist(coded, query, SHORTLIST, isAllowed);
    const listed = seqs.map((seq) => shelf.bySeq[seq]!);
    await this.#library.store.fetchVectors(listed);
    const uncoded = shelf.pages.flatMap((page) => (page.codes ? [] : shelf.entriesOf(page).filter(allows)));
    return [...listed, ...uncoded]
      .flatMap((entry) => (entry.vector ? { entry, similarity: cosine(query, entry.vector) } : []))
      .filter(({ similarity }) => similarity >= least)
      .sort((a, b) => b.similarity - a.similarity)
      .slice(0, NEAREST)
      .map(({ entry }) => entry);
  }

  async #embedPage(shelf: Shelf, page: Page): Promise<void> {
    const library = this.#library;
    const { store, host } = library;
    const { runtime } = host;
    const [entries, wasFull] = [shelf.entriesOf(page), page.isFull];
    const lacking = await runtime.operate(async () => {
      await store.fetchVectors(entries);
      return store.open(entries.filter(({ vector }) => !vector));
    });
    for (let from = 0; from < lacking.length; from += EMBEDDED_AT_ONCE) {
      const batch = lacking.slice(from, from + EMBEDDED_AT_ONCE);
      const texts = batch.map(({ memory }) => library.forOutsiders(wordingOf(memory)));
      const vectors = await this.embedder.embed(texts, runtime.services.closing);
      await runtime.operate(() => store.keepVectors(shelf, batch, vectors));
    }
    if (wasFull) {
      const embedded = entries.filter(({ vector }) => vector);
      const codes = codesOf(
        embedded.map(({ card }) => card.seq),
        embedded.map(({ vector }) => vector!),
      );
      await runtime.operate(() => store.keepPart(shelf, page, 'codes', codes));
      page.codes = codes;
    }
    page.isEmbedded = page.isFull === wasFull && page.cards.length === entries.length;
  }

  /** Only for a tenant's full pages. A user's own vectors are never stored unsealed. */
  async #spaceOf(shelf: Shelf): Promise<VectorSpace | undefined> {
    const { host } = this.#library;
    const dimensions = shelf.pages.find(({ codes }) => codes?.seqs.length)?.codes?.mean.length ?? 0;
    if (!VectorSpace.takes(dimensions) || !isShared(shelf.entries[0]!.card.scope.tier)) return undefined;
    if (!(this.#hasPgvector ??= await VectorSpace.isPossible(host))) return undefined;
    if (!this.#spaces.has(shelf)) this.#spaces.set(shelf, new VectorSpace(host, shelf, this.embedder.id, dimensions));
    return this.#spaces.get(shelf);
  }

  async #fillPgvector(shelf: Shelf): Promise<void> {
    const { store, host } = this.#library;
    const space = await this.#spaceOf(shelf);
    if (!space) return;
    for (const page of shelf.pages.filter(({ codes, isInPgvector }) => codes && !isInPgvector)) {
      await host.runtime.operate(async () => {
        const entries = shelf.entriesOf(page);
        await store.fetchVectors(entries);
        await space.add(entries.filter(({ vector }) => vector));
        await store.keepPart(shelf, page, 'pgvector', true);
      });
      page.isInPgvector = true;
    }
  }

  async #askPgvector(shelf: Shelf, query: Float32Array): Promise<number[]> {
    if (shelf.pages.some(({ codes, isInPgvector }) => codes && !isInPgvector)) return [];
    try {
      return (await (await this.#spaceOf(shelf))?.nearest(query, FROM_PGVECTOR)) ?? [];
    } catch (error) {
      this.#library.degrade('pgvector index', error);
      return [];
    }
  }
}
