// `providerOptions` reach an AI SDK package under whichever of the provider's names they were given.
import type { SharedV4ProviderOptions } from '@ai-sdk/provider';
import type { ModelSettings } from '../model.ts';
import { vendorName } from '../vendors.ts';

/** The names whose options a package takes, the most particular last, and the name under which it looks for them. */
const PACKAGES: Record<string, { takes: string[]; reads: string }> = {
  openai: { takes: ['openai', 'openai-responses'], reads: 'openai' },
  azure: { takes: ['openai', 'openai-responses', 'azure'], reads: 'azure' },
  bedrock: { takes: ['amazonbedrock', 'bedrock'], reads: 'amazonBedrock' },
};

const camelCase = (key: string): string => key.replaceAll(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());

export type GivenOptions = {
  options: SharedV4ProviderOptions;
  /** The keys that the package has not looked at so far. It drops those without a warning. */
  unread: ReadonlySet<string>;
};

/** `defaults` are ours, and the user's options are laid over them. */
export function optionsFor(
  provider: string,
  given: ModelSettings['providerOptions'] = {},
  defaults = {},
): GivenOptions {
  const [sdkName = ''] = provider.split('.');
  const vendor = vendorName(sdkName);
  const { takes, reads } = PACKAGES[vendor] ?? { takes: [vendor], reads: sdkName };
  const fields = takes.flatMap((name) =>
    Object.entries(given).flatMap(([key, each]) => (vendorName(key) === name ? Object.entries(each) : [])),
  );
  const own = { ...defaults };
  const unread = new Set<string>();
  for (const [written, value] of fields) {
    // OpenAI's reference spells them as on the wire, and its package in camel case.
    const key = takes.includes('openai') ? camelCase(written) : written;
    unread.add(key);
    const get = () => (unread.delete(key), value);
    Object.defineProperty(own, key, { get, enumerable: true, configurable: true });
  }
  const isEmpty = Object.keys(own).length === 0;
  return { options: { ...given, ...(!isEmpty && { [reads]: own }) } as SharedV4ProviderOptions, unread };
}
