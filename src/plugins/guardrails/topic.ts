// How near a call is to what the user has asked for.
import { LRUCache } from 'lru-cache';
import { digestText } from '../../base/json.ts';
import type { Embedder } from '../../models/embedder.ts';
import { cosine } from '../../models/embedders/vectors.ts';
import type { ToolSpec } from '../../models/model.ts';

const CACHED_VECTORS = 5000;
const LONGEST_DESCRIPTION = 500;

export function describeTool({ name, description }: Pick<ToolSpec, 'name' | 'description'>): string {
  const words = name.replace(/([a-z\d])([A-Z])/g, '$1 $2').replace(/[_.-]+/g, ' ');
  return `${words}: ${description.slice(0, LONGEST_DESCRIPTION)}`;
}

export class TopicMeter {
  readonly #embedder: Embedder;
  /** By digest, so that no user's words stay in memory. */
  readonly #vectors = new LRUCache<string, Float32Array>({ max: CACHED_VECTORS });

  constructor(embedder: Embedder) {
    this.#embedder = embedder;
  }

  /** The cosine between the description and the nearest of the requests. */
  async similarity(description: string, requests: readonly string[], signal?: AbortSignal): Promise<number> {
    const texts = [description, ...requests];
    const found = texts.map((text) => this.#vectors.get(digestText(text)));
    const missing = texts.filter((_, index) => !found[index]);
    const made = missing.length > 0 ? [...(await this.#embedder.embed(missing, signal))] : [];
    const [call, ...asked] = texts.map((text, index) => {
      const vector = found[index] ?? made.shift()!;
      this.#vectors.set(digestText(text), vector);
      return vector;
    });
    return Math.max(...asked.map((request) => cosine(call!, request)));
  }
}
