// What a model and an embedder have in common: a provider, a place and a key.
import * as z from 'zod';
import * as field from '../base/config/fields.ts';
import { configError, type Path, showPath, type Source, spell } from '../base/config/source.ts';
import { suggest } from '../base/spelling.ts';
import type { Endpoint } from './endpoint.ts';
import { apiKeyOf, azureApiUrl, baseUrlOf, findVendor, vendorName, VENDORS } from './vendors.ts';

const COMPATIBLE = 'openai-compatible';
export const DEFAULT_IDLE_TIMEOUT_MS = 300_000;

export type EndpointConfig = z.output<typeof endpointSchema>;

const headerValue = field.readAs('text on one line', (value) =>
  typeof value === 'string' && /^[ -~]*$/.test(value) ? value : undefined,
);

export const endpointKeys = {
  /** A vendor such as `openai`, or `openai-compatible` with a `baseUrl`. */
  provider: field.name as z.ZodType<string, keyof typeof VENDORS | typeof COMPATIBLE | (string & {})>,
  /** The provider's own name for the model. */
  model: field.name,
  /** Where its API is. By default the provider's. */
  baseUrl: field.text.optional(),
  /** By default from the provider's variable, such as `OPENAI_API_KEY`. */
  apiKey: field.text.optional(),
  /** Sent with every request, as a proxy may need. */
  headers: z.record(z.string(), headerValue).optional(),
};

export const endpointSchema = z.strictObject(endpointKeys);

export const shorthandOf = (example: string): z.ZodType<EndpointConfig, `${string}/${string}` | (string & {})> =>
  field.readAs(example, (value) => {
    const [, provider, model] = (typeof value === 'string' && /^([^/]+)\/(.+)$/.exec(value.trim())) || [];
    return provider && model ? { provider, model } : undefined;
  });

/** `noKey` is the error to raise, now or on first use, when the vendor needs a key and there is none. */
export function buildEndpoint(
  config: EndpointConfig & { idleTimeout?: number },
  path: Path,
  source: Source,
): { endpoint: Endpoint; noKey?: ReturnType<typeof configError> } {
  const wrong = (key: string, problem: string, hint: string) =>
    configError(source, [...path, key], `${showPath(path)} ${problem}.`, hint);

  const provider = vendorName(config.provider);
  const vendor = findVendor(provider);
  if (!vendor && provider !== COMPATIBLE) {
    const hint = suggest(provider, [...Object.keys(VENDORS), COMPATIBLE]);
    throw wrong('provider', `names the unknown provider "${provider}"`, hint);
  }
  const baseUrl = config.baseUrl ?? (vendor && baseUrlOf(vendor));
  if ((baseUrl !== undefined || !vendor) && !/^https?:$/.test(URL.parse(baseUrl ?? '')?.protocol ?? '')) {
    const hint = 'Give the URL up to /chat/completions, such as http://localhost:8000/v1.';
    throw wrong('baseUrl', `has no http(s) \`${spell(source, 'baseUrl')}\``, hint);
  }
  const apiKey = (config.apiKey ?? (vendor && apiKeyOf(vendor)))?.trim() || undefined;
  if (apiKey && /[^!-~]/.test(apiKey)) {
    throw wrong('apiKey', 'has an API key with a space or a stray character in it', 'Copy the key again.');
  }

  const { model, headers, idleTimeout: idleTimeoutMs = DEFAULT_IDLE_TIMEOUT_MS } = config;
  const apiUrl = baseUrl && provider === 'azure' ? azureApiUrl(baseUrl) : baseUrl;
  const endpoint = { provider, vendor, model, baseUrl: apiUrl, apiKey, headers, idleTimeoutMs };
  if (apiKey || !vendor?.keyVariable || baseUrl !== vendor.baseUrl) return { endpoint };
  const hint = `Set ${vendor.keyVariable}, or give the model an \`${spell(source, 'apiKey')}\`.`;
  return { endpoint, noKey: wrong('apiKey', 'has no API key', hint) };
}
