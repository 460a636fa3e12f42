import type { RetryPolicy } from '../resilience/retry.ts';
import type { Model } from './model.ts';
import type { Pricing } from './prices.ts';

/** A configured model. */
export type Route = {
  readonly name: string;
  readonly model: Model;
  readonly retry: RetryPolicy;
  readonly price?: Pricing;
  /** In tokens: from the config, the model's own server or the price list. */
  contextWindow: number;
  /** No source gave the window, so it is only the usual one. */
  windowIsAssumed: boolean;
  /**
   * Brings `contextWindow` up to date, for a server that knows it. Never rejects. It returns nothing when there is
   * nothing to wait for.
   */
  lookUpWindow?(): Promise<void> | undefined;
};
