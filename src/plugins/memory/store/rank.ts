// Ranks what a reader may see by its words, its meaning, what was said around it, its date and the graph.
import { cosine } from '../../../models/embedders/vectors.ts';
import { asksWhen, DAY_MS, periodIn } from './periods.ts';
import type { Entry, Shelf } from './shelf.ts';
import type { Allows } from './sight.ts';
import { memoryTerms, shortNumbers } from './terms.ts';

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
  reranker: 0.6,
};

/** People tell of a thing some days after it. */
const TOLD_WITHIN_MS = 7 * DAY_MS;

export type Query = {
  text: string;
  nowMs: number;
  /** How many of those that share a word with it are ranked. */
  count: number;
  /** What is near enough in meaning. */
  near: readonly Entry[];
  /** By how many hops each is linked to an entity that it names. */
  linked: ReadonlyMap<Entry, number>;
};
export type Ranked = { entry: Entry; score: number };

function shareOf(from: Entry, to: Entry): number {
  const distance = to.place - from.place;
  if (distance === 0) return 1;
  if (distance === 1) return from.card.isQuestion ? WEIGHTS.fromQuestion : WEIGHTS.fromBefore;
  if (distance === -1) return WEIGHTS.fromAfter;
  return Math.abs(distance) === 2 ? WEIGHTS.fromTwoAway : WEIGHTS.fromEpisode;
}

/** BM25, in which a memory that lacks a word gets some credit from a neighbour that has it. The best score is 1. */
function scoreWords(shelves: readonly Shelf[], terms: ReadonlySet<string>, numbers: readonly string[], allows: Allows) {
  const size = shelves.reduce((sum, { entries }) => sum + entries.length, 0);
  const usualLength = shelves.reduce((sum, { totalLength }) => sum + totalLength, 0) / size;
  // A common word is in tens of thousands of passages, so the sums are in arrays, with the shelves end to end.
  let slots = 0;
  const starts = shelves.map(({ bySeq }) => (slots += bySeq.length) - bySeq.length);
  const slotOf = ({ shelf, card }: Entry): number => starts[shelves.indexOf(shelf)]! + card.seq;
  const [scores, credits, isMatched] = [new Float64Array(slots), new Float64Array(slots), new Uint8Array(slots)];
  const matched: Entry[] = [];
  let best = 0;
  for (const term of new Set([...terms, ...numbers])) {
    // Beside words, a short number only ranks what they have found.
    const finds = terms.size === 0 || terms.has(term);
    const credited: number[] = [];
    const give = (slot: number, credit: number): void => {
      if (credits[slot] === 0) credited.push(slot);
      credits[slot] = Math.max(credits[slot]!, credit);
    };
    let holders = 0;
    const visit = (entry: Entry, count: number): void => {
      if (!allows(entry)) return;
      const { card, episode } = entry;
      const slot = slotOf(entry);
      holders++;
      if (!finds && !isMatched[slot]) return;
      if (!isMatched[slot]) matched.push(entry);
      isMatched[slot] = 1;
      const damping = WEIGHTS.saturation * (1 + WEIGHTS.lengthEffect * (card.length / usualLength - 1));
      const credit = count / (count + damping);
      if (episode.length === 0 || card.subject === term) give(slot, credit);
      else for (const near of episode) give(slot - card.seq + near.card.seq, credit * shareOf(entry, near));
    };
    for (const shelf of shelves) shelf.eachWith(term, visit);
    const rarity = Math.log(1 + (size - holders + 0.5) / (holders + 0.5));
    for (const slot of credited) {
      best = Math.max(best, (scores[slot]! += rarity * credits[slot]!));
      credits[slot] = 0;
    }
  }
  return { matched, scoreOf: (entry: Entry): number => scores[slotOf(entry)]! / (best || 1) };
}

const bestFirst = (a: Ranked, b: Ranked): number =>
  b.score - a.score || b.entry.card.atMs - a.entry.card.atMs || a.entry.card.seq - b.entry.card.seq;

/**
 * Best first, by all but meaning, which needs their vectors. A memory is left out unless it shares a word with the
 * query, is near in meaning, or is linked to it.
 */
export function rank(shelves: readonly Shelf[], { text, nowMs, count, near, linked }: Query, allows: Allows): Ranked[] {
  const terms = new Set(memoryTerms(text));
  const { matched, scoreOf } = scoreWords(shelves, terms, shortNumbers(text), allows);
  const period = periodIn(text, nowMs, Math.max(...shelves.map(({ latestAtMs }) => latestAtMs)));
  const wantsTime = asksWhen(text);
  const timeliness = (atMs: number): number =>
    period && atMs >= period.fromMs - DAY_MS ? Math.max(0, 1 - Math.max(0, atMs - period.toMs) / TOLD_WITHIN_MS) : 0;
  const scoreAll = (entry: Entry): number =>
    scoreOf(entry) +
    (entry.card.relations ? WEIGHTS.graph / (linked.get(entry) ?? Infinity) : 0) +
    WEIGHTS.period * timeliness(entry.card.atMs) +
    WEIGHTS.when * Number(wantsTime && entry.card.tellsWhen) +
    WEIGHTS.subject * Number(entry.card.subject !== undefined && terms.has(entry.card.subject)) +
    WEIGHTS.question * Number(entry.card.isQuestion) +
    // People begin with their news.
    WEIGHTS.opening * Number(entry.place < 2 && entry.episode.length > 4);

  const scores = matched.map(scoreAll);
  const least = Float64Array.from(scores).sort().at(-count) ?? -Infinity;
  const worded = matched.flatMap((entry, at) => (scores[at]! >= least ? { entry, score: scores[at]! } : []));
  const entries = worded.sort(bestFirst).map(({ entry }) => entry);
  const chosen = new Set([...entries.slice(0, count), ...near, ...linked.keys()]);
  return Array.from(chosen, (entry) => ({ entry, score: scoreAll(entry) })).sort(bestFirst);
}

/** The entries whose vectors `addMeaning` looks at. */
export const withNeighbours = ({ entry }: Ranked): Entry[] => [
  entry,
  ...entry.episode.slice(Math.max(0, entry.place - 1), entry.place + 2),
];

export function addMeaning(ranked: readonly Ranked[], vector: Float32Array, allows: Allows): Ranked[] {
  const of = (near: Entry | undefined): number => (near?.vector && allows(near) ? cosine(vector, near.vector) : 0);
  return ranked
    .map(({ entry, score }) => {
      const own = of(entry);
      const gain = (offset: number): number => Math.max(0, of(entry.episode[entry.place + offset]) - own);
      const meaning = own + WEIGHTS.meaningBefore * gain(-1) + WEIGHTS.meaningAfter * gain(1);
      return { entry, score: score + WEIGHTS.meaning * meaning };
    })
    .sort(bestFirst);
}

/** `scores` are a reranker's, on any scale, for the first of `ranked`. It sees no date, neighbour or link, so both count. */
export function addVerdicts(ranked: readonly Ranked[], scores: readonly number[]): Ranked[] {
  const least = Math.min(...scores);
  const range = Math.max(...scores) - least || 1;
  return ranked
    .map(({ entry, score }, at) => ({
      entry,
      score: score + (WEIGHTS.reranker * ((scores[at] ?? least) - least)) / range,
    }))
    .sort(bestFirst);
}
