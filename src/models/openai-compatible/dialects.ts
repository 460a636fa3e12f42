// Where a vendor's Chat Completions differs from the usual one.
import { isRecord } from '../../base/json.ts';
import type { Endpoint } from '../endpoint.ts';
import { fitName } from '../fit/calls.ts';
import { isForced, type ModelRequest, type ModelSettings } from '../model.ts';
import { vendorName } from '../vendors.ts';

type Fields = Record<string, unknown>;
/** Gives the fields to change. One that is `undefined` is left out. */
type Dialect = (settings: ModelSettings, model: string) => Fields;

/** The run itself then holds the model to the choice. */
const UNFORCED = { tool_choice: 'auto' };
const THREE_EFFORTS = {
  none: 'low',
  minimal: 'low',
  low: 'low',
  medium: 'high',
  high: 'high',
  xhigh: 'max',
  max: 'max',
};

const DIALECTS: Record<string, Dialect> = {
  // It thinks unless told not to. While it does, it refuses a forced tool and ignores the sampling settings.
  deepseek(settings) {
    const { reasoning, toolChoice } = settings;
    const { thinking } = optionFields('deepseek', settings);
    const forces = isForced(toolChoice);
    const isOff = isRecord(thinking) ? thinking.type === 'disabled' : reasoning === 'none' || (forces && !reasoning);
    if (isOff) return { seed: undefined, thinking: { type: 'disabled' }, reasoning_effort: undefined };
    const ignored = { seed: undefined, temperature: undefined, top_p: undefined };
    return { ...ignored, reasoning_effort: reasoning && THREE_EFFORTS[reasoning], ...(forces && UNFORCED) };
  },
  kimi({ reasoning, toolChoice }, model) {
    const fixed = { temperature: undefined, top_p: undefined, ...(isForced(toolChoice) && UNFORCED) };
    if (!model.startsWith('kimi-k2')) return { ...fixed, reasoning_effort: reasoning && THREE_EFFORTS[reasoning] };
    // K2 has a switch and no efforts, and its coding models have neither.
    const isOff = reasoning === 'none' && !model.includes('-code');
    return { ...fixed, reasoning_effort: undefined, ...(isOff && { thinking: { type: 'disabled' } }) };
  },
  groq: ({ reasoning }) => ({
    // Its last chunk has the usage unasked.
    stream_options: undefined,
    ...(reasoning === 'minimal' && { reasoning_effort: 'low' }),
    ...((reasoning === 'xhigh' || reasoning === 'max') && { reasoning_effort: 'high' }),
  }),
  // It sends usage unasked, and refuses fields that it does not know.
  mistral: ({ seed }) => ({ stream_options: undefined, seed: undefined, random_seed: seed }),
  openrouter: ({ reasoning }, model) => ({
    reasoning_effort: undefined,
    reasoning: reasoning && { effort: reasoning },
    // Claude caches only on request.
    cache_control: /^~?anthropic\//.test(model) ? { type: 'ephemeral' } : undefined,
  }),
};

/** The settings as fields of a request. */
export function settingFields({ provider, model }: Endpoint, asked: ModelSettings, hasTools: boolean): Fields {
  const settings = hasTools ? asked : { ...asked, toolChoice: undefined };
  const { toolChoice: choice } = settings;
  return {
    stream_options: { include_usage: true },
    temperature: settings.temperature,
    top_p: settings.topP,
    stop: settings.stop,
    seed: settings.seed,
    // Servers that take the newer field refuse both at once.
    max_tokens: optionFields(provider, settings).max_completion_tokens ? undefined : settings.maxOutputTokens,
    reasoning_effort: settings.reasoning,
    tool_choice: isRecord(choice) ? { type: 'function', function: { name: fitName(choice.name) } } : choice,
    ...DIALECTS[provider]?.(settings, model),
  };
}

/** The user's own fields, under any of the provider's names. */
export function optionFields(provider: string, { providerOptions = {} }: ModelSettings): Fields {
  const own = Object.entries(providerOptions).filter(([name]) => vendorName(name) === provider);
  return Object.fromEntries(own.flatMap(([, fields]) => Object.entries(fields)));
}

/** The settings that were asked for, and that this vendor's request has no place for. */
export function droppedSettings(endpoint: Endpoint, { settings, tools }: ModelRequest): string[] {
  const fields = settingFields(endpoint, settings, tools.length > 0);
  const sent = {
    temperature: fields.temperature,
    topP: fields.top_p,
    seed: fields.seed ?? fields.random_seed,
    reasoning: fields.reasoning_effort ?? fields.reasoning ?? fields.thinking,
  };
  return Object.entries(sent).flatMap(([name, value]) =>
    value === undefined && settings[name as keyof typeof sent] !== undefined ? [name] : [],
  );
}
