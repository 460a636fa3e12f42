import { resolve } from 'node:path';
import type { EmbeddingModelV4 } from '@ai-sdk/provider';
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import type { Source } from '../../base/config/source.ts';
import { isRecord } from '../../base/json.ts';
import type { Log } from '../../base/log.ts';
import type { Embedder } from '../embedder.ts';
import type { HttpEndpoint } from '../endpoint.ts';
import {
  buildEndpoint,
  DEFAULT_IDLE_TIMEOUT_MS,
  type EndpointConfig,
  endpointSchema,
  shorthandOf,
} from '../endpoints-config.ts';
import type { Retrying } from './remote.ts';

const DEFAULT_LOCAL_MODEL = 'Xenova/all-MiniLM-L6-v2';

/** An embedding model of the AI SDK. */
export type SdkEmbeddingModel = { readonly provider: string; readonly modelId: string; doEmbed: unknown };

export type EmbedderConfig = z.input<typeof embedderSchema>;

const shorthand = shorthandOf("'local', or 'vendor/model' such as 'openai/text-embedding-3-small'");
const local = field.readAs<EndpointConfig, 'local'>("'local'", () => ({
  provider: 'local',
  model: DEFAULT_LOCAL_MODEL,
}));
const ready = z.custom() as z.ZodType<Embedder | EmbeddingModelV4, Embedder | SdkEmbeddingModel>;

export const embedderSchema = field.oneOf([endpointSchema, shorthand, local, ready], (value) => {
  if (!isRecord(value)) return value === 'local' ? local : shorthand;
  return typeof (value.embed ?? value.doEmbed) === 'function' ? ready : endpointSchema;
});

export async function buildEmbedder(
  config: z.output<typeof embedderSchema>,
  deployment: { source: Source; log: Log } & Retrying,
): Promise<Embedder> {
  if ('embed' in config) return config;
  const { source, log } = deployment;
  if (!('doEmbed' in config) && config.provider === 'local') {
    const { LocalEmbedder } = await import('./local.ts');
    return new LocalEmbedder(config.model.startsWith('.') ? resolve(source.folder, config.model) : config.model, log);
  }

  const { aiSdkEmbedder, openAiCompatibleEmbedder } = await import('./remote.ts');
  if ('doEmbed' in config) {
    const named = { provider: config.provider, model: config.modelId, idleTimeoutMs: DEFAULT_IDLE_TIMEOUT_MS };
    return aiSdkEmbedder(named, async () => config, deployment);
  }
  const { endpoint: place, noKey } = buildEndpoint(config, ['embedder'], source);
  // Commands that only read the store must start without a key.
  if (noKey) return { id: `${place.provider}/${place.model}`, embed: () => Promise.reject(noKey) };
  const sdk = place.vendor?.sdk;
  if (!sdk || sdk === 'openai') return openAiCompatibleEmbedder(place as HttpEndpoint, deployment);
  const { loadProvider } = await import('../ai-sdk/providers.ts');
  return aiSdkEmbedder(place, async () => (await loadProvider(sdk, place)).embeddingModel(place.model), deployment);
}
