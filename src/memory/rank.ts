// Ranks what a reader may see by its words, its meaning, what was said around it, its date and the graph.
import { cosine } from '../models/embedders/vectors.ts';
import { entitiesIn, walk } from './graph.ts';
import { asksWhen, DAY_MS, periodIn } from './periods.ts';
import type { Entry, Shelf } from './shelf.ts';
import { memoryTerms } from './terms.ts';

// Chosen on the tuning conversations of bench/memory-recall.mjs.
const WEIGHTS = {
  saturation: 1,
  lengthEffect: 0.5,
  /** The share of a word's credit that reaches a memory from those around it. */
  fromQuestion: 0.95,
  fromBefore: 0.55,
  fromAfter: 0.6,
  fromTwoAway: 0.5,
  fromEpisode: 0.15,
  meaning: 0.8,
  meaningBefore: 0.55,
  meaningAfter: 0.1,
  subject: 0.3,
  period: 0.5,
  when: 0.3,

  question: -0.1,
  opening: 0.1,
  graph: 0.4,
};

const NEAREST = 50;
/** People tell of a thing some days after it. */
const TOLD_WITHIN_MS = 7 * DAY_MS;

export type Query = { text: string; nowMs: number; vector?: Float32Array; minSimilarity: number };
export type Ranked = { entry: Entry; score: number };

type Allows = (entry: Entry) => boolean;

function shareOf(from: Entry, to: Entry): number {
  const distance = to.place - from.place;
  if (distance === 0) return 1;
  if (distance === 1) return from.isQuestion ? WEIGHTS.fromQuestion : WEIGHTS.fromBefore;
  if (distance === -1) return WEIGHTS.fromAfter;
  return Math.abs(distance) === 2 ? WEIGHTS.fromTwoAway : WEIGHTS.fromEpisode;
}

/** BM25, in which a memory that lacks a word gets some credit from a neighbour that has it. The best score is 1. */
function scoreWords(shelves: readonly Shelf[], terms: ReadonlySet<string>, allows: Allows) {
  const size = shelves.reduce((sum, { entries }) => sum + entries.length, 0);
  const usualLength = shelves.reduce((sum, { totalLength }) => sum + totalLength, 0) / size;
  const scores = new Map<Entry, number>();
  const matched = new Set<Entry>();
  let best = 0;
  for (const term of terms) {
    const counts = new Map<Entry, number>();
    for (const { postings } of shelves)
      for (const entry of postings.get(term) ?? []) if (allows(entry)) counts.set(entry, (counts.get(entry) ?? 0) + 1);
    const rarity = Math.log(1 + (size - counts.size + 0.5) / (counts.size + 0.5));
    const credits = new Map<Entry, number>();
    for (const [entry, count] of counts) {
      matched.add(entry);
      const damping = WEIGHTS.saturation * (1 + WEIGHTS.lengthEffect * (entry.length / usualLength - 1));
      const credit = (rarity * count) / (count + damping);
      for (const near of entry.subject === term ? [entry] : entry.episode)
        credits.set(near, Math.max(credits.get(near) ?? 0, credit * shareOf(entry, near)));
    }
    for (const [entry, credit] of credits) {
      const score = (scores.get(entry) ?? 0) + credit;
      scores.set(entry, score);
      best = Math.max(best, score);
    }
  }
  return { matched, scoreOf: (entry: Entry): number => (scores.get(entry) ?? 0) / (best || 1) };
}

function scoreMeaning({ vector }: Query, entry: Entry, allows: Allows): number {
  if (!vector) return 0;
  const of = (near: Entry | undefined): number => (near?.vector && allows(near) ? cosine(vector, near.vector) : 0);
  const own = of(entry);
  const gain = (offset: number): number => Math.max(0, of(entry.episode[entry.place + offset]) - own);
  return WEIGHTS.meaning * (own + WEIGHTS.meaningBefore * gain(-1) + WEIGHTS.meaningAfter * gain(1));
}

/** Best first. A memory is left out unless it shares a word with the query, is near in meaning, or is linked to it. */
export function rank(shelves: readonly Shelf[], query: Query, allows: Allows): Ranked[] {
  const { text, vector, minSimilarity, nowMs } = query;
  const terms = new Set(memoryTerms(text));
  const { matched, scoreOf } = scoreWords(shelves, terms, allows);
  for (const { vectors } of shelves)
    for (const [entry, similarity] of vector ? vectors.nearest(vector, NEAREST, allows) : [])
      if (similarity >= minSimilarity) matched.add(entry);
  const edges = walk(shelves, { from: entitiesIn(shelves, text), hops: 2, limit: NEAREST }, allows);
  const linked = new Map(edges.toReversed().map(({ entry, hops }) => [entry, 1 / hops]));
  for (const entry of linked.keys()) matched.add(entry);

  const period = periodIn(text, nowMs, Math.max(...shelves.map(({ latestAtMs }) => latestAtMs)));
  const wantsTime = asksWhen(text);
  const timeliness = ({ atMs }: Entry): number =>
    period && atMs >= period.fromMs - DAY_MS ? Math.max(0, 1 - Math.max(0, atMs - period.toMs) / TOLD_WITHIN_MS) : 0;
  const scoreAll = (entry: Entry): number =>
    scoreOf(entry) +
    scoreMeaning(query, entry, allows) +
    WEIGHTS.graph * (linked.get(entry) ?? 0) +
    WEIGHTS.period * timeliness(entry) +
    WEIGHTS.when * Number(wantsTime && entry.tellsWhen) +
    WEIGHTS.subject * Number(terms.has(entry.subject ?? '')) +
    WEIGHTS.question * Number(entry.isQuestion) +
    // People begin with their news.
    WEIGHTS.opening * Number(entry.place < 2 && entry.episode.length > 4);
  return Array.from(matched, (entry) => ({ entry, score: scoreAll(entry) })).sort(
    (a, b) => b.score - a.score || b.entry.atMs - a.entry.atMs,
  );
}
