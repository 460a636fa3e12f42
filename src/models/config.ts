import { resolve } from 'node:path';
import type { LanguageModelV4 } from '@ai-sdk/provider';
import * as z from 'zod';
import type { Clock } from '../base/clock.ts';
import * as field from '../base/config/fields.ts';
import { importModule, isModule } from '../base/config/files.ts';
import { configError, type Source } from '../base/config/source.ts';
import { isRecord } from '../base/json.ts';
import type { Log } from '../base/log.ts';
import { parseRate } from '../base/resilience/rate.ts';
import type { RetryPolicy } from '../base/resilience/retry.ts';
import { type Endpoint, type HttpEndpoint, originOf } from './endpoint.ts';
import {
  buildEndpoint,
  DEFAULT_IDLE_TIMEOUT_MS,
  type EndpointConfig,
  endpointKeys,
  shorthandOf,
} from './endpoints-config.ts';
import { type Model, ModelError } from './model.ts';
import { withPreset } from './presets.ts';
import { findListing, flatPricing, type Price } from './prices.ts';
import { fittedHistories, type Route } from './route.ts';
import { Traffic } from './traffic.ts';
import { VENDORS, type FileKind } from './vendors.ts';

const USUAL_WINDOW = 128_000;
const DEFAULT_QUEUE = 1000;

/** A language model of the AI SDK. */
export type SdkModel = { readonly provider: string; readonly modelId: string; doStream: unknown };

export type ModelConfig = z.input<typeof modelSchema>;

export const rate = field.readAs<NonNullable<ReturnType<typeof parseRate>>, string>(
  "a rate such as '10/minute'",
  parseRate,
);

const optionKeys = {
  /**
   * In tokens. By default from the price list, or from the server for Ollama, vLLM and llama.cpp. For those three it
   * can only lower what the server says.
   */
  contextWindow: field.count.optional(),
  /** How long the provider may stay silent. 5 minutes by default. Ollama may always take that long to load a model. */
  idleTimeout: field.durationMs.optional(),
  /** By default from the price list. */
  price: field
    .writtenAs<Price>()(
      z.strictObject({
        input: field.money,
        output: field.money,
        cachedInput: field.money.optional(),
        cacheWrite: field.money.optional(),
      }),
    )
    .optional(),
  /** Laid over the config's. */
  retry: field.retry.optional(),
  /** Requests, as in `'500/minute'`. It holds for each process or, with `redis`, for the fleet. */
  rateLimit: rate.optional(),
  /** How many requests each process may have under way. Unlimited by default. */
  concurrency: field.count.optional(),
  /**
   * How many requests may wait for the rate or a free place. 1,000 by default. Users take turns, and a full queue turns
   * away the user with the most in it.
   */
  queue: field.number('a whole number, 0 or more', (value) => Number.isInteger(value) && value >= 0).optional(),
  /** The files that it reads itself. Of any other PDF it gets the text. */
  reads: field.listOf(z.enum(['image', 'pdf'])).optional(),
};

type Options = z.output<z.ZodObject<typeof optionKeys>>;

type ReadyModel = Model | LanguageModelV4;

const isModel = (value: unknown): boolean =>
  isRecord(value) && typeof (value.generate ?? value.doStream) === 'function';

const described = z.strictObject({ ...endpointKeys, ...optionKeys });
const shorthand: z.ZodType<EndpointConfig & Options, `${string}/${string}` | (string & {})> = shorthandOf(
  `'vendor/model', such as 'openai/${VENDORS.openai.starterModel}'`,
);
const readyModel = z.custom() as z.ZodType<ReadyModel, Model | SdkModel>;
const ready = readyModel.transform((model): Options & { model: ReadyModel } => ({ model }));
const wrapped = z.strictObject({ model: readyModel, ...optionKeys });

const isPath = (value: unknown): value is string =>
  typeof value === 'string' && /^\.{0,2}\//.test(value) && isModule(value);
const inModule = field.readAs<Options & { module: string }, string>(
  "the path of a module that exports a model by default, such as './model.ts'",
  (value) => (isPath(value) ? { module: value } : undefined),
);

export const modelSchema = field.oneOf([described, shorthand, inModule, ready, wrapped], (value) => {
  if (!isRecord(value)) return isPath(value) ? inModule : shorthand;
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
  log: Log;
  /** For commands that only read the store: a missing API key fails a run, and not the start. */
  deferKeys?: boolean;
};

type Connection = { model: Model; endpoint?: Endpoint; listedAs?: string; reads?: readonly FileKind[] };

const SDK_READS = ['image', 'pdf'] as const;

async function importModel(name: string, path: string, { source }: ModelContext): Promise<ReadyModel> {
  const { default: model } = await importModule(resolve(source.folder, path));
  if (isModel(model)) return model as ReadyModel;
  const hint = 'End it with `export default` and an AI SDK model, a `scriptedModel` or an object with `generate`.';
  throw configError(source, ['models', name], `${path} exports no model.`, hint);
}

async function connectReady(
  name: string,
  model: ReadyModel,
  options: Options,
  context: ModelContext,
): Promise<Connection> {
  if ('generate' in model) return { model };
  const { provider, modelId, specificationVersion } = model;
  if (!['v3', 'v4'].includes(specificationVersion)) {
    const problem = `models.${name} has version ${specificationVersion} of the AI SDK's model interface.`;
    throw configError(
      context.source,
      ['models', name],
      problem,
      'Update its provider package to one for AI SDK 6 or later.',
    );
  }
  const endpoint = { provider, model: modelId, idleTimeoutMs: options.idleTimeout ?? DEFAULT_IDLE_TIMEOUT_MS };
  const { aiSdkModel } = await import('./ai-sdk/adapter.ts');
  const listedAs = provider.split('.')[0];
  return { endpoint, listedAs, reads: SDK_READS, model: aiSdkModel(endpoint, () => model, context) };
}

async function connect(name: string, config: EndpointConfig & Options, context: ModelContext): Promise<Connection> {
  const { endpoint, noKey } = buildEndpoint(config, ['models', name], context.source);
  const { sdk, listedAs, reads = sdk ? SDK_READS : (['image'] as const) } = endpoint.vendor ?? {};
  const known = { endpoint, listedAs, reads };
  if (noKey && !context.deferKeys) throw noKey;
  if (noKey) {
    const error = new ModelError('bad_api_key', `models.${name} has no API key.`, noKey.hint);
    return { ...known, model: { generate: () => Promise.reject(error) } };
  }
  if (!sdk) {
    const { openAiCompatible } = await import('./openai-compatible/adapter.ts');
    return {
      ...known,
      model: withPreset(await openAiCompatible(endpoint as HttpEndpoint, context.clock), endpoint, context),
    };
  }
  const { aiSdkModel } = await import('./ai-sdk/adapter.ts');
  const { loadProvider } = await import('./ai-sdk/providers.ts');
  // A missing package must show now, and not on the day that this fallback is needed.
  if ((sdk === 'azure' || sdk === 'bedrock') && !context.deferKeys) await loadProvider(sdk, endpoint);
  const source = async (send: typeof fetch) => (await loadProvider(sdk, endpoint, send)).languageModel(endpoint.model);
  const { overOwnWire } = await import('./wire/adapter.ts');
  const model = overOwnWire(sdk, endpoint, aiSdkModel(endpoint, source, context), context.clock);
  return { ...known, model: withPreset(model, endpoint, context) };
}

export async function buildRoute(
  name: string,
  config: z.output<typeof modelSchema>,
  context: ModelContext,
): Promise<Route> {
  const { clock } = context;
  const { price, contextWindow, rateLimit, concurrency, queue = DEFAULT_QUEUE } = config;
  const {
    model,
    endpoint,
    listedAs,
    reads = [],
  } = await ('provider' in config
    ? connect(name, config, context)
    : connectReady(
        name,
        'module' in config ? await importModel(name, config.module, context) : config.model,
        config,
        context,
      ));
  const listing =
    endpoint && listedAs && !(price && contextWindow) ? await findListing(listedAs, endpoint.model, clock) : {};
  const knownWindow = contextWindow ?? listing.contextWindow;
  const origin = endpoint && originOf(endpoint);
  const route: Route = {
    name,
    model,
    served: endpoint && { provider: endpoint.provider, model: endpoint.model },
    retry: retryPolicy(context.retry, config.retry),
    price: price ? flatPricing(price) : listing.price,
    traffic: new Traffic({ rate: rateLimit, concurrency, queue }, clock),
    contextWindow: knownWindow ?? endpoint?.vendor?.usualWindow ?? USUAL_WINDOW,
    windowIsAssumed: knownWindow === undefined,
    historyOf: fittedHistories(
      origin ? { origin, reads: config.reads ?? reads, bindsReasoning: /anthropic|claude/i.test(origin) } : undefined,
    ),
  };
  if (endpoint?.vendor?.tellsWindow) {
    const { followServedWindow } = await import('./served-window.ts');
    followServedWindow(route, endpoint as HttpEndpoint, clock, contextWindow);
  }
  return route;
}
