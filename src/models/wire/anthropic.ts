// Anthropic's Messages protocol.
import type { LanguageModelV4FinishReason } from '@ai-sdk/provider';
import type { AssistantMessage, Message } from '../../base/messages/message.ts';
import { answerParts, orEmpty } from '../ai-sdk/prompt.ts';
import { fitCallId } from '../fit/calls.ts';
import { type AddPart, hasOnly, type Protocol, usageOf } from './protocol.ts';

type Counts = {
  input_tokens?: number | null;
  output_tokens?: number | null;
  cache_read_input_tokens?: number | null;
  cache_creation_input_tokens?: number | null;
  iterations?: { type: string }[] | null;
};

type Caller = { type: string };

type ContentBlock =
  | { type: 'text' | 'thinking' }
  | { type: 'redacted_thinking'; data: string }
  | { type: 'tool_use'; id: string; name: string; input?: object; caller?: Caller; toolset_name?: string };

type BlockDelta =
  | { type: 'text_delta'; text: string }
  | { type: 'thinking_delta'; thinking: string }
  | { type: 'signature_delta'; signature: string }
  | { type: 'input_json_delta'; partial_json: string };

type StreamEvent =
  | { type: 'message_start'; message: { usage: Counts; content?: unknown[]; stop_reason?: string | null } }
  | { type: 'content_block_start'; index: number; content_block: ContentBlock }
  | { type: 'content_block_delta'; index: number; delta: BlockDelta }
  | { type: 'content_block_stop'; index: number }
  | { type: 'message_delta'; delta: { stop_reason?: string | null }; usage: Counts }
  | { type: 'message_stop' };

const FINISHES = new Map<unknown, LanguageModelV4FinishReason['unified']>([
  ['end_turn', 'stop'],
  ['stop_sequence', 'stop'],
  ['tool_use', 'tool-calls'],
]);

/** Each of these has the provider run tools or models of its own. */
const HOSTED_WORK = ['mcp_servers', 'container', 'context_management', 'compaction', 'fallbacks', 'thread'];

function answerBlocks(message: AssistantMessage, origin: string): object[] | undefined {
  const blocks: object[] = [];
  let hasCall = false;
  for (const part of answerParts(message, origin)) {
    const own = part.providerOptions?.anthropic ?? {};
    if (part.type === 'text' && !hasCall && hasOnly(own)) blocks.push({ type: 'text', text: part.text });
    else if (part.type === 'reasoning' && own.signature)
      blocks.push({ type: 'thinking', thinking: part.text, signature: own.signature });
    else if (part.type === 'reasoning' && own.redactedData)
      blocks.push({ type: 'redacted_thinking', data: own.redactedData });
    else if (part.type === 'tool-call' && hasOnly(own, 'caller')) {
      const caller = own.caller as Caller | undefined;
      if (caller && caller.type !== 'direct') return undefined;
      blocks.push({ type: 'tool_use', id: part.toolCallId, name: part.toolName, input: part.input, caller });
      hasCall = true;
    } else return undefined;
  }
  return blocks;
}

function blocksOf(message: Message, origin: string): object[] | undefined {
  if (message.role === 'assistant') return message.providerCalls ? undefined : answerBlocks(message, origin);
  const content = orEmpty(message.content);
  if (message.role === 'user') return message.files?.length ? undefined : [{ type: 'text', text: content }];
  return [{ type: 'tool_result', tool_use_id: fitCallId(message.callId, origin), content, is_error: message.isError }];
}

const speakerOf = ({ role }: Message): string => (role === 'assistant' ? role : 'user');

function reader(add: AddPart): (event: StreamEvent) => boolean {
  let counts: Counts | undefined;
  let stopReason: string | null | undefined;
  /** Blocks come one after another. */
  let open: { index: number; id: string; block: ContentBlock; input: string } | undefined;

  function start(index: number, block: ContentBlock): boolean {
    const id = block.type === 'tool_use' ? block.id : String(index);
    open = { index, id, block, input: '' };
    if (block.type === 'text') add({ type: 'text-start', id });
    else if (block.type === 'thinking') add({ type: 'reasoning-start', id });
    else if (block.type === 'redacted_thinking')
      add({ type: 'reasoning-start', id, providerMetadata: { anthropic: { redactedData: block.data } } });
    else if (block.type === 'tool_use' && typeof block.name === 'string') {
      if (!hasOnly(block.input ?? {}) || block.toolset_name || (block.caller?.type ?? 'direct') !== 'direct')
        return false;
      add({ type: 'tool-input-start', id, toolName: block.name });
    } else return false;
    return true;
  }

  function extend(within: NonNullable<typeof open>, delta: BlockDelta): boolean {
    const { id, block } = within;
    if (delta.type === 'text_delta' && block.type === 'text') add({ type: 'text-delta', id, delta: delta.text });
    else if (delta.type === 'thinking_delta') add({ type: 'reasoning-delta', id, delta: delta.thinking });
    else if (delta.type === 'signature_delta' && block.type === 'thinking')
      add({ type: 'reasoning-delta', id, delta: '', providerMetadata: { anthropic: { signature: delta.signature } } });
    else if (delta.type === 'input_json_delta') {
      add({ type: 'tool-input-delta', id, delta: delta.partial_json });
      within.input += delta.partial_json;
    } else return false;
    return true;
  }

  function stop({ id, block, input }: NonNullable<typeof open>): void {
    open = undefined;
    if (block.type !== 'tool_use') return add({ type: block.type === 'text' ? 'text-end' : 'reasoning-end', id });
    const providerMetadata = block.caller ? { anthropic: { caller: { type: 'direct' } } } : undefined;
    add({ type: 'tool-call', toolCallId: id, toolName: block.name, input: input || '{}', providerMetadata });
  }

  function finish(): boolean {
    const unified = FINISHES.get(stopReason);
    // Usage in several parts is summed by rules of its own.
    if (!unified || !counts || open || counts.iterations?.some(({ type }, at) => at > 0 || type !== 'message'))
      return false;
    const [cacheRead, cacheWrite] = [counts.cache_read_input_tokens ?? 0, counts.cache_creation_input_tokens ?? 0];
    const [input, output] = [(counts.input_tokens ?? 0) + cacheRead + cacheWrite, counts.output_tokens ?? 0];
    const usage = usageOf({ input, output, cacheRead, cacheWrite });
    add({ type: 'finish', finishReason: { unified, raw: stopReason ?? undefined }, usage });
    return true;
  }

  return (event) => {
    switch (event.type) {
      case 'message_start':
        if (counts || event.message.content?.length) return false;
        counts = event.message.usage;
        return true;
      case 'content_block_start':
        return !open && !stopReason && start(event.index, event.content_block);
      case 'content_block_delta':
        return open?.index === event.index && extend(open, event.delta);
      case 'content_block_stop':
        if (open?.index !== event.index) return false;
        stop(open);
        return true;
      case 'message_delta':
        stopReason = event.delta.stop_reason;
        counts = {
          ...counts,
          ...Object.fromEntries(Object.entries(event.usage).filter(([, count]) => count !== null)),
        };
        return true;
      case 'message_stop':
        return finish();
      default:
        return false;
    }
  };
}

export const anthropicProtocol = (origin: string): Protocol => ({
  field: 'messages',
  // One speaker's messages are joined. The last block is left open, since it takes the mark for the cache.
  write(message, previous) {
    const blocks = blocksOf(message, origin);
    if (!blocks) return undefined;
    const turn = `{"role":"${speakerOf(message)}","content":[`;
    const lead = previous ? (speakerOf(previous) === speakerOf(message) ? '},' : `}]},${turn}`) : turn;
    return lead + JSON.stringify(blocks).slice(1, -2);
  },
  end: ',"cache_control":{"type":"ephemeral"}}]}]',
  sampleState: [
    { type: 'reasoning', text: 'Hm.', metadata: { anthropic: { signature: 'signature' } } },
    { type: 'text', length: 0 },
    { type: 'call', metadata: { anthropic: { caller: { type: 'direct' } } } },
  ],
  // Where a model has no mode for a schema, the package has it answer through a tool named `json`.
  isEveryday: (fields) =>
    !HOSTED_WORK.some((field) => field in fields) &&
    !(fields.tools as { name?: string }[] | undefined)?.some(({ name }) => name === 'json'),
  skipped: new Set(['ping']),
  reader,
});
