import type { ProviderV4 } from '@ai-sdk/provider';
import { importOptional } from '../../base/optional.ts';
import type { Endpoint } from '../endpoint.ts';
import { modelFetch } from '../http.ts';
import type { SdkName } from '../vendors.ts';

type Settings = { baseURL?: string; apiKey?: string; headers?: Record<string, string>; fetch?: typeof fetch };

const LOADERS: Record<SdkName, (settings: Settings) => Promise<ProviderV4>> = {
  anthropic: async (settings) => (await import('@ai-sdk/anthropic')).createAnthropic(settings),
  google: async (settings) => (await import('@ai-sdk/google')).createGoogle(settings),
  openai: async (settings) => (await import('@ai-sdk/openai')).createOpenAI(settings),
  azure: async (settings) =>
    (await importOptional('@ai-sdk/azure', 'Azure', () => import('@ai-sdk/azure'))).createAzure(settings),
  bedrock: async (settings) =>
    (
      await importOptional('@ai-sdk/amazon-bedrock', 'Bedrock', () => import('@ai-sdk/amazon-bedrock'))
    ).createAmazonBedrock(settings),
};

export function loadProvider(
  sdk: SdkName,
  { baseUrl, apiKey, headers }: Endpoint,
  send = modelFetch,
): Promise<ProviderV4> {
  // The packages insist on a key, which a proxy may not need. Bedrock signs its requests instead.
  return LOADERS[sdk]({
    baseURL: baseUrl,
    apiKey: apiKey ?? (baseUrl && sdk !== 'bedrock' ? 'none' : undefined),
    headers,
    fetch: send,
  });
}
