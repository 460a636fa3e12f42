import * as z from 'zod';
import type { Clock } from '../clock.ts';
import { isRecord } from '../json.ts';
import type { Endpoint, HttpEndpoint } from '../models/endpoint.ts';
import { type Model, ModelError } from '../models/model.ts';
import { findListing, flatPricing, type Price } from '../models/prices.ts';
import type { Route } from '../models/route.ts';
import { followServedWindow } from '../models/served-window.ts';
import { parseRate } from '../resilience/rate.ts';
import type { RetryPolicy } from '../resilience/retry.ts';
import type { Retry } from '../tools/tool.ts';
import type { Duration } from '../units.ts';
import { buildEndpoint, type EndpointConfig, endpointKeys, shorthandOf } from './endpoints.ts';
import * as field from './fields.ts';
import type { Source } from './source.ts';

const USUAL_WINDOW = 128_000;

type ModelOptions = {
  /** In tokens. By default from the price list, or from the server for Ollama, vLLM and llama.cpp. */
  contextWindow?: number;
  /** How long the provider may stay silent. 5 minutes by default. */
  idleTimeout?: Duration;
  /** By default from the price list. */
  price?: Price;
  retry?: Retry;
};

export type ModelConfig = `${string}/${string}` | (string & {}) | Model | (EndpointConfig & ModelOptions);

export const rate = field.readAs("a rate such as '10/minute'", parseRate);

const optionKeys = {
  contextWindow: field.count.optional(),
  idleTimeout: field.durationMs.optional(),
  price: z
    .strictObject({
      input: field.money,
      output: field.money,
      cachedInput: field.money.optional(),
      cacheWrite: field.money.optional(),
    })
    .optional(),
  retry: field.retry.optional(),
};

type Options = z.output<z.ZodObject<typeof optionKeys>>;

const isModel = (value: unknown): value is Model => isRecord(value) && typeof value.generate === 'function';

const described = z.strictObject({ ...endpointKeys, ...optionKeys });
const shorthand: z.ZodType<EndpointConfig & Options> = shorthandOf("'vendor/model', such as 'openai/gpt-5-mini'");
const ready = z.custom<Model>().transform((model): Options & { model: Model } => ({ model }));
const wrapped = z.strictObject({ model: z.custom<Model>(), ...optionKeys });

export const modelSchema = field.oneOf([described, shorthand, ready, wrapped], (value) => {
  if (!isRecord(value)) return shorthand;
  return isModel(value) ? ready : isModel(value.model) ? wrapped : described;
});

export const retryPolicy = (base: RetryPolicy, changes: z.output<typeof field.retry> = {}): RetryPolicy => ({
  attempts: changes.attempts ?? base.attempts,
  delayMs: changes.delay ?? base.delayMs,
});

export type ModelContext = {
  source: Source;
  retry: RetryPolicy;
  clock: Clock;
  /** For commands that only read the store: a missing API key fails a run, and not the start. */
  deferKeys?: boolean;
};

async function connect(
  name: string,
  config: z.output<typeof modelSchema>,
  { source, clock, deferKeys }: ModelContext,
): Promise<{ model: Model; endpoint?: Endpoint }> {
  if (!('provider' in config)) return config;
  const { endpoint, noKey } = buildEndpoint(config, ['models', name], source);
  if (noKey && !deferKeys) throw noKey;
  if (noKey) {
    const error = new ModelError('bad_api_key', `models.${name} has no API key.`, noKey.hint);
    return { endpoint, model: { generate: () => Promise.reject(error) } };
  }
  const { openAiCompatible } = await import('../models/openai-compatible/adapter.ts');
  return { endpoint, model: await openAiCompatible(endpoint as HttpEndpoint, clock) };
}

export async function buildRoute(
  name: string,
  config: z.output<typeof modelSchema>,
  context: ModelContext,
): Promise<Route> {
  const { clock } = context;
  const { model, endpoint } = await connect(name, config, context);
  const listedAs = !(config.price && config.contextWindow) && endpoint?.vendor?.listedAs;
  const listing = listedAs ? await findListing(listedAs, endpoint.model, clock) : {};
  const knownWindow = config.contextWindow ?? listing.contextWindow;
  const route: Route = {
    name,
    model,
    retry: retryPolicy(context.retry, config.retry),
    price: config.price ? flatPricing(config.price) : listing.price,
    contextWindow: knownWindow ?? endpoint?.vendor?.usualWindow ?? USUAL_WINDOW,
    windowIsAssumed: knownWindow === undefined,
  };
  if (endpoint?.baseUrl) followServedWindow(route, endpoint as HttpEndpoint, clock, config.contextWindow);
  return route;
}
