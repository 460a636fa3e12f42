import type {
  JSONSchema7,
  LanguageModelV4CallOptions,
  LanguageModelV4FilePart,
  LanguageModelV4Message,
  SharedV4ProviderOptions,
} from '@ai-sdk/provider';
import { isRecord, parseExactly } from '../../base/json.ts';
import type { AssistantMessage, FilePart, Message } from '../../base/messages/message.ts';
import { fitArguments, fitCallId, fitName } from '../fit/calls.ts';
import { fitSchema, isStrict } from '../fit/schemas.ts';
import type { ModelRequest } from '../model.ts';
import { runsTool } from '../provider-tools.ts';
import type { Block } from './answer.ts';
import { type GivenOptions, optionsFor } from './options.ts';
import { providerPart } from './provider-calls.ts';

type AssistantPart = Extract<LanguageModelV4Message, { role: 'assistant' }>['content'][number];

/** `provider` and `modelId` are the SDK model's own. */
export type Target = { origin: string; provider: string; modelId: string; specificationVersion: string };

// Anthropic and Bedrock refuse a blank text.
export const orEmpty = (text: string): string => (text.trim() ? text : '(empty)');

function filePart({ mediaType, data, name }: FilePart, target: Target): LanguageModelV4FilePart {
  // Version 3 of the interface takes the data bare.
  const wrapped = target.specificationVersion === 'v3' ? (data as never) : { type: 'data' as const, data };
  return { type: 'file', mediaType, filename: name, data: wrapped };
}

/** Text and calls are the message's own, which a hook may have changed. Their order and signatures are the state's. */
export function answerParts(
  { content, calls = [], providerCalls, reasoning }: AssistantMessage,
  origin: string,
): AssistantPart[] {
  // A session that was stored over Chat Completions has that protocol's state under the same origin.
  const blocks = Array.isArray(reasoning?.state) ? (reasoning.state as Block[]) : [];
  const lastText = blocks.findLastIndex((block) => block.type === 'text');
  const waiting = calls.map(({ id, name, arguments: args }): AssistantPart => {
    return {
      type: 'tool-call',
      toolCallId: fitCallId(id, origin),
      toolName: fitName(name),
      input: parseExactly(fitArguments(args)),
    };
  });
  let rest = content;
  const parts = blocks.flatMap((block, index): AssistantPart[] => {
    const providerOptions = block.metadata;
    if (block.type === 'reasoning') return [{ type: 'reasoning', text: block.text, providerOptions }];
    if (block.type === 'call') return waiting.splice(0, 1).map((call) => ({ ...call, providerOptions }));
    if (block.type !== 'text') {
      const part = providerPart(block, providerCalls);
      return part ? [{ ...part, providerOptions }] : [];
    }
    const text = index === lastText ? rest : rest.slice(0, block.length);
    rest = rest.slice(text.length);
    return text.trim() ? [{ type: 'text', text: text.toWellFormed(), providerOptions }] : [];
  });
  const firstCall = parts.findIndex((part) => part.type === 'tool-call');
  if (rest.trim()) parts.splice(firstCall < 0 ? parts.length : firstCall, 0, { type: 'text', text: rest });
  parts.push(...waiting);
  // Reasoning with nothing after it is refused.
  while (parts.at(-1)?.type === 'reasoning') parts.pop();
  return parts.length > 0 ? parts : [{ type: 'text', text: orEmpty('') }];
}

function sdkMessage(message: Message, target: Target): LanguageModelV4Message {
  if (message.role === 'assistant') return { role: 'assistant', content: answerParts(message, target.origin) };
  const text = orEmpty(message.content);
  if (message.role === 'user') {
    return {
      role: 'user',
      content: [{ type: 'text', text }, ...(message.files ?? []).map((file) => filePart(file, target))],
    };
  }
  const output = { type: message.isError ? 'error-text' : 'text', value: text } as const;
  const call = { toolCallId: fitCallId(message.callId, target.origin), toolName: fitName(message.name) };
  return { role: 'tool', content: [{ type: 'tool-result', ...call, output }] };
}

/** The others cache a repeated prefix unasked. */
function cacheMarker({ provider, modelId }: Target): SharedV4ProviderOptions | undefined {
  if (provider.includes('anthropic')) return { anthropic: { cacheControl: { type: 'ephemeral' } } };
  const isCacheable =
    provider.includes('bedrock') && /claude-(?!v2|instant|3-(haiku|sonnet|opus|5-sonnet))/.test(modelId);
  return isCacheable ? { bedrock: { cachePoint: { type: 'default' } } } : undefined;
}

function promptOf({ instructions, messages }: ModelRequest, target: Target): LanguageModelV4Message[] {
  const providerOptions = cacheMarker(target);
  const prompt: LanguageModelV4Message[] = instructions
    ? [{ role: 'system', content: instructions, providerOptions }]
    : [];
  // Gemini and Bedrock want the user to speak first.
  if (messages[0]?.role === 'assistant') prompt.push({ role: 'user', content: [{ type: 'text', text: orEmpty('') }] });
  for (const message of messages) {
    const [last, next] = [prompt.at(-1), sdkMessage(message, target)];
    if (last?.role === 'tool' && next.role === 'tool') last.content.push(...next.content);
    else prompt.push(next);
  }
  return prompt.with(-1, { ...(prompt.at(-1) as LanguageModelV4Message), providerOptions });
}

export function callOptions(
  request: ModelRequest,
  target: Target,
): LanguageModelV4CallOptions & Pick<GivenOptions, 'unread'> {
  const { tools, outputSchema, settings } = request;
  const { temperature, topP, stop, seed, maxOutputTokens, reasoning, toolChoice: choice } = settings;
  const openAi = /^(openai|azure)\./.exec(target.provider)?.[1];
  const providerTools = (request.providerTools ?? []).filter((tool) => runsTool(target.provider, tool));
  const hasSchemaMode =
    outputSchema?.type === 'object' &&
    (tools.length + providerTools.length === 0 || openAi || target.provider.startsWith('anthropic'));
  // The journal holds the conversation. Unstored, reasoning comes back encrypted, and works after any restart.
  const own = openAi && {
    ...(target.provider.endsWith('.responses') && { store: false }),
    strictJsonSchema: isStrict(outputSchema),
  };
  const { options: providerOptions, unread } = optionsFor(target.provider, settings.providerOptions, own || {});
  return {
    prompt: promptOf(request, target),
    temperature,
    topP,
    stopSequences: stop && [...stop],
    seed,
    maxOutputTokens,
    reasoning,
    providerOptions,
    unread,
    ...(hasSchemaMode && { responseFormat: { type: 'json', schema: outputSchema as JSONSchema7 } }),
    ...(tools.length + providerTools.length > 0 && {
      tools: [
        ...tools.map(({ name, description, inputSchema }) => ({
          type: 'function' as const,
          name: fitName(name),
          description,
          inputSchema: fitSchema(inputSchema, target.origin),
        })),
        ...providerTools.map((tool) => ({ type: 'provider' as const, ...tool })),
      ],
      toolChoice: isRecord(choice) ? { type: 'tool', toolName: fitName(choice.name) } : choice && { type: choice },
    }),
  };
}
