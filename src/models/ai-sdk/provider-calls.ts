// What a provider has run itself, from its stream into the journal and back into a prompt.
import type {
  JSONValue,
  LanguageModelV4Source,
  LanguageModelV4ToolCall,
  LanguageModelV4ToolCallPart,
  LanguageModelV4ToolResult,
  LanguageModelV4ToolResultPart,
  SharedV4ProviderMetadata,
} from '@ai-sdk/provider';
import { parseJson } from '../../base/json.ts';
import type { ProviderCall } from '../../base/messages/message.ts';
import type { ModelAnswer } from '../model.ts';

export type ProviderBlock = { type: 'provider-call' | 'provider-result'; id: string };

export class ProviderCalls {
  readonly #calls = new Map<string, ProviderCall>();
  readonly #sources = new Map<string, NonNullable<ModelAnswer['sources']>[number]>();

  /** A result may come a turn after its call. */
  add(part: LanguageModelV4ToolCall | LanguageModelV4ToolResult): ProviderBlock {
    const { toolCallId: id, toolName: name } = part;
    const isCall = part.type === 'tool-call';
    const fields = isCall ? { arguments: part.input } : { result: part.result, ...(part.isError && { isError: true }) };
    this.#calls.set(id, { ...this.#calls.get(id), id, name, ...fields });
    return { type: isCall ? 'provider-call' : 'provider-result', id };
  }

  addSource(source: LanguageModelV4Source): void {
    const found =
      source.sourceType === 'url'
        ? { title: source.title ?? source.url, url: source.url }
        : { title: source.title, ...(source.filename && { file: source.filename }) };
    this.#sources.set(JSON.stringify(found), found);
  }

  /** Gemini tells of its searches and fetches only in the answer's metadata. */
  addGrounding(metadata: SharedV4ProviderMetadata | undefined): void {
    const { groundingMetadata, urlContextMetadata } = metadata?.google ?? metadata?.vertex ?? {};
    for (const [name, result] of Object.entries({ grounding: groundingMetadata, url_context: urlContextMetadata }))
      if (result && Object.keys(result).length > 0) this.#calls.set(name, { id: name, name, result });
  }

  get fields(): Pick<ModelAnswer, 'providerCalls' | 'sources'> {
    return {
      ...(this.#calls.size > 0 && { providerCalls: [...this.#calls.values()] }),
      ...(this.#sources.size > 0 && { sources: [...this.#sources.values()] }),
    };
  }
}

/** From the message's own calls, which have been masked. */
export function providerPart(
  { type, id }: ProviderBlock,
  calls: readonly ProviderCall[] = [],
): LanguageModelV4ToolCallPart | LanguageModelV4ToolResultPart | undefined {
  const call = calls.find((each) => each.id === id);
  if (!call) return undefined;
  const named = { toolCallId: id, toolName: call.name };
  if (type === 'provider-call')
    return { type: 'tool-call', ...named, input: parseJson(call.arguments ?? '') ?? {}, providerExecuted: true };
  const output = { type: call.isError ? 'error-json' : 'json', value: call.result as JSONValue } as const;
  return { type: 'tool-result', ...named, output };
}
