import * as z from 'zod';
import { LongreinError } from '../base/errors.ts';
import type { Message, ProviderCall, Reasoning } from '../base/messages/message.ts';

export type JsonSchema = Record<string, unknown>;

/** A tool as a model sees it. */
export type ToolSpec = { readonly name: string; readonly description: string; readonly inputSchema: JsonSchema };

/** A tool that the provider runs. `id` and `args` are as in the AI SDK: `openai.web_search`, for one. */
export type ProviderTool = { name: string; id: `${string}.${string}`; args: Record<string, unknown> };

export type ModelSettings = {
  /** Lower gives more alike answers. By default the provider's. Kimi fixes it and `topP`, so neither is sent there. */
  temperature?: number;
  /** Samples only from the likeliest tokens that add up to this share. By default the provider's. */
  topP?: number;
  /** The answer ends before any of these texts. */
  stop?: readonly string[];
  /** Asks for the same answer to the same request, which no provider promises. */
  seed?: number;
  /**
   * The longest answer. A call that it cuts off never runs. Under a cost limit, a request that cannot pay for it does
   * not start, and Claude's thinking comes on top.
   */
  maxOutputTokens?: number;
  /** How much the model should think first. */
  reasoning?: 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  /**
   * `'required'` and `{ name }` hold for a run's first step only, or the run could never answer. With DeepSeek they
   * turn thinking off for that step, unless `reasoning` is set.
   */
  toolChoice?:
    | 'auto'
    | 'none'
    | 'required'
    | {
        /** The tool that it must call. */
        name: string;
      };
  /** By provider name: further fields for that provider's requests. */
  providerOptions?: Record<string, Record<string, unknown>>;
};

export const isForced = (choice: ModelSettings['toolChoice']): boolean =>
  choice === 'required' || typeof choice === 'object';

export type ModelRequest = {
  instructions: string;
  messages: readonly Message[];
  tools: readonly ToolSpec[];
  /** A model is offered those of its own provider. */
  providerTools?: readonly ProviderTool[];
  settings: ModelSettings;
  /** The final answer is to be JSON of this shape. An adapter passes it on where the provider has a mode for it. */
  outputSchema?: JsonSchema;
  /** The whole request's size, if it has been counted. Else the gateway estimates it. */
  inputTokens?: number;
};

export const usageSchema = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  cachedTokens: z.number(),
  cost: z.number().optional(),
});

/** `inputTokens` includes `cachedTokens`. `cost` is in USD, and absent when the model has no price. */
export type Usage = z.output<typeof usageSchema>;

export type WholeCall = { name: string; arguments: string };

export type ModelAnswer = {
  text: string;
  calls: WholeCall[];
  providerCalls?: ProviderCall[];
  /** What the provider's tools found. */
  sources?: { title: string; url?: string; file?: string }[];
  /** The provider broke off a long turn with its own tools, and goes on when it is asked again. */
  paused?: true;
  reasoning?: Reasoning;
  /** The output limit ended the answer. */
  cutOff?: boolean;
  usage: Usage;
  /** The part of the input that was written to the provider's cache, which some bill higher. */
  cacheWriteTokens?: number;
};

export type Delta = { type: 'text.delta' | 'reasoning.delta'; text: string };

/** Hears of an answer while it is written. */
export type Listener = {
  onDelta(delta: Delta): void;
  /** Takes the answer's calls in their order, each as soon as its arguments are whole. A model need not call it. */
  onCall?(call: WholeCall): void;
};

export type ModelCall = Listener & { signal: AbortSignal };

/** One try at one answer. Retries belong to the gateway. */
export interface Model {
  /** Rejects with a `ModelError`, or with the signal's reason. */
  generate(request: ModelRequest, call: ModelCall): Promise<ModelAnswer>;
  close?(): Promise<void>;
}

const RETRYABLE_BY_FAULT = {
  rate_limited: true,
  model_overloaded: true,
  model_unreachable: true,
  busy: false,
  no_quota: false,
  context_too_long: false,
  content_refused: false,
  bad_api_key: false,
  bad_model_request: false,
};

export type ModelFault = keyof typeof RETRYABLE_BY_FAULT;

export class ModelError extends LongreinError {
  declare readonly code: ModelFault;
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;
  /** With `context_too_long`: the window of the model that the request must be fitted to, where it is known. */
  contextWindow: number | undefined;

  constructor(
    code: ModelFault,
    problem: string,
    hint: string,
    options: ErrorOptions & { retryAfterMs?: number; retryable?: boolean } = {},
  ) {
    super(code, problem, hint, options);
    this.retryable = options.retryable ?? RETRYABLE_BY_FAULT[code];
    this.retryAfterMs = options.retryAfterMs;
  }
}

export const NO_USAGE: Usage = Object.freeze({ inputTokens: 0, outputTokens: 0, cachedTokens: 0 });

const isAmount = (value: unknown): value is number => Number.isFinite(value) && (value as number) >= 0;

/** A model of the user's own may leave out what its provider does not count. */
export function wholeUsage(given: Partial<Usage> | undefined): Usage {
  const usage = { ...NO_USAGE };
  for (const key of ['inputTokens', 'outputTokens', 'cachedTokens'] as const) {
    const count = Number(given?.[key]);
    if (isAmount(count)) usage[key] = Math.ceil(count);
  }
  if (isAmount(given?.cost)) usage.cost = given.cost;
  return usage;
}

export function addUsage(total: Usage, more: Usage): Usage {
  const sum: Usage = {
    inputTokens: total.inputTokens + more.inputTokens,
    outputTokens: total.outputTokens + more.outputTokens,
    cachedTokens: total.cachedTokens + more.cachedTokens,
  };
  if (total.cost !== undefined || more.cost !== undefined) sum.cost = (total.cost ?? 0) + (more.cost ?? 0);
  return sum;
}
