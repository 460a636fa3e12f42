import * as z from 'zod';
import type { Clock } from '../clock.ts';
import { isRecord } from '../json.ts';
import type { Price, Route } from '../models/gateway.ts';
import { type Model, ModelError } from '../models/model.ts';
import { baseUrlOf, findVendor, VENDORS } from '../models/vendors.ts';
import type { RetryPolicy } from '../resilience/retry.ts';
import { suggest } from '../spelling.ts';
import type { Retry } from '../tools/tool.ts';
import type { Duration } from '../units.ts';
import * as field from './fields.ts';
import { configError, type Source, spell } from './source.ts';

const COMPATIBLE = 'openai-compatible';
const DEFAULT_IDLE_TIMEOUT_MS = 300_000;

export type ModelConfig =
  | `${string}/${string}`
  | (string & {})
  | Model
  | {
      provider: keyof typeof VENDORS | typeof COMPATIBLE | (string & {});
      model: string;
      baseUrl?: string;
      apiKey?: string;
      contextWindow?: number;
      /** How long the provider may stay silent. 5 minutes by default. */
      idleTimeout?: Duration;
      price?: Price;
      retry?: Retry;
    };

const endpoint = z.strictObject({
  provider: field.name,
  model: field.name,
  baseUrl: field.text.optional(),
  apiKey: field.text.optional(),
  contextWindow: field.count.optional(),
  idleTimeout: field.durationMs.optional(),
  price: z.strictObject({ input: field.money, output: field.money, cachedInput: field.money.optional() }).optional(),
  retry: field.retry.optional(),
});

const shorthand = field.readAs<z.output<typeof endpoint>>("'vendor/model', such as 'openai/gpt-5-mini'", (value) => {
  const [, provider, model] = /^([^/]+)\/(.+)$/.exec(String(value)) ?? [];
  return provider && model ? { provider, model } : undefined;
});

const isModel = (value: unknown): value is Model => isRecord(value) && typeof value.generate === 'function';
const ready = z.custom<Model>();

export const modelSchema = field.oneOf([endpoint, shorthand, ready], (value) =>
  isModel(value) ? ready : isRecord(value) ? endpoint : shorthand,
);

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

export async function buildRoute(
  name: string,
  config: z.output<typeof modelSchema>,
  context: ModelContext,
): Promise<Route> {
  if (isModel(config)) return { name, model: config, retry: context.retry };
  const { source, clock } = context;
  const { provider, model, price, contextWindow } = config;
  const route = { name, price, contextWindow, retry: retryPolicy(context.retry, config.retry) };
  const wrong = (key: string, problem: string, hint: string): Error =>
    configError(source, ['models', name, key], `models.${name} ${problem}.`, hint);

  const vendor = findVendor(provider);
  if (!vendor && provider !== COMPATIBLE) {
    throw wrong(
      'provider',
      `names the unknown provider "${provider}"`,
      suggest(provider, [...Object.keys(VENDORS), COMPATIBLE]),
    );
  }
  const baseUrl = config.baseUrl ?? (vendor && baseUrlOf(vendor)) ?? '';
  if (!/^https?:$/.test(URL.parse(baseUrl)?.protocol ?? '')) {
    throw wrong(
      'baseUrl',
      `has no http(s) \`${spell(source, 'baseUrl')}\``,
      'Give the URL up to /chat/completions, such as http://localhost:8000/v1.',
    );
  }
  const apiKey = (config.apiKey ?? (vendor?.keyVariable && process.env[vendor.keyVariable]))?.trim() || undefined;
  if (apiKey && /[^!-~]/.test(apiKey))
    throw wrong('apiKey', 'has an API key with a space or a stray character in it', 'Copy the key again.');
  if (!apiKey && vendor?.keyVariable && baseUrl === vendor.baseUrl) {
    const hint = `Set ${vendor.keyVariable}, or give the model an \`${spell(source, 'apiKey')}\`.`;
    if (!context.deferKeys) throw wrong('apiKey', 'has no API key', hint);
    return {
      ...route,
      model: { generate: () => Promise.reject(new ModelError('bad_api_key', `models.${name} has no API key.`, hint)) },
    };
  }

  const { openAiCompatible } = await import('../models/openai-compatible/adapter.ts');
  const idleTimeoutMs = config.idleTimeout ?? DEFAULT_IDLE_TIMEOUT_MS;
  return {
    ...route,
    model: await openAiCompatible({ provider, vendor, model, baseUrl, apiKey, idleTimeoutMs }, clock),
  };
}
