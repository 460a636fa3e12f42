// OpenAI's Responses protocol, with nothing stored at the provider.
import type { AssistantMessage, Message } from '../../base/messages/message.ts';
import { answerParts, orEmpty } from '../ai-sdk/prompt.ts';
import { fitCallId } from '../fit/calls.ts';
import { type AddPart, hasOnly, type Protocol, usageOf } from './protocol.ts';

type Item = { id: string } & (
  | { type: 'message'; phase?: string | null }
  | { type: 'reasoning'; encrypted_content?: string | null }
  | ({ type: 'function_call'; call_id: string; name: string; arguments: string } & Record<string, unknown>)
);

type Counts = {
  input_tokens: number;
  output_tokens: number;
  input_tokens_details?: { cached_tokens?: number | null; cache_write_tokens?: number | null } | null;
};

type StreamEvent =
  | { type: 'response.output_item.added' | 'response.output_item.done'; output_index: number; item: Item }
  | {
      type: 'response.output_text.delta' | 'response.function_call_arguments.delta';
      output_index?: number;
      delta: string;
    }
  | { type: 'response.reasoning_summary_part.added'; output_index?: number; summary_index: number }
  | { type: 'response.reasoning_summary_text.delta'; output_index?: number; summary_index: number; delta: string }
  | { type: 'response.completed'; response: { usage?: Counts | null; incomplete_details?: object | null } };

type Thought = { type: 'reasoning'; id: unknown; encrypted_content: unknown; summary: object[] };

const SKIPPED = [
  'created',
  'queued',
  'in_progress',
  'content_part.added',
  'content_part.done',
  'output_text.done',
  'function_call_arguments.done',
  'reasoning_text.delta',
  'reasoning_text.done',
  'reasoning_summary_text.done',
  'reasoning_summary_part.done',
];

function answerItems(message: AssistantMessage, origin: string): object[] | undefined {
  const items: object[] = [];
  let thought: Thought | undefined;
  for (const part of answerParts(message, origin)) {
    const own = part.providerOptions?.openai ?? {};
    if (part.type === 'text') items.push({ role: 'assistant', content: part.text, phase: own.phase });
    else if (part.type === 'reasoning' && own.itemId) {
      // Each part of an item's summary is a block of its own.
      if (!thought || thought.id !== own.itemId)
        items.push((thought = { type: 'reasoning', id: own.itemId, encrypted_content: undefined, summary: [] }));
      thought.encrypted_content = own.reasoningEncryptedContent ?? thought.encrypted_content;
      if (part.text) thought.summary.push({ type: 'summary_text', text: part.text });
    } else if (part.type === 'tool-call' && hasOnly(own, 'itemId')) {
      const { toolCallId, toolName, input } = part;
      items.push({ type: 'function_call', call_id: toolCallId, name: toolName, arguments: JSON.stringify(input) });
    } else return undefined;
  }
  return items.some((item) => 'summary' in item && !(item as Thought).encrypted_content) ? undefined : items;
}

function itemsOf(message: Message, origin: string): object[] | undefined {
  if (message.role === 'assistant') return message.providerCalls ? undefined : answerItems(message, origin);
  const text = orEmpty(message.content);
  if (message.role === 'user')
    return message.files?.length ? undefined : [{ role: 'user', content: [{ type: 'input_text', text }] }];
  const output = message.isError ? JSON.stringify({ error: text }) : text;
  return [{ type: 'function_call_output', call_id: fitCallId(message.callId, origin), output }];
}

/** A call named `parallel` holds several, which the package takes apart. */
const isPlainCall = (item: Extract<Item, { type: 'function_call' }>): boolean =>
  typeof item.name === 'string' &&
  item.name !== 'parallel' &&
  (item.namespace ?? item.async ?? item.caller ?? null) === null;

function reader(add: AddPart): (event: StreamEvent) => boolean {
  /** Items come one after another. Some proxies give each event of one item another id, so the first counts. */
  let open: { index: number; item: Item; summaries: number } | undefined;
  let hasCall = false;

  const thoughtOf = (itemId: string, encrypted: string | null | undefined) => ({
    openai: { itemId, reasoningEncryptedContent: encrypted },
  });

  function start(index: number, item: Item): boolean {
    const { id } = item;
    open = { index, item, summaries: 1 };
    if (item.type === 'message')
      add({ type: 'text-start', id, providerMetadata: { openai: { itemId: id, phase: item.phase } } });
    else if (item.type === 'reasoning')
      add({ type: 'reasoning-start', id: `${id}:0`, providerMetadata: thoughtOf(id, item.encrypted_content) });
    else if (item.type === 'function_call' && isPlainCall(item))
      add({ type: 'tool-input-start', id: item.call_id, toolName: item.name });
    else return false;
    return true;
  }

  function stop({ item: { id, type }, summaries }: NonNullable<typeof open>, item: Item): boolean {
    open = undefined;
    if (item.type !== type) return false;
    if (item.type === 'message') add({ type: 'text-end', id, providerMetadata: { openai: { phase: item.phase } } });
    else if (item.type === 'reasoning') {
      // The whole reasoning goes with its last part alone, since it is long.
      const providerMetadata = thoughtOf(id, item.encrypted_content);
      add({ type: 'reasoning-end', id: `${id}:${summaries - 1}`, providerMetadata });
    } else {
      if (!isPlainCall(item)) return false;
      const providerMetadata = { openai: { itemId: item.id } };
      add({
        type: 'tool-call',
        toolCallId: item.call_id,
        toolName: item.name,
        input: item.arguments,
        providerMetadata,
      });
      hasCall = true;
    }
    return true;
  }

  function finish({ input_tokens: input, output_tokens: output, input_tokens_details: details }: Counts): void {
    const [cacheRead, cacheWrite] = [details?.cached_tokens ?? 0, details?.cache_write_tokens ?? undefined];
    const finishReason = { unified: hasCall ? 'tool-calls' : 'stop', raw: undefined } as const;
    add({ type: 'finish', finishReason, usage: usageOf({ input, output, cacheRead, cacheWrite }) });
  }

  return (event) => {
    if (event.type === 'response.completed') {
      if (open || event.response.incomplete_details || !event.response.usage) return false;
      finish(event.response.usage);
      return true;
    }
    if (event.type === 'response.output_item.added') return !open && start(event.output_index, event.item);
    if (!open || open.index !== (event.output_index ?? open.index)) return false;
    const { item } = open;
    if (event.type === 'response.output_item.done') return stop(open, event.item);
    if (event.type === 'response.output_text.delta') add({ type: 'text-delta', id: item.id, delta: event.delta });
    else if (event.type === 'response.function_call_arguments.delta' && item.type === 'function_call')
      add({ type: 'tool-input-delta', id: item.call_id, delta: event.delta });
    else if (event.type === 'response.reasoning_summary_text.delta')
      add({ type: 'reasoning-delta', id: `${item.id}:${event.summary_index}`, delta: event.delta });
    else if (event.type === 'response.reasoning_summary_part.added' && item.type === 'reasoning') {
      open.summaries = event.summary_index + 1;
      const providerMetadata = thoughtOf(item.id, item.encrypted_content);
      add({ type: 'reasoning-start', id: `${item.id}:${event.summary_index}`, providerMetadata });
    } else return false;
    return true;
  };
}

export const responsesProtocol = (origin: string): Protocol => ({
  field: 'input',
  write(message, previous) {
    const items = itemsOf(message, origin);
    return items && (previous ? ',' : '') + JSON.stringify(items).slice(1, -1);
  },
  end: ']',
  sampleState: [
    { type: 'reasoning', text: 'Hm.', metadata: { openai: { itemId: 'rs_1', reasoningEncryptedContent: 'sealed' } } },
    { type: 'text', length: 0, metadata: { openai: { itemId: 'msg_1', phase: 'commentary' } } },
    { type: 'call', metadata: { openai: { itemId: 'fc_1' } } },
  ],
  isEveryday: (fields) => !('context_management' in fields),
  skipped: new Set(['keepalive', ...SKIPPED.map((name) => `response.${name}`)]),
  reader,
});
