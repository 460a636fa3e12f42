import type { Strategy } from './compaction/strategies.ts';

/** The `context` key, of the config and of an agent. */
export type ContextSettings = {
  /** Use no more of the model's window than this many tokens. */
  window?: number;
  /** The share of the window at which the history is compacted. 0.7 by default. */
  compactAt?: number;
  /** How many of the last turns stay whole. 3 by default. */
  keepTurns?: number;
  /** `'general'` by default. */
  strategy?: Strategy;
  /** Offers the model the tool `pin`, for facts and constraints that must outlast compaction. */
  pinning?: boolean;
};
