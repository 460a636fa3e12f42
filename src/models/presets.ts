// What a vendor's models get beyond their protocol's adapter.
import type { Clock } from '../base/clock.ts';
import type { Log } from '../base/log.ts';
import { warningLog } from './ai-sdk/warnings.ts';
import { type Endpoint, type HttpEndpoint, originOf, urlOf } from './endpoint.ts';
import { ModelGone } from './faults.ts';
import { fetchJson } from './fetch-json.ts';
import { type Model, ModelError, type ModelSettings } from './model.ts';
import { droppedSettings } from './openai-compatible/dialects.ts';

const LIST_TIMEOUT_MS = 5000;
const LIST_KEPT_MS = 60_000;
const MOST_NAMED = 20;
const NOT_FOR_CHAT = /embed|whisper|tts|transcribe|moderation|dall-e|image|audio|realtime|rerank/i;

/** Every Claude since 4 can write this much. Bedrock holds the whole limit against the account's rate, so it is no higher. */
const BEDROCK_OUTPUT_TOKENS = 32_000;
const OLD_CLAUDE = /claude-(v2|instant|3-(?!7))/;
const THINKS_BY_BUDGET = /claude-(3-7|[a-z]+-4-(1|5|2025))/;

/** With no limit, Bedrock cuts Claude off at 4,096 tokens, thinking included. */
function bedrockSettings(settings: ModelSettings, model: string): ModelSettings {
  if (settings.maxOutputTokens || !model.includes('claude') || OLD_CLAUDE.test(model)) return settings;
  // The SDK sets a limit above a thinking budget, and would add that budget to ours.
  const hasBudget =
    (THINKS_BY_BUDGET.test(model) && (settings.reasoning ?? 'none') !== 'none') ||
    JSON.stringify(settings.providerOptions ?? {}).includes('"budgetTokens"');
  return hasBudget ? settings : { ...settings, maxOutputTokens: BEDROCK_OUTPUT_TOKENS };
}

/** The SDK knows a reasoning model by its name, and a deployment can have any name. */
function azureSettings(settings: ModelSettings, deployment: string): ModelSettings {
  const { reasoning, providerOptions: options } = settings;
  const own = { ...options?.openai, ...options?.azure };
  if (/^(gpt-|o)\d/.test(deployment) || !(reasoning ?? own.reasoningEffort)) return settings;
  return { ...settings, providerOptions: { ...options, azure: { forceReasoning: true, ...own } } };
}

const SETTINGS: Record<string, typeof azureSettings> = { bedrock: bedrockSettings, azure: azureSettings };

type Listed = { id?: string; name?: string; created?: number };

/** The vendor's chat models, the newest first where it gives dates. */
async function listModels(endpoint: HttpEndpoint, clock: Clock): Promise<string[]> {
  const { provider, apiKey = '', headers } = endpoint;
  const url = urlOf(endpoint, '/models');
  const asking: Endpoint = { ...endpoint, idleTimeoutMs: LIST_TIMEOUT_MS };
  if (provider === 'anthropic') {
    const own = { 'x-api-key': apiKey, 'anthropic-version': '2023-06-01' };
    Object.assign(asking, { apiKey: undefined, headers: { ...own, ...headers } });
  } else if (provider === 'google') {
    Object.assign(asking, { apiKey: undefined, headers: { 'x-goog-api-key': apiKey, ...headers } });
    url.searchParams.set('pageSize', '1000');
  }
  const { data, models } = (await fetchJson(asking, url, { clock })) as { data?: Listed[]; models?: Listed[] };
  return (data ?? models ?? [])
    .toSorted((a, b) => (b.created ?? 0) - (a.created ?? 0))
    .map(({ id, name }) => (id ?? name ?? '').replace(/^models\//, ''))
    .filter((name) => /^[!-~]{1,100}$/.test(name) && !NOT_FOR_CHAT.test(name));
}

/** Those of the same family come first. */
function nameModels(listed: readonly string[], gone: string): string {
  const family = /^\D*/.exec(gone)?.[0] ?? '';
  const ranked = listed.toSorted((a, b) => Number(b.startsWith(family)) - Number(a.startsWith(family)));
  const more = listed.length > MOST_NAMED ? ` and ${listed.length - MOST_NAMED} more` : '';
  return `The provider lists ${ranked.slice(0, MOST_NAMED).join(', ')}${more}.`;
}

/** Adds the vendor's defaults to each request, and the vendor's models to the news that this one is gone. */
export function withPreset(model: Model, endpoint: Endpoint, { clock, log }: { clock: Clock; log: Log }): Model {
  const warn = warningLog(originOf(endpoint), log);
  const adjust = SETTINGS[endpoint.provider];
  // Azure lists models, where a request names a deployment. Bedrock lists them at another host.
  const canList = endpoint.provider !== 'azure' && endpoint.provider !== 'bedrock';
  let list: { names: Promise<string[]>; dueAtMs: number } | undefined;

  async function explain(error: unknown): Promise<never> {
    if (!(error instanceof ModelGone) || !canList) throw error;
    if (!list || clock.nowMs() >= list.dueAtMs) {
      const names = listModels(endpoint as HttpEndpoint, clock).catch(() => []);
      list = { names, dueAtMs: clock.nowMs() + LIST_KEPT_MS };
    }
    const names = (await list.names).filter((name) => name !== endpoint.model);
    if (names.length === 0) throw error;
    throw new ModelError(error.code, error.problem, `${error.hint} ${nameModels(names, endpoint.model)}`);
  }

  return {
    ...model,
    generate(request, call) {
      // The AI SDK gives its own warnings.
      const dropped = endpoint.vendor?.sdk ? [] : droppedSettings(endpoint, request);
      for (const feature of dropped) warn({ type: 'unsupported', feature, details: 'It was not sent.' });
      const sent = adjust ? { ...request, settings: adjust(request.settings, endpoint.model) } : request;
      return model.generate(sent, call).catch(explain);
    },
  };
}
