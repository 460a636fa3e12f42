import type { Host, Wired } from '../../kernel/plugin/plugin.ts';
import type { Route } from '../../models/gateway.ts';
import type { Masker } from '../masking/masker.ts';
import type { PromptsApi } from '../prompts/api.ts';

export type Needs = {
  masker?: Masker;
  cheapRoutes?: readonly Route[];
  anyAgentRemembers: boolean;
  promptsOf(this: void, host: Host, tenant?: string): PromptsApi;
  promptTenantsOf(this: void, host: Host): Promise<string[]>;
  /** The plug-ins that a replay starts anew: the guardrails, and those that make a request, in their order. */
  replayed: { checks: readonly Wired[]; request: readonly Wired[] };
};

/** The host, with what the plug-in was given. */
export type EvalsHost = Host & Needs;
