import type { Message } from '../base/messages/message.ts';
import type { RetryPolicy } from '../base/resilience/retry.ts';
import { FittedHistory, type Traits } from './fit/history.ts';
import type { Model } from './model.ts';
import type { Pricing } from './prices.ts';
import type { Traffic } from './traffic.ts';

/** A configured model. */
export type Route = {
  readonly name: string;
  readonly model: Model;
  /** The vendor's name and its own name for the model, where they are known. */
  readonly served?: { provider?: string; model: string };
  readonly retry: RetryPolicy;
  readonly price?: Pricing;
  readonly traffic: Traffic;
  /** In tokens: from the config, the model's own server or the price list. */
  contextWindow: number;
  /** No source gave the window, so it is only the usual one. */
  windowIsAssumed: boolean;
  /**
   * Brings `contextWindow` up to date, for a server that knows it. Never rejects. It returns nothing when there is
   * nothing to wait for.
   */
  lookUpWindow?(): Promise<void> | undefined;
  /** The history as this model is to see it. */
  historyOf(messages: readonly Message[]): FittedHistory;
};

export function fittedHistories(traits: Traits | undefined): Route['historyOf'] {
  const histories = new WeakMap<readonly Message[], FittedHistory>();
  return (messages) => {
    let history = histories.get(messages);
    if (!history) histories.set(messages, (history = new FittedHistory(messages, traits)));
    return history;
  };
}
