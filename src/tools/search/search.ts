import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { unlessAborted } from '../../base/resilience/deadline.ts';
import type { Embedder } from '../../models/embedder.ts';
import { cosine } from '../../models/embedders/vectors.ts';
import { propertiesOf } from '../fields.ts';
import type { ToolRegistry } from '../registry.ts';
import type { Tool } from '../tool.ts';
import { KeywordIndex, partsOf } from './keywords.ts';
import { wordsOf } from './terms.ts';

export type Found = { tool: Tool; score: number };

const LONGEST_QUERY = 4000;
const LONGEST_VIEW = 1000;
const KEYWORDS_SHARE = 0.25;

/** A brief text says what a tool is for, and a full one what it takes. Their mean finds more than either. */
function viewsOf(tool: Tool): string[] {
  const { names, description, fields, choices } = partsOf(tool);
  const head = `${wordsOf(names).join(' ')}: ${description}`;
  const argumentNames = Object.keys(propertiesOf(tool.spec.inputSchema)).flatMap(wordsOf).join(' ');
  return [`${head} ${argumentNames} ${choices}`, `${head} ${choices} ${fields}`].map((it) => it.slice(0, LONGEST_VIEW));
}

const meanOf = ([a, b]: Float32Array[]): Float32Array => (a as Float32Array).map((it, at) => (it + (b?.[at] ?? 0)) / 2);

/** What all the tools have in common tells none of them apart, so directions are taken from their mean. */
function centredSimilarities(query: Float32Array, vectors: Float32Array[]): number[] {
  const centre = query.map((_, at) => vectors.reduce((sum, vector) => sum + (vector[at] ?? 0), 0) / vectors.length);
  const centred = (vector: Float32Array) => vector.map((it, at) => it - (centre[at] ?? 0));
  const wanted = centred(query);
  return vectors.map(centred).map((vector) => cosine(wanted, vector) / (Math.sqrt(cosine(vector, vector)) || 1));
}

/** Puts scores on a scale from 0 to 1, so that two kinds can be added. */
function rescale(scores: number[], least = scores.reduce((a, b) => Math.min(a, b), Infinity)): number[] {
  const range = scores.reduce((a, b) => Math.max(a, b), least) - least;
  return scores.map((score) => (range > 0 ? (score - least) / range : 0));
}

/** Finds tools by their words and, with an embedder, by their meaning. It follows the registry's changes. */
export class ToolSearch {
  readonly #registry: ToolRegistry;
  readonly #embedder: Embedder | undefined;
  readonly #log: Log;
  readonly #indexes = new WeakMap<readonly Tool[], KeywordIndex>();
  readonly #vectors = new WeakMap<Tool, Promise<Float32Array>>();

  constructor(registry: ToolRegistry, embedder: Embedder | undefined, log: Log) {
    this.#registry = registry;
    this.#embedder = embedder;
    this.#log = log;
  }

  /** Best first. When `patience` aborts before the vectors are there, the words decide alone. */
  async find(
    query: string,
    isAllowed: (tool: Tool) => boolean,
    limit: number,
    patience: AbortSignal = new AbortController().signal,
  ): Promise<Found[]> {
    const text = query.slice(0, LONGEST_QUERY).trim();
    const { all } = this.#registry;
    const index = this.#indexes.get(all) ?? new KeywordIndex(all);
    this.#indexes.set(all, index);
    const scores = index.score(text);
    const allowed = all.flatMap((tool, at) => (isAllowed(tool) ? [{ tool, score: scores[at] ?? 0 }] : []));
    const tools = allowed.map(({ tool }) => tool);

    const byWords = rescale(
      allowed.map(({ score }) => score),
      0,
    );
    const byMeaning = text && tools.length > 0 ? await this.#compare(text, tools, patience) : undefined;
    const share = byMeaning ? KEYWORDS_SHARE : 1;
    const named = this.#registry.find(text);
    return tools
      .map((tool, at) => {
        const score = share * (byWords[at] ?? 0) + (1 - share) * (byMeaning?.[at] ?? 0);
        return { tool, score: tool === named ? 1 : score };
      })
      .filter(({ score }) => score > 0 || byMeaning)
      .sort((a, b) => b.score - a.score || Number(b.tool === named) - Number(a.tool === named))
      .slice(0, limit);
  }

  async #compare(query: string, tools: Tool[], patience: AbortSignal): Promise<number[] | undefined> {
    if (!this.#embedder) return undefined;
    try {
      const asked = this.#embedder.embed([query], patience);
      const both = Promise.all([asked, this.#vectorsOf(tools, this.#embedder)]);
      const [[wanted], vectors] = await unlessAborted(both, patience);
      return wanted && rescale(centredSimilarities(wanted, vectors));
    } catch (error) {
      const message = `Tools were searched by their words alone: ${messageOf(error)}`;
      this.#log({ level: 'warn', code: 'tool_search_degraded', message });
      return undefined;
    }
  }

  #vectorsOf(tools: Tool[], embedder: Embedder): Promise<Float32Array[]> {
    const missing = tools.filter((tool) => !this.#vectors.has(tool));
    if (missing.length > 0) {
      const made = embedder.embed(missing.flatMap(viewsOf));
      for (const [at, tool] of missing.entries())
        this.#vectors.set(
          tool,
          made.then((all) => meanOf(all.slice(2 * at, 2 * at + 2))),
        );
      made.catch(() => missing.map((tool) => this.#vectors.delete(tool)));
    }
    return Promise.all(tools.map((tool) => this.#vectors.get(tool) as Promise<Float32Array>));
  }
}
