// BM25 over the parts of a tool, each with its own weight and length (BM25F).
import { nodesOf } from '../fields.ts';
import type { Tool } from '../tool.ts';
import { termsOf } from './terms.ts';

const SATURATION = 2;
const LENGTH_EFFECT = 0.75;
const WEIGHTS = { names: 2, description: 1, fields: 0.5, choices: 1 };

const textIn = (value: unknown): string[] => [value].flat().filter((each) => typeof each === 'string');

export function partsOf({ spec, aliases = [], tags = [] }: Tool): Record<keyof typeof WEIGHTS, string> {
  const nodes = [...nodesOf(spec.inputSchema)];
  const fields = nodes.filter(({ isField }) => isField);
  return {
    names: [spec.name, ...aliases, ...tags].join(' '),
    description: spec.description,
    fields: fields.flatMap(({ path, schema }) => [path.at(-1), ...textIn(schema.description)]).join(' '),
    // A request often names a value, such as a genre, and none of the words that describe it.
    choices: nodes.flatMap(({ schema }) => textIn(schema.enum ?? schema.const)).join(' '),
  };
}

export class KeywordIndex {
  readonly #size: number;
  /** For each term, its weighted count in each tool that has it. */
  readonly #postings = new Map<string, Map<number, number>>();

  constructor(tools: readonly Tool[]) {
    this.#size = tools.length;
    const parts = tools.map(partsOf);
    for (const [part, weight] of Object.entries(WEIGHTS)) {
      const texts = parts.map((each) => termsOf(each[part as keyof typeof WEIGHTS]));
      const usual = texts.reduce((sum, { length }) => sum + length, 0) / texts.filter(({ length }) => length).length;
      for (const [index, terms] of texts.entries()) {
        const share = weight / (1 - LENGTH_EFFECT + (LENGTH_EFFECT * terms.length) / usual);
        for (const term of terms) {
          const counts = this.#postings.get(term) ?? new Map<number, number>();
          this.#postings.set(term, counts.set(index, (counts.get(index) ?? 0) + share));
        }
      }
    }
  }

  /** One score for each tool, in their order. It is 0 for a tool that has no word of the query. */
  score(query: string): Float64Array {
    const scores = new Float64Array(this.#size);
    for (const term of new Set(termsOf(query))) {
      const counts = this.#postings.get(term) ?? new Map<number, number>();
      const rarity = Math.log(1 + (this.#size - counts.size + 0.5) / (counts.size + 0.5));
      for (const [index, count] of counts)
        scores[index] = (scores[index] ?? 0) + (rarity * count) / (count + SATURATION);
    }
    return scores;
  }
}
