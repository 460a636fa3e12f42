import type { Clock } from '../base/clock.ts';
import type { Usage } from './model.ts';

/** USD for a million tokens. */
export type Price = {
  /** For a million tokens sent. */
  input: number;
  /** For a million tokens of answer. */
  output: number;
  /** For a million read from the provider's cache. By default as `input`. */
  cachedInput?: number;
  /** For a million written to it. By default as `input`. */
  cacheWrite?: number;
};

/** What a call costs, in USD. */
export type Pricing = (usage: Usage, cacheWriteTokens?: number) => number;

export const flatPricing =
  ({ input, output, cachedInput = input, cacheWrite = input }: Price): Pricing =>
  ({ inputTokens, cachedTokens, outputTokens }, written = 0) => {
    const fresh = Math.max(0, inputTokens - cachedTokens - written);
    return (fresh * input + cachedTokens * cachedInput + written * cacheWrite + outputTokens * output) / 1e6;
  };

/** What the price list that comes with `@pydantic/genai-prices` knows of a model. It is never fetched. */
export async function findListing(
  providerId: string,
  modelId: string,
  clock: Clock,
): Promise<{ price?: Pricing; contextWindow?: number }> {
  const { calcPrice } = await import('@pydantic/genai-prices');
  const listed = calcPrice({}, modelId, { providerId });
  if (!listed) return {};
  const { model, model_price: rates } = listed;
  // A list of one, so that a call does not search the whole list again.
  const provider = { ...listed.provider, models: [model] };
  const price: Pricing = ({ inputTokens, cachedTokens, outputTokens }, written = 0) => {
    const usage = {
      input_tokens: Math.max(inputTokens, cachedTokens + written),
      cache_read_tokens: cachedTokens,
      cache_write_tokens: written,
      output_tokens: outputTokens,
    };
    return calcPrice(usage, modelId, { provider, timestamp: new Date(clock.nowMs()) })?.total_price ?? 0;
  };
  // Some entries have no rates, and must not count as free.
  return { price: rates.input_mtok === undefined ? undefined : price, contextWindow: model.context_window };
}
