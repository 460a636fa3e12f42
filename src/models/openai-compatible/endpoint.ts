import type { Vendor } from '../vendors.ts';

export type Endpoint = {
  /** A vendor's name, or `openai-compatible`. */
  provider: string;
  vendor: Vendor | undefined;
  model: string;
  baseUrl: string;
  apiKey: string | undefined;
  idleTimeoutMs: number;
};

/** Reasoning state goes back only to the model that made it. */
export const originOf = ({ provider, model }: Endpoint): string => `${provider}/${model}`;

/** Fields to send back as they came: on the assistant's message, and on each of its calls. */
export type ReasoningState = { message: Record<string, unknown>; calls?: unknown[] };
