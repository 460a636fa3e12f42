// The store's side of the usage totals.

/** What one commit adds to the totals of a day, an agent and a model. Either name is empty where there is none. */
export type UsageRow = {
  /** Days since 1970, in UTC. */
  day: number;
  agent: string;
  model: string;
  /** A run counts in `runs` of one row only, and in `modelRuns` once for each of its models. */
  runs: number;
  modelRuns: number;
  inputTokens: number;
  outputTokens: number;
  cachedTokens: number;
  cost: number;
  /** The names behind the session's pseudonyms, sealed. */
  tenantLabel: Uint8Array;
  userLabel: Uint8Array;
};
