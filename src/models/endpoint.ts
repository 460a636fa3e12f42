import type { Vendor } from './vendors.ts';

/** Where a model is, and how to get in. */
export type Endpoint = {
  /** A vendor's name, `openai-compatible`, or an AI SDK model's provider. */
  provider: string;
  vendor?: Vendor;
  model: string;
  /** Absent where an AI SDK package knows it. */
  baseUrl?: string;
  apiKey?: string;
  headers?: Record<string, string>;
  idleTimeoutMs: number;
};

export type HttpEndpoint = Endpoint & { baseUrl: string };

/** Reasoning state goes back only to the model that made it. */
export const originOf = ({ provider, model }: Endpoint): string => `${provider}/${model}`;

/** `path` is put after the base URL's own, and before its query. */
export function urlOf({ baseUrl }: HttpEndpoint, path: string): URL {
  const url = new URL(baseUrl);
  url.pathname = url.pathname.replace(/\/+$/, '') + path;
  return url;
}

export function headersOf({ apiKey, headers }: Endpoint): Record<string, string> {
  const own = Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), value] as const);
  return {
    'content-type': 'application/json',
    ...(apiKey && { authorization: `Bearer ${apiKey}` }),
    ...Object.fromEntries(own),
  };
}
