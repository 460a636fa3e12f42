import type {
  LanguageModelV4GenerateResult,
  LanguageModelV4StreamPart,
  SharedV4ProviderMetadata,
} from '@ai-sdk/provider';
import { LONGEST_VALUE } from '../../base/size.ts';
import { type Endpoint, originOf } from '../endpoint.ts';
import { fault } from '../faults.ts';
import { realName } from '../fit/calls.ts';
import type { Listener, ModelAnswer, ModelRequest, WholeCall } from '../model.ts';
import { unmarkNumbers } from './numbers.ts';
import { type ProviderBlock, ProviderCalls } from './provider-calls.ts';

/** An answer's parts in their order, each with what its provider wants back. Text and calls stay in the message. */
export type Block = { metadata?: SharedV4ProviderMetadata } & (
  | { type: 'reasoning'; text: string }
  | { type: 'text'; length: number }
  | { type: 'call' }
  | ProviderBlock
);

type Open = {
  type: Block['type'];
  text: string;
  name: string;
  id: string;
  metadata?: SharedV4ProviderMetadata;
  isWhole?: true;
};
type Finish = Pick<LanguageModelV4GenerateResult, 'usage' | 'finishReason'>;

const WHOLE_CONTENT = new Set(['tool-input-start', 'tool-call', 'tool-result', 'reasoning-end', 'source']);

export const isContent = (part: LanguageModelV4StreamPart): boolean =>
  'delta' in part ? part.delta !== '' : WHOLE_CONTENT.has(part.type);

/** Puts one answer together from an AI SDK stream, or from a whole result. */
export class SdkAnswerAssembler {
  readonly #endpoint: Endpoint;
  readonly #request: ModelRequest;
  readonly #listener: Listener;
  readonly #blocks: Open[] = [];
  readonly #open = new Map<string, Open>();
  readonly #providerCalls = new ProviderCalls();
  #finish: Finish | undefined;
  #length = 0;
  /** How many blocks, from the first, hold no call that the listener has yet to hear of. */
  #told = 0;

  constructor(endpoint: Endpoint, request: ModelRequest, listener: Listener) {
    this.#endpoint = endpoint;
    this.#request = request;
    this.#listener = listener;
  }

  add(part: LanguageModelV4StreamPart): void {
    this.#length += 'delta' in part ? part.delta.length : 1;
    if (this.#length > 2 * LONGEST_VALUE)
      throw fault('bad_model_request', this.#endpoint, 'sent over 32 million characters');
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const type = part.type.startsWith('text') ? 'text' : 'reasoning';
        const block = this.#block(type, part.id, part.providerMetadata);
        // Anthropic's own compaction sends its summary as text, which is no part of the answer.
        if ('delta' in part && part.delta && block.metadata?.anthropic?.type !== 'compaction') {
          block.text += part.delta;
          this.#listener.onDelta({ type: `${type}.delta`, text: part.delta });
        }
        if (part.type.endsWith('end')) this.#open.delete(`${type}/${part.id}`);
        return;
      }
      // What the provider runs itself, such as a web search, is no call of ours.
      case 'tool-input-start':
        if (!part.providerExecuted) this.#block('call', part.id, part.providerMetadata).name = part.toolName;
        return;
      case 'tool-input-delta': {
        const block = this.#open.get(`call/${part.id}`);
        if (block) block.text += part.delta;
        return;
      }
      case 'source':
        return this.#providerCalls.addSource(part);
      case 'tool-result':
        if (!part.preliminary) this.#addProviderPart(part);
        return;
      case 'tool-call': {
        if (part.providerExecuted) return this.#addProviderPart(part);
        const whole = { name: part.toolName, text: unmarkNumbers(part.input), isWhole: true };
        Object.assign(this.#block('call', part.toolCallId, part.providerMetadata), whole);
        this.#open.delete(`call/${part.toolCallId}`);
        return this.#tellWholeCalls();
      }
      case 'finish':
        this.#finish = part;
        this.#providerCalls.addGrounding(part.providerMetadata);
        return;
      case 'error':
        throw part.error;
      default:
    }
  }

  addResult(result: LanguageModelV4GenerateResult): void {
    for (const [index, part] of result.content.entries()) {
      if (part.type === 'tool-call' || part.type === 'tool-result' || part.type === 'source') this.add(part);
      if (part.type !== 'text' && part.type !== 'reasoning') continue;
      this.add({
        type: `${part.type}-delta`,
        id: String(index),
        delta: part.text,
        providerMetadata: part.providerMetadata,
      });
    }
    this.#providerCalls.addGrounding(result.providerMetadata);
    // A whole result cannot have been broken off.
    this.#finish = {
      usage: result.usage,
      finishReason: { ...result.finishReason, raw: result.finishReason.raw ?? '' },
    };
  }

  #tellWholeCalls(): void {
    for (let block; (block = this.#blocks[this.#told]) && (block.type !== 'call' || block.isWhole); this.#told++)
      if (block.type === 'call') this.#listener.onCall?.(this.#callOf(block));
  }

  #callOf({ name, text }: Open): WholeCall {
    return { name: realName(name, this.#request), arguments: text };
  }

  #addProviderPart(part: Parameters<ProviderCalls['add']>[0]): void {
    const { type, id } = this.#providerCalls.add(part);
    this.#block(type, id, part.providerMetadata);
  }

  #block(type: Block['type'], id: string, metadata: SharedV4ProviderMetadata | undefined): Open {
    let block = this.#open.get(`${type}/${id}`);
    if (!block) {
      this.#open.set(`${type}/${id}`, (block = { type, text: '', name: '', id }));
      this.#blocks.push(block);
    }
    for (const [provider, fields] of Object.entries(metadata ?? {})) {
      // Citations quote the results, and would go back unmasked.
      const given = Object.entries(fields).filter(
        ([key, value]) => key !== 'citations' && value !== undefined && value !== null,
      );
      if (given.length > 0)
        (block.metadata ??= {})[provider] = { ...block.metadata[provider], ...Object.fromEntries(given) };
    }
    return block;
  }

  #requireFinished(): Finish {
    const endpoint = this.#endpoint;
    const { unified, raw } = this.#finish?.finishReason ?? {};
    const hasHalfCall = this.#blocks.some((block) => block.type === 'call' && !block.isWhole);
    if (unified === 'content-filter') throw fault('content_refused', endpoint, `refused to answer (${raw})`);
    if (unified === 'error') throw fault('model_overloaded', endpoint, `ended its answer with "${raw}"`);
    if (raw === 'model_context_window_exceeded') throw fault('context_too_long', endpoint, 'ran out of its window');
    const isBroken =
      unified === 'interrupted' || (unified === 'other' && raw === undefined) || (hasHalfCall && unified !== 'length');
    if (!this.#finish || isBroken) throw fault('model_unreachable', endpoint, 'broke off its answer');
    return this.#finish;
  }

  answer(): ModelAnswer {
    const { usage, finishReason } = this.#requireFinished();
    const ofType = (type: Block['type']): Open[] => this.#blocks.filter((block) => block.type === type);
    const state = this.#blocks.map(({ type, id, text, metadata }): Block => {
      if (type === 'provider-call' || type === 'provider-result') return { type, id, metadata };
      if (type === 'call') return { type, metadata };
      return type === 'text' ? { type, length: text.length, metadata } : { type, text, metadata };
    });
    const hasState = state.some((block) => block.metadata ?? (block.type !== 'text' && block.type !== 'call'));
    return {
      text: ofType('text')
        .map((block) => block.text)
        .join(''),
      calls: ofType('call').map((block) => this.#callOf(block)),
      ...this.#providerCalls.fields,
      ...(finishReason.raw === 'pause_turn' && { paused: true }),
      reasoning: hasState ? { origin: originOf(this.#endpoint), state } : undefined,
      cutOff: finishReason.unified === 'length',
      usage: {
        inputTokens: usage.inputTokens.total ?? 0,
        outputTokens: usage.outputTokens.total ?? 0,
        cachedTokens: usage.inputTokens.cacheRead ?? 0,
      },
      cacheWriteTokens: usage.inputTokens.cacheWrite,
    };
  }
}
