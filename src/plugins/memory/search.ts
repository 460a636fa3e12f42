// One search: what the reader may see is gathered by words, meaning and links, ranked, and only then opened.
import { unlessAborted } from '../../base/resilience/deadline.ts';
import type { Library } from './library.ts';
import { entitiesIn, walk } from './store/graph.ts';
import { wordingOf } from './store/memory.ts';
import { addMeaning, addVerdicts, rank, type Ranked, withNeighbours } from './store/rank.ts';
import type { Opened, Shelf } from './store/shelf.ts';
import type { Allows } from './store/sight.ts';

export type Found = { entry: Opened; score: number };

/** Once `patience` aborts, the search does without the embedder, the vectors still to be made, and the reranker. */
export type Search = { query: string; limit: number; allows: Allows; patience: AbortSignal };

// Nineteen in twenty requests on other subjects stay below MiniLM's, against all of a long conversation.
const MIN_SIMILARITY: Record<string, number> = { 'local/Xenova/all-MiniLM-L6-v2': 0.4 };
const USUAL_MIN_SIMILARITY = 0.65;
const LONGEST_QUERY = 2000;
const BY_WORDS = 300;
const BY_LINKS = 50;
const RERANKED = 30;

async function vectorOf(library: Library, shelves: readonly Shelf[], text: string, patience: AbortSignal) {
  const { meaning } = library;
  if (!meaning) return undefined;
  let vector: Float32Array | undefined;
  try {
    [vector] = await unlessAborted(meaning.embedder.embed([text], patience), patience);
    await unlessAborted(Promise.all(shelves.map((shelf) => meaning.embed(shelf))), patience);
  } catch (error) {
    library.degrade('embedder', error);
  }
  return vector;
}

async function reranked(library: Library, ranked: Ranked[], text: string, patience: AbortSignal): Promise<Ranked[]> {
  const { rerank } = library;
  if (!rerank || ranked.length < 2) return ranked;
  const best = await opened(library, ranked.slice(0, RERANKED));
  try {
    const texts = best.map(({ entry }) => library.forOutsiders(wordingOf(entry.memory)));
    const scores = await unlessAborted(rerank(text, texts, patience), patience);
    if (scores.length !== best.length || !scores.every(Number.isFinite)) throw new Error('not one score for each text');
    return addVerdicts([...best, ...ranked.slice(RERANKED)], scores);
  } catch (error) {
    library.degrade('reranker', error);
    return ranked;
  }
}

async function opened({ store }: Library, ranked: readonly Ranked[]): Promise<Found[]> {
  await store.open(ranked.map(({ entry }) => entry));
  return ranked.filter((each): each is Found => each.entry.memory !== undefined);
}

export async function search(library: Library, shelves: readonly Shelf[], given: Search): Promise<Found[]> {
  if (shelves.every(({ entries }) => entries.length === 0)) return [];
  const { query, limit, allows, patience } = given;
  const { meaning, settings, nowMs } = library;
  const [text, masked] = [query.slice(0, LONGEST_QUERY), library.forOutsiders(query).slice(0, LONGEST_QUERY)];
  const [vector, edges] = await Promise.all([
    vectorOf(library, shelves, masked, patience),
    walk(shelves, { from: entitiesIn(shelves, text), hops: 2, limit: BY_LINKS }, allows, library.around),
  ]);
  const { minSimilarity = MIN_SIMILARITY[meaning?.embedder.id ?? ''] ?? USUAL_MIN_SIMILARITY } = settings;
  const near = vector
    ? await Promise.all(shelves.map((each) => meaning!.nearest(each, vector, minSimilarity, allows)))
    : [];
  const linked = new Map(edges.toReversed().map(({ entry, hops }) => [entry, hops]));
  let ranked = rank(shelves, { text, nowMs, count: Math.max(limit, BY_WORDS), near: near.flat(), linked }, allows);
  if (vector) {
    await library.store.fetchVectors([...new Set(ranked.flatMap(withNeighbours))]);
    ranked = addMeaning(ranked, vector, allows);
  }
  return opened(library, (await reranked(library, ranked, masked, patience)).slice(0, limit));
}
