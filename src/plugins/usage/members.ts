import type { UsageFilter, UsageTotal } from './report.ts';
export interface UsageMembers {
  /** Runs, tokens and cost, with one row for each mix of the keys in `by`. */
  usage(filter?: UsageFilter): Promise<UsageTotal[]>;
}
