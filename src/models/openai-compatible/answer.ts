import { parseJson } from '../../base/json.ts';
import { MOST_CALLS_IN_ANSWER } from '../../base/size.ts';
import type { Delta, Listener, ModelAnswer, Usage, WholeCall } from '../model.ts';
import { ThinkTags } from './think-tags.ts';

/** Fields to send back as they came: on the assistant's message, and on each of its calls. */
export type ReasoningState = { message: Record<string, unknown>; calls?: unknown[] };

type WirePart = { type?: string; text?: string; thinking?: WirePart[] };
type WireDetail = { type?: string; index?: number; text?: string; summary?: string; signature?: string };
type WireCall = {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown };
  extra_content?: unknown;
};
type WireMessage = {
  content?: string | WirePart[] | null;
  refusal?: string | null;
  reasoning?: unknown;
  reasoning_content?: unknown;
  reasoning_details?: WireDetail[] | null;
  tool_calls?: WireCall[] | null;
};
type WireUsage = {
  prompt_tokens?: number;
  completion_tokens?: number;
  total_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number } | null;
  prompt_cache_hit_tokens?: number;
  cached_tokens?: number;
};

/** A streamed chunk, or a whole plain reply. */
export type WireChunk = {
  choices?: { delta?: WireMessage; message?: WireMessage; finish_reason?: string | null; error?: unknown }[];
  usage?: WireUsage | null;
  x_groq?: { usage?: WireUsage };
  error?: unknown;
};

type OpenCall = { index: number | undefined; id: string; name: string; arguments: string; extra?: unknown };

/** Longer arguments would be parsed too often to see whether they are whole. */
const LONGEST_WATCHED = 8000;

/** This protocol does not mark the end of a call. */
const isWhole = ({ name, arguments: args }: OpenCall): boolean =>
  name !== '' && args.length <= LONGEST_WATCHED && args.endsWith('}') && parseJson(args) !== undefined;

function readUsage(usage: WireUsage): Usage {
  const inputTokens = usage.prompt_tokens ?? 0;
  return {
    inputTokens,
    // xAI and Gemini bill reasoning as output, but count it only in the total.
    outputTokens: Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - inputTokens),
    cachedTokens:
      usage.prompt_tokens_details?.cached_tokens ?? usage.prompt_cache_hit_tokens ?? usage.cached_tokens ?? 0,
  };
}

/** Puts one answer together, from chunks or from a plain reply. Tolerant of shape; the meaning is checked later. */
export class AnswerAssembler {
  finishReason: string | undefined;
  readonly #listener: Listener;
  readonly #realName: (written: string) => string;
  readonly #calls: OpenCall[] = [];
  readonly #thoughts: { reasoning?: string; reasoning_content?: string } = {};
  readonly #details: WireDetail[] = [];
  readonly #thinkTags = new ThinkTags((type, text) => this.#say(type, text));
  #text = '';
  #toldCalls = 0;
  #usage: WireUsage = {};

  constructor(listener: Listener, realName: (written: string) => string) {
    this.#listener = listener;
    this.#realName = realName;
  }

  add(chunk: WireChunk): void {
    const usage = chunk.usage ?? chunk.x_groq?.usage;
    if (usage) this.#usage = usage;
    const choice = chunk.choices?.[0];
    if (choice?.finish_reason) this.finishReason = choice.finish_reason;
    const message = choice?.delta ?? choice?.message;
    if (!message) return;

    const field = typeof message.reasoning_content === 'string' ? 'reasoning_content' : 'reasoning';
    const thought = message[field];
    if (typeof thought === 'string') {
      this.#thoughts[field] = (this.#thoughts[field] ?? '') + thought;
      this.#say('reasoning.delta', thought);
    }
    for (const detail of message.reasoning_details ?? []) this.#addDetail(detail, choice?.delta !== undefined);
    if (Array.isArray(message.content)) this.#addParts(message.content, 'text.delta');
    else this.#thinkTags.add(message.content || message.refusal || '');
    for (const call of message.tool_calls ?? []) this.#addCall(call, choice?.delta !== undefined);
  }

  #say(type: Delta['type'], text: string | null | undefined): void {
    if (!text) return;
    if (type === 'text.delta') this.#text += text;
    this.#listener.onDelta({ type, text });
  }

  #addParts(parts: WirePart[], type: Delta['type']): void {
    for (const part of parts) {
      if (part.thinking) this.#addParts(part.thinking, 'reasoning.delta');
      else this.#say(type, part.text);
    }
  }

  /** A stream cuts one block into many, and its signature is valid only for the whole. */
  #addDetail(detail: WireDetail, streamed: boolean): void {
    const last = this.#details.at(-1);
    const field = detail.type === 'reasoning.text' ? 'text' : detail.type === 'reasoning.summary' && 'summary';
    if (streamed && field && last && last.type === detail.type && last.index === detail.index && !last.signature) {
      Object.assign(last, detail, { [field]: (last[field] ?? '') + (detail[field] ?? '') });
    } else this.#details.push({ ...detail });
  }

  #addCall({ index, id, function: fn, extra_content: extra }: WireCall, streamed: boolean): void {
    // Such an answer is refused, and each further call would cost more than the last.
    if (this.#calls.length > MOST_CALLS_IN_ANSWER) return;
    // Servers omit `index` or give every call 0, and send ids empty or again with each piece.
    let call = streamed ? this.#calls.findLast((open) => index === undefined || open.index === index) : undefined;
    if (!call || (id && call.id && id !== call.id && fn?.name)) {
      this.#calls.push((call = { index, id: '', name: '', arguments: '' }));
    }
    call.id ||= id ?? '';
    call.name ||= fn?.name ?? '';
    const piece = fn?.arguments ?? '';
    call.arguments += typeof piece === 'string' ? piece : JSON.stringify(piece);
    call.extra ??= extra;
    for (let next; (next = this.#calls[this.#toldCalls]) && isWhole(next); this.#toldCalls++)
      this.#listener.onCall?.(this.#callOf(next));
  }

  #callOf({ name, arguments: args }: OpenCall): WholeCall {
    return { name: this.#realName(name), arguments: args };
  }

  answer(origin: string): ModelAnswer {
    this.#thinkTags.end();
    const message = this.#details.length > 0 ? { reasoning_details: this.#details } : this.#thoughts;
    const state: ReasoningState = { message };
    if (this.#calls.some((call) => call.extra)) state.calls = this.#calls.map((call) => call.extra ?? null);
    return {
      text: this.#text,
      calls: this.#calls.map((call) => this.#callOf(call)),
      reasoning: state.calls || Object.keys(message).length > 0 ? { origin, state } : undefined,
      cutOff: this.finishReason === 'length',
      usage: readUsage(this.#usage),
      cacheWriteTokens: this.#usage.prompt_tokens_details?.cache_write_tokens,
    };
  }
}
