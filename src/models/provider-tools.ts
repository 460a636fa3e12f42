// Tools that a provider runs itself, such as its web search.
import type { ProviderTool } from './model.ts';

/** Clouds that serve another vendor's models, with that vendor's tools. */
const HOSTED = { openai: /azure/, anthropic: /bedrock/ } as Record<string, RegExp | undefined>;

/** `provider` is a vendor's name, or an AI SDK model's own. */
export function runsTool(provider: string, { id }: ProviderTool): boolean {
  const [maker = ''] = id.split('.');
  return provider !== 'openai-compatible' && (provider.includes(maker) || HOSTED[maker]?.test(provider) === true);
}
