import type { Route } from '../models/gateway.ts';
import type { ModelSettings } from '../models/model.ts';
import type { User } from '../security/identity.ts';
import type { RunLimits } from '../tools/tool.ts';

export type ForUser<T> = T | ((context: { user: User }) => T | Promise<T>);

/** An agent's config, checked and with its names looked up. */
export interface Agent {
  name: string;
  /** The first choice, then its fallbacks. */
  routes: readonly Route[];
  instructions: ForUser<string>;
  /** Names or globs. */
  tools: ForUser<readonly string[]>;
  settings: ModelSettings;
  limits: RunLimits;
}
