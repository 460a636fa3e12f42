// How long an answer can get on the wire, thinking included, and the settings that hold it to less.
import { isRecord } from '../../base/json.ts';
import { ModelError, type ModelSettings } from '../model.ts';
import type { Route } from '../route.ts';
import { vendorName } from '../vendors.ts';

export type OutputLimit = {
  /** The most that the model can write, where that is known. */
  most: number;
  /** Tokens of thinking that are sent on top of `maxOutputTokens`. */
  thinking: number;
  /** The settings with which thinking and answer together stay within `tokens`. */
  within(tokens: number): ModelSettings;
};

// The shares of a Claude model's longest answer that the AI SDK gives to thinking.
const THINKING_SHARES = { none: 0, minimal: 0.02, low: 0.1, medium: 0.3, high: 0.6, xhigh: 0.9, max: 0.95 };
const LEAST_THINKING = 1024;
const KEPT_FOR_ANSWER = 4096;
// Every model can write this much, so a refusal of less has another cause.
const SURELY_TAKEN = 4096;
const NAMES_OUTPUT_LIMIT = /max.?(?:output|completion|new)?.?tokens|(?:output|completion) tokens|in the completion/i;

const IS_OUTPUT_LIMIT = /^(?:max_?(?:output|completion|new)?_?tokens|n_predict)$/i;

const learned = new WeakMap<Route, number>();

/** For Claude with a budget of thinking, the AI SDK sends that budget plus `maxOutputTokens` as the limit. */
async function claudeLimit(model: string, isBedrock: boolean, settings: ModelSettings): Promise<OutputLimit> {
  const { getModelCapabilities } = await import('@ai-sdk/anthropic/internal');
  const known = getModelCapabilities(model.replace(/^.*anthropic\./, ''));
  const { reasoning = 'none', maxOutputTokens: asked, providerOptions = {} } = settings;
  const [provider, field] = isBedrock ? ['bedrock', 'reasoningConfig'] : ['anthropic', 'thinking'];
  const ownKeys = Object.keys(providerOptions).filter((key) => key.toLowerCase().includes(provider));
  const own = ownKeys.map((key) => providerOptions[key]?.[field]).find(isRecord);
  const share = THINKING_SHARES[reasoning];
  const hasBudget = own?.type ? own.type === 'enabled' : share > 0 && !known.supportsAdaptiveThinking;
  const usual = Math.max(LEAST_THINKING, Math.round(known.maxOutputTokens * share));
  const thinking = hasBudget ? Number(own?.budgetTokens ?? usual) : 0;

  function within(tokens: number): ModelSettings {
    if (!hasBudget) return { ...settings, maxOutputTokens: tokens };
    const left = Math.min(thinking, tokens - (asked ?? Math.min(KEPT_FOR_ANSWER, Math.ceil(tokens / 2))));
    const budgetTokens = left < LEAST_THINKING ? 0 : left;
    const config = budgetTokens > 0 ? { ...own, type: 'enabled', budgetTokens } : { type: 'disabled' };
    const options = { ...providerOptions };
    for (const key of ownKeys.length > 0 ? ownKeys : [provider]) options[key] = { ...options[key], [field]: config };
    return { ...settings, maxOutputTokens: asked ?? tokens - budgetTokens, providerOptions: options };
  }
  return { most: known.isKnownModel ? known.maxOutputTokens : Infinity, thinking, within };
}

/** A limit in `providerOptions` overrides ours on the wire, so the highest of them is the one to reckon with. */
export function withRawLimit(route: Route, settings: ModelSettings): ModelSettings {
  const vendor = vendorName(route.served?.provider?.split('.')[0] ?? '');
  const providerOptions = { ...settings.providerOptions };
  const own = Object.entries(providerOptions).filter(([name]) => vendorName(name) === vendor);
  const raw = own.flatMap(([, fields]) => Object.entries(fields).filter(([key]) => IS_OUTPUT_LIMIT.test(key)));
  if (raw.length === 0) return settings;
  const limits = raw.map(([, value]) => Number(value)).filter((tokens) => tokens > 0);
  if (limits.length > 0) return { ...settings, maxOutputTokens: Math.max(settings.maxOutputTokens ?? 0, ...limits) };
  // `null` and -1 ask for an answer without end, which would undo a cap.
  for (const [name, fields] of own)
    providerOptions[name] = Object.fromEntries(Object.entries(fields).filter(([key]) => !IS_OUTPUT_LIMIT.test(key)));
  return { ...settings, providerOptions };
}

export async function outputLimitOf(route: Route, settings: ModelSettings): Promise<OutputLimit> {
  const { provider = '', model = '' } = route.served ?? {};
  const isBedrock = /bedrock/i.test(provider) && !provider.includes('anthropic');
  const limit =
    provider.includes('anthropic') || (isBedrock && /anthropic|claude|^arn:/.test(model))
      ? await claudeLimit(model, isBedrock, settings)
      : { most: Infinity, thinking: 0, within: (tokens: number) => ({ ...settings, maxOutputTokens: tokens }) };
  return { ...limit, most: Math.min(limit.most, learned.get(route) ?? Infinity) };
}

/**
 * No list says how much each model can write, so a limit that we chose may be refused as too high. Gives the next one
 * to try: that which the provider names, or else half.
 */
export function lowerLimitAfter(error: unknown, route: Route, sent: number): number | undefined {
  if (!(error instanceof ModelError) || sent <= SURELY_TAKEN || !NAMES_OUTPUT_LIMIT.test(error.problem))
    return undefined;
  const half = Math.max(SURELY_TAKEN, Math.floor(sent / 2));
  // Some servers count the limit against the window, which says nothing of the next request.
  if (error.code === 'context_too_long') return half;
  if (error.code !== 'bad_model_request') return undefined;
  const named = Array.from(error.problem.matchAll(/(?<![\w:.-])(\d{4,})( \(exclusive)?/g), ([, digits, exclusive]) =>
    exclusive ? Number(digits) - 1 : Number(digits),
  ).filter((tokens) => tokens >= SURELY_TAKEN && tokens < sent);
  const most = named.length > 0 ? Math.max(...named) : half;
  learned.set(route, most);
  return most;
}
