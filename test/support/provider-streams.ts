// The smallest valid streams of the protocols that the AI SDK speaks for us.
import { sse } from './chat-server.ts';

type Turn = { text?: string; call?: [name: string, args: object]; signature?: string };

export function anthropicEvents({ text, call, signature }: Turn) {
  const blocks = [
    signature && [
      { type: 'thinking', thinking: '' },
      { type: 'thinking_delta', thinking: 'Hm.' },
      { type: 'signature_delta', signature },
    ],
    text && [
      { type: 'text', text: '' },
      { type: 'text_delta', text },
    ],
    call && [
      { type: 'tool_use', id: 'toolu_1', name: call[0], input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(call[1]) },
    ],
  ].filter(Boolean);
  const usage = {
    input_tokens: 100,
    cache_read_input_tokens: 1000,
    cache_creation_input_tokens: 200,
    output_tokens: 1,
  };
  return [
    { type: 'message_start', message: { id: 'msg_1', role: 'assistant', model: 'claude', content: [], usage } },
    ...blocks.flatMap(([block, ...deltas], index) => [
      { type: 'content_block_start', index, content_block: block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage: { output_tokens: 10 } },
    { type: 'message_stop' },
  ];
}

export function geminiEvents({ text, call, signature: thoughtSignature }: Turn) {
  const part = call ? { functionCall: { name: call[0], args: call[1] }, thoughtSignature } : { text };
  return [
    { candidates: [{ content: { role: 'model', parts: [part] } }] },
    { candidates: [{ finishReason: 'STOP' }], usageMetadata: { promptTokenCount: 100, candidatesTokenCount: 10 } },
  ];
}

export function responsesEvents({ text, call, signature }: Turn) {
  const items = [
    signature && { type: 'reasoning', id: 'rs_1', encrypted_content: signature, summary: [] },
    text && { type: 'message', id: 'msg_1', role: 'assistant', phase: 'final_answer' },
    call && {
      type: 'function_call',
      id: 'fc_1',
      call_id: 'theirs',
      name: call[0],
      arguments: JSON.stringify(call[1]),
      status: 'completed',
    },
  ].filter(Boolean);
  return [
    { type: 'response.created', response: { id: 'resp_1', created_at: 1, model: 'gpt' } },
    ...items.flatMap((item, index) => [
      {
        type: 'response.output_item.added',
        output_index: index,
        item: { ...item, encrypted_content: item.encrypted_content && 'partial' },
      },
      ...(item.type === 'message'
        ? [{ type: 'response.output_text.delta', item_id: item.id, output_index: index, delta: text }]
        : []),
      { type: 'response.output_item.done', output_index: index, item },
    ]),
    { type: 'response.completed', response: { usage: { input_tokens: 100, output_tokens: 10 } } },
  ];
}

export const EVENTS = {
  anthropic: anthropicEvents,
  google: geminiEvents,
  'openai-responses': responsesEvents,
  azure: responsesEvents,
};

export const providerStream = (provider: keyof typeof EVENTS, turn: Turn) => sse(...EVENTS[provider](turn));
